#include "conv/weight_gradient.h"

#include <algorithm>
#include <utility>

#include "conv/direct.h"
#include "conv/panels.h"
#include "conv/winograd.h"
#include "core/copy.h"
#include "window/staging.h"
#include "window/tile_sum.h"

namespace convkit::detail {
namespace {

/// Returns a region's offsets with the roles of pixels and taps exchanged: the taps become the
/// rows, and the sum runs over the pixels.
KernelOffsets over_pixels(const Region& region, const Image& x, const Image& dy, const View& dw) {
  return {region.input_taps(x), region.kernel_taps({dw.strides[0], dw.strides[1], dw.strides[2]}),
          region.inputs(x), region.outputs(dy)};
}

void add_depthwise(Engine& engine, const Window& window, const View& x, const View& dy,
                   const View& dw) {
  const Index channels = dy.shape[4];
  const TileSum job = {dw, Tiling::of_about(256, extent_of(dy), {1, 1, 4, 1}),
                       static_cast<double>(dy.size()) * mean_taps(window) / 8,
                       std::max<Index>(channels / 32, 1), kListsBytes};
  sum_tiles(engine, job,
            [&](const Tile& tile, Index slice, Index slices, std::byte* sum, std::byte* scratch) {
              const Depthwise depthwise = {
                  .rule = TapOp::products, .x = x.data, .w = dy.data, .y = sum, .accumulate = true};
              for_each_region(window, tile, [&](const Region& region) {
                if (region.taps() == 0) return;
                run_depthwise(engine, dw.dtype, depthwise, over_pixels(region, x, dy, dw),
                              piece_of(channels, 16, slices, slice), lists_in(scratch));
              });
            });
}

/// Makes the longest axis of the pixels the inner loop.
void deepen(OffsetGrid& a, OffsetGrid& b) {
  coalesce(a, b);
  const auto longest =
      static_cast<std::size_t>(std::max_element(a.count.begin(), a.count.end()) - a.count.begin());
  if (a.count[3] >= 8) return;
  for (OffsetGrid* grid : {&a, &b}) {
    std::swap(grid->count[3], grid->count[longest]);
    std::swap(grid->step[3], grid->step[longest]);
  }
}

void add_dense(Engine& engine, const Window& window, const View& x, const View& dy,
               const View& dw) {
  const Filter filter = {dw};
  const GemmKernels& kernels = gemm_kernels(engine, dw.dtype);
  const Index size = element_size(dw.dtype);
  const Index width = std::min<Index>(round_up(filter.outputs(), kernels.lanes), kernels.panel);
  const Index panels = ceil_div(filter.outputs(), width);
  // A tile of the gradient is packed a few panels at a time, so that those panels and the tile's
  // input fit the L2 cache together.
  const Index panels_at_once = std::min(panels, std::max<Index>(64 / width, 1));
  const Tiling tiles =
      Tiling::of_about(std::clamp<Index>(32768 / filter.inputs(), 256, 1024), extent_of(dy),
                       {1, 1, window.axes[1].kernel > 1 ? 4 : 1, 1});
  const double cycles = static_cast<double>(dy.size()) * mean_taps(window) *
                        static_cast<double>(filter.inputs()) /
                        static_cast<double>(2 * kernels.lanes);
  const Index units = filter.groups() * panels;
  const TileSum job = {dw, tiles, cycles, units,
                       kListsBytes + product(tiles.tile()) * panels_at_once * width * size};
  sum_tiles(engine, job,
            [&](const Tile& tile, Index slice, Index slices, std::byte* sum, std::byte* scratch) {
              const Range own = piece_of(units, 1, slices, slice);
              const auto [n, d, h, w] = tile.count;
              for (Index unit = own.first; unit < own.first + own.count;) {
                const Index group = unit / panels;
                const Index first = unit % panels * width;
                const Index count = std::min(
                    {panels_at_once, panels - unit % panels, own.first + own.count - unit});
                const Index columns = std::min(count * width, filter.outputs() - first);
                unit += count;
                const View packed =
                    View::dense(scratch + kListsBytes, dw.dtype, {count, n, d, h, w, width});
                if (columns % width != 0) fill_here(engine, packed.sliced(0, count - 1, 1), 0);
                copy_to_panels(
                    packed, crop(dy, tile).sliced(4, group * filter.outputs() + first, columns),
                    [&](const View& to, const View& from) { copy_here(engine, to, from); });
                const Gemm gemm = {.a = x.at(group * filter.inputs()),
                                   .b = packed.data,
                                   .c = sum + (group * dw.strides[3] + first) * size,
                                   .columns = static_cast<Offset>(columns),
                                   .b_panel = static_cast<Offset>(packed.strides[0]),
                                   .accumulate = true};
                const Image gradient(packed.permuted({1, 2, 3, 4, 5}), tile);
                for_each_region(window, tile, [&](const Region& region) {
                  if (region.taps() == 0) return;
                  KernelOffsets grids = over_pixels(region, x, gradient, dw);
                  grids.in_rows.count[3] = static_cast<Offset>(filter.inputs());
                  grids.in_rows.step[3] = 1;
                  grids.out_rows.step[3] = static_cast<Offset>(dw.strides[4]);
                  deepen(grids.in_taps, grids.weight_taps);
                  multiply_offsets(gemm, dw.dtype, grids, kListLength, lists_in(scratch),
                                   kernels.multiply);
                });
              }
            });
}

void forward_weight_gradient(Engine& engine, Algorithm algorithm, const Window& window,
                             const View& x, const View& dy, const View& dw) {
  const Staged total(engine, dw, !dw.is_dense());
  const View sum = View::dense(total.view().data, total.view().dtype, dw.shape);
  fill(engine, sum, 0);
  if (dy.size() > 0) {
    for_each_slab(window, x.shape[0], staged_bytes(x), staged_bytes(dy), [&](const Slab& slab) {
      const View x_part = crop(x, slab.in);
      const View dy_part = crop(dy, slab.out);
      const Staged input(engine, x_part);
      const Staged gradient(engine, dy_part);
      input.load();
      gradient.load();
      if (algorithm != Algorithm::direct &&
          add_winograd_gradient(engine, slab.window, input.view(), gradient.view(), sum))
        return;
      const bool depthwise = dw.shape[4] == 1 && dw.shape[5] == 1;
      (depthwise ? add_depthwise : add_dense)(engine, slab.window, input.view(), gradient.view(),
                                              sum);
    });
  }
  total.store();
}

}  // namespace

void weight_gradient(Engine& engine, Algorithm algorithm, const Window& window, const View& x,
                     const View& dy, const View& dw) {
  // A 1×1 convolution is its own transpose, so either operand may be the one that is packed. The
  // narrower one takes less copying, which outweighs transposing a small result.
  const bool swaps =
      dw.shape[5] > dw.shape[4] && dy.size() > 8 * dw.size() &&
      std::ranges::all_of(window.axes, [](const Axis& axis) {
        return axis.kernel == 1 && axis.stride == 1 && axis.before == 0 && axis.in == axis.out;
      });
  if (swaps) {
    forward_weight_gradient(engine, algorithm, identity_window(extent_of(x)), dy, x,
                            dw.permuted({0, 1, 2, 3, 5, 4}));
  } else if (window.transposed) {
    forward_weight_gradient(engine, algorithm, window.adjoint(), dy, x,
                            dw.permuted({0, 1, 2, 3, 5, 4}));
  } else {
    forward_weight_gradient(engine, algorithm, window, x, dy, dw);
  }
}

void bias_gradient(Engine& engine, const View& dy, const View& db) {
  const Staged total(engine, db);
  fill(engine, total.view(), 0);
  if (dy.size() > 0) {
    for_each_slab(
        identity_window(extent_of(dy)), dy.shape[0], 0, staged_bytes(dy), [&](const Slab& slab) {
          const View part = crop(dy, slab.out);
          const Staged staged(engine, part);
          const View& gradient = staged.load();
          const TileSum job = {
              total.view(),
              Tiling::of_about(std::clamp<Index>(8192 / db.size(), 32, 512), slab.out.count),
              static_cast<double>(part.size()) / 4, 1, kListsBytes};
          sum_tiles(engine, job,
                    [&](const Tile& tile, Index, Index, std::byte* sum, std::byte* scratch) {
                      for_each_region(slab.window, tile, [&](const Region& region) {
                        const OffsetGrid pixels = region.outputs(gradient);
                        run_depthwise(engine, gradient.dtype,
                                      {.x = gradient.data, .y = sum, .accumulate = true},
                                      {{}, {}, pixels, pixels}, {0, db.size()}, lists_in(scratch));
                      });
                    });
        });
  }
  total.store();
}

}  // namespace convkit::detail

#include "window/scatter.h"

#include <algorithm>
#include <utility>

#include "core/copy.h"
#include "window/staging.h"
#include "window/tile_sum.h"

namespace convkit::detail {
namespace {

/// Whether each input lies under exactly one tap. Its gradient can then be stored, with no need to
/// clear and accumulate.
bool tiles_input(const Window& window) {
  return std::ranges::all_of(window.axes, [](const Axis& axis) {
    return axis.kernel == axis.stride && axis.span() == axis.stride &&
           axis.out * axis.stride - axis.before >= axis.in;
  });
}

/// The backward pass of one slab. Its images satisfy `is_ready`.
struct Backward {
  Engine& engine;
  const Channelwise& forward;
  const Window& window;
  const View& dy;
  const View& x;

  /// A maximum must see all its taps in one call, so the offset lists are as long as the window and
  /// not limited to `kListLength`.
  [[nodiscard]] Index most_taps() const {
    Index taps = 1;
    for (const Axis& axis : window.axes) taps *= std::min(axis.kernel, axis.in);
    return taps;
  }
  [[nodiscard]] Index lists_bytes() const {
    return round_up(3 * (kListLength + most_taps()) * Index{sizeof(Offset)}, kCacheLine);
  }
  [[nodiscard]] Tiling tiles() const {
    return Tiling::of_about(std::clamp<Index>(16384 / dy.shape[4], 64, kListLength), extent_of(dy));
  }
  [[nodiscard]] double cycles() const {
    return static_cast<double>(dy.size()) * (mean_taps(window) + 1) / 2;
  }

  /// Adds the tile's gradient to the image `dx`, or to the kernel at `target` if `dx` is null.
  void scatter(const Tile& tile, const Image* dx, std::byte* target, bool add,
               std::byte* scratch) const {
    for_each_region(window, tile, [&](const Region& region) {
      if (region.taps() == 0) return;
      auto* free = reinterpret_cast<Offset*>(scratch);
      const auto listed = [&](const OffsetGrid& grid) {
        grid.list(0, grid.size(), free);
        return std::exchange(free, free + grid.size());
      };
      const OffsetGrid outputs = region.outputs(dy);
      ScatterJob job = {forward.depthwise, target};
      Depthwise& depthwise = job.depthwise;
      depthwise.x = x.data;
      depthwise.y = dy.data;
      depthwise.channels = static_cast<Offset>(dy.shape[4]);
      depthwise.scale = forward.scale_for(region);
      depthwise.rows = outputs.size();
      depthwise.x_rows = listed(region.inputs(x));
      depthwise.y_rows = listed(outputs);
      depthwise.taps = static_cast<Offset>(region.taps());
      depthwise.x_taps = listed(region.input_taps(x));
      depthwise.w_taps = listed(region.kernel_taps(forward.weight_strides));
      job.target_rows = listed(dx != nullptr ? region.inputs(*dx) : OffsetGrid{0, outputs.count});
      job.target_taps = dx != nullptr ? listed(region.input_taps(*dx)) : depthwise.w_taps;
      job.add = add;
      engine.kernels<ScatterTable>().of[dy.dtype == DType::float64 ? 1 : 0](job);
    });
  }

  /// Tiles whose windows overlap get different colours, and only one colour runs at a time. No two
  /// tasks then write the same input, so no atomics are needed.
  void add_to_input(const Image& dx, bool add) const {
    const Tiling tiling = tiles();
    Extent colours = {1, 1, 1, 1};
    for (std::size_t i = 1; i < 4; ++i) {
      const Axis& axis = window.axes[i - 1];
      const Index overhang = std::max<Index>(axis.span() - axis.stride, 0);
      colours[i] =
          std::min(tiling.counts()[i], 1 + ceil_div(overhang, tiling.tile()[i] * axis.stride));
    }
    const Tiling passes(colours, {1, 1, 1, 1});
    const int threads = engine.threads_for(cycles() / static_cast<double>(passes.count()));
    for (Index pass = 0; pass < passes.count(); ++pass) {
      const Extent colour = passes[pass].first;
      engine.parallel(tiling.count(), threads, lists_bytes(), [&](Index task, std::byte* scratch) {
        const Tile tile = tiling[task];
        for (std::size_t i = 1; i < 4; ++i) {
          if (tile.first[i] / tiling.tile()[i] % colours[i] != colour[i]) return;
        }
        scatter(tile, &dx, dx.data, add, scratch);
      });
    }
  }

  void add_to_kernel(const View& dw) const {
    const TileSum job = {dw, tiles(), cycles(), 1,
                         lists_bytes() + dw.size() * element_size(dw.dtype)};
    sum_tiles(engine, job, [&](const Tile& tile, Index, Index, std::byte* sum, std::byte* scratch) {
      const View own = View::dense(scratch + lists_bytes(), dw.dtype, dw.shape);
      fill_here(engine, own, 0);
      scatter(tile, nullptr, own.data, true, scratch);
      add_scaled_here(engine, View::dense(sum, dw.dtype, dw.shape), own, 1);
    });
  }
};

void for_each_backward(Engine& engine, const Channelwise& forward, const Window& window,
                       const View& dy, const View& x, Index extra_bytes,
                       FunctionRef<void(const Backward&, const Slab&)> visit) {
  if (dy.size() == 0) return;
  for_each_slab(window, x.shape[0], staged_bytes(x) + extra_bytes, staged_bytes(dy),
                [&](const Slab& slab) {
                  const View x_part = crop(x, slab.in);
                  const View dy_part = crop(dy, slab.out);
                  const Staged input(engine, x_part);
                  const Staged gradient(engine, dy_part);
                  const bool reads_input = forward.depthwise.rule != TapOp::sum;
                  visit({engine, forward, slab.window, gradient.load(),
                         reads_input ? input.load() : input.view()},
                        slab);
                });
}

}  // namespace

void scatter_to_input(Engine& engine, const Channelwise& forward, const Window& window,
                      const View& dy, const View& x, const View& dx) {
  if (!tiles_input(window)) fill(engine, dx, 0);
  for_each_backward(engine, forward, window, dy, x, staged_bytes(dx),
                    [&](const Backward& backward, const Slab& slab) {
                      const View dx_part = crop(dx, slab.in);
                      const Staged target(engine, dx_part);
                      // Slabs overlap in the input, so each adds to what the earlier ones stored.
                      if (target.is_copy() && slab.whole && !tiles_input(window))
                        fill(engine, target.view(), 0);
                      backward.add_to_input(slab.whole ? target.view() : target.load(),
                                            !tiles_input(window));
                      target.store();
                    });
}

void scatter_to_kernel(Engine& engine, const Channelwise& forward, const Window& window,
                       const View& dy, const View& x, const View& dw) {
  for_each_backward(engine, forward, window, dy, x, 0,
                    [&](const Backward& backward, const Slab&) { backward.add_to_kernel(dw); });
}

}  // namespace convkit::detail

#include "conv/winograd.h"

#include <algorithm>

#include "conv/panels.h"
#include "conv/product.h"
#include "conv/winograd_guard.h"
#include "conv/winograd_rows.h"
#include "conv/winograd_weights.h"
#include "core/copy.h"

namespace convkit::detail {
namespace {

/// One run of the convolution. A task takes a block of consecutive Winograd tiles through the input
/// transform, the products and the output transform, all in its own scratch memory. That memory
/// holds one matrix per point and one spare, so that each point's products can overwrite the inputs
/// of the point before it.
struct Pass {
  const Engine& engine;
  const WinogradPlan plan;
  const WinogradWeights& weights;
  const View& x;
  const View& y;
  const Index groups = weights.view.shape[0];
  const Index inputs = x.shape[4] / groups;
  const Index outputs = y.shape[4] / groups;
  const Index size = element_size(x.dtype);
  const GemmKernels& gemm = gemm_kernels(engine, x.dtype);
  const Index points = plan.all(&WinogradAxis::points);
  const Extent grid = plan.each(&WinogradAxis::tiles, x.shape[0]);
  const Extent pieces = plan.each(&WinogradAxis::pieces);
  const Extent phases = plan.each(&WinogradAxis::phases);

  /// The Winograd tiles and channels of one task, and the layout of its matrices in elements.
  struct Block {
    Index tiles;
    Range in;
    Range out;
    Index in_row;
    Index phase_step;
    Index out_row;
    Index matrix_step;
    std::byte* matrices;
  };

  [[nodiscard]] Block layout(Range out, Index tiles) const {
    Block block = {tiles,
                   groups == 1 ? Range{0, inputs}
                               : Range{out.first / outputs * inputs, out.count / outputs * inputs},
                   out,
                   0,
                   0,
                   0,
                   0,
                   nullptr};
    // The last piece's last vector may reach past its channels.
    block.in_row = round_up(
        (product(pieces) - 1) * block.in.count + round_up(block.in.count, gemm.lanes), gemm.lanes);
    block.phase_step = round_up(out.count, gemm.lanes);
    block.out_row = product(phases) * block.phase_step;
    block.matrix_step = spread(tiles * std::max(block.in_row, block.out_row));
    return block;
  }

  void multiply(const Block& block, Lists& lists) const {
    const Dims& strides = weights.view.strides;
    for (Index t = 0; t < block.tiles; ++t) {
      lists.in_rows[static_cast<std::size_t>(t)] = static_cast<Offset>(t * block.in_row);
      lists.out_rows[static_cast<std::size_t>(t)] = static_cast<Offset>(t * block.out_row);
    }
    const Offset start = 0;
    Gemm job = {.rows = static_cast<Offset>(block.tiles),
                .a_rows = lists.in_rows.data(),
                .c_rows = lists.out_rows.data(),
                .columns = static_cast<Offset>(groups == 1 ? block.phase_step : outputs),
                .b_panel = static_cast<Offset>(strides[2]),
                .segments = 1,
                .a_segments = &start,
                .b_segments = &start,
                .b_step = static_cast<Offset>(strides[3])};
    const Index first = groups == 1 ? block.out.first / strides[3] * strides[2]
                                    : block.out.first / outputs * strides[0];
    const Index own_groups = block.in.count / inputs;
    const Index all_phases = product(phases);
    const Index depth = weights.view.shape[3];
    // The output transform magnifies rounding errors, so a long sum is split into shorter ones.
    const Index depth_at_once = ceil_div(depth, ceil_div(depth, 256));
    const bool streams = weights.bytes() >= kStreamedBytes;
    for (Index point = 0; point < points; ++point) {
      for (Index group = 0; group < own_groups; ++group) {
        for (Index phase = 0; phase < all_phases; ++phase) {
          job.c = block.matrices +
                  (point * block.matrix_step + phase * block.phase_step + group * outputs) * size;
          const Index b =
              point * weights.point_step + first + group * strides[0] + phase * strides[1];
          for (Index k = 0; k < depth; k += depth_at_once) {
            job.a = block.matrices + ((point + 1) * block.matrix_step + group * inputs + k) * size;
            job.b = weights.view.data + (b + k * strides[3]) * size;
            job.depth = static_cast<Offset>(std::min(depth - k, depth_at_once));
            job.accumulate = k > 0;
            if (streams) {
              const bool is_last = k + depth_at_once >= depth;
              job.ahead =
                  weights.view.data + (is_last ? b + (point + 1 < points ? weights.point_step : 0)
                                               : b + (k + depth_at_once) * strides[3]) *
                                          size;
            }
            gemm.multiply(job);
          }
        }
      }
    }
  }
};

class Winograd final : public Transform {
 public:
  Winograd(Engine& engine, const Filter& filter, const Window& window, WinogradPoints points)
      : points_(points),
        weights_(engine, filter, WinogradPlan(window, points)),
        bias_(pack_bias(engine, filter, WinogradRows::kFlatWidth)),
        clamp_(filter.clamp) {}

  void run_guarded(Engine& engine, const Window& window, const View& x, const View& y,
                   Epilogue epilogue, Guard* guard) const override {
    const Pass pass = {engine, WinogradPlan(window, points_), weights_, x, y};
    const Index tiles = product(pass.grid);
    const Index channels = y.shape[4];
    const int threads =
        engine.threads_for(static_cast<double>(tiles) * static_cast<double>(weights_.bytes()) / 48);

    // Groups are independent of each other, so a task takes about 64 channels' worth of them.
    const Index unit = pass.groups > 1 ? pass.outputs : weights_.view.shape[4];
    const Index units = std::max<Index>(channels / unit, 1);
    Index parts =
        pass.groups > 1 ? std::clamp<Index>(std::max(x.shape[4], channels) / 64, 1, units) : 1;
    const auto widest = [&](Index count) {
      return pass.layout({0, std::min(channels, ceil_div(units, parts) * unit + channels % unit)},
                         count);
    };
    const Index tile_rows =
        pass.outputs <= pass.gemm.lanes ? pass.gemm.narrow_tile_rows : pass.gemm.tile_rows;
    const Index most = tiles_at_once(pass.points, widest(16).matrix_step / 16 * pass.size,
                                     weights_.bytes() / parts, tile_rows);
    Index blocks = ceil_div(tiles, most);
    if (threads > 1 && blocks * parts < Index{4} * threads) {
      // Threads can divide the Winograd tiles, which reads the weights more often, or the output
      // channels, which repeats the input transform. Tiles are divided first.
      blocks =
          std::max(blocks, std::min(round_up(blocks, threads), tiles / (2 * pass.gemm.tile_rows)));
      if (blocks * parts % threads != 0)
        parts = std::min(units, parts * ceil_div(threads, blocks < threads ? blocks : 1));
    }
    const Pass::Block largest = widest(ceil_div(tiles, blocks));
    const Index rows_bytes =
        WinogradRows::scratch_bytes(pass.plan, std::max(x.shape[4], channels), pass.size);
    const Index scratch_bytes =
        kListsBytes + rows_bytes + checked_mul(largest.matrix_step, (pass.points + 1) * pass.size);
    engine.parallel(blocks * parts, threads, scratch_bytes, [&](Index task, std::byte* scratch) {
      const Range own = piece_of(tiles, 1, blocks, task / parts);
      Pass::Block block = pass.layout(piece_of(channels, unit, parts, task % parts), own.count);

      block.matrices = scratch + kListsBytes + rows_bytes;
      double peak = 0;
      const WinogradRows inputs(engine, pass.plan, x, block.in, scratch + kListsBytes);
      for_each_strip(pass.grid, own, [&](const Extent& tile, Index most_tiles, Index index) {
        return inputs.to_points(
            tile, most_tiles,
            {block.matrices + (block.matrix_step + index * block.in_row) * pass.size,
             block.matrix_step, block.in_row, block.in.count, guard != nullptr ? &peak : nullptr});
      });
      if (guard != nullptr) {
        for_each_strip(pass.grid, own, [&](const Extent& tile, Index count, Index /*index*/) {
          review_tiles(engine, *guard, pass.plan, x, tile, count, peak);
          return count;
        });
      }
      pass.multiply(block, lists_in(scratch));
      const WinogradRows outputs(engine, pass.plan, y, block.out, scratch + kListsBytes);
      for_each_strip(pass.grid, own, [&](const Extent& tile, Index most_tiles, Index index) {
        return outputs.from_points(tile, most_tiles,
                                   {block.matrices + index * block.out_row * pass.size,
                                    block.matrix_step, block.out_row, block.phase_step},
                                   {bias_.data(), clamp_, epilogue});
      });
    });
  }

 private:
  WinogradPoints points_;
  WinogradWeights weights_;
  Buffer bias_;
  Clamp clamp_;
};

}  // namespace

std::unique_ptr<Convolver> pack_winograd(Engine& engine, const Filter& filter, const Window& window,
                                         WinogradPoints points) {
  return std::make_unique<Winograd>(engine, filter, window, points);
}

}  // namespace convkit::detail

#include "conv/blocks.h"

#include <algorithm>

#include "conv/direct.h"
#include "conv/panels.h"
#include "core/copy.h"

namespace convkit::detail {
namespace {

class Blocks final : public Convolver {
 public:
  Blocks(Engine& engine, const Filter& filter) {
    const View by_input = filter.weight.permuted({4, 0, 1, 2, 5});
    const DType type = compute_type(by_input.dtype);
    const Index columns = by_input.size() / filter.inputs();
    const Temporary memory(engine, by_input.size() * element_size(type));
    copy(engine, View::dense(memory.data(), type, by_input.shape), by_input);
    const Buffer bias = pack_bias(engine, filter, columns);
    const Filter pointwise = {
        View::dense(memory.data(), type, {1, 1, 1, 1, filter.inputs(), columns}),
        View::dense(bias.data(), type, {columns}), filter.clamp};
    pointwise_ = pack_direct(engine, pointwise, {});
  }

  void run(Engine& engine, const Window& window, const View& x, const View& y,
           Epilogue epilogue) const override {
    const Extent size = extent_of(x);
    const Extent block = phase_unit(window);
    const Index columns = window.taps() * y.shape[4];
    const Tiling tiles = Tiling::of_about(std::max<Index>(4096 / columns, 64), size);
    const Window identity = identity_window(size);
    const Index inner_bytes = pointwise_->scratch_bytes();
    const double cycles = static_cast<double>(y.size()) * static_cast<double>(x.shape[4] + 8) / 8;
    engine.parallel(
        tiles.count(), engine.threads_for(cycles),
        inner_bytes + product(tiles.tile()) * columns * element_size(y.dtype),
        [&](Index task, std::byte* scratch) {
          const Tile tile = tiles[task];
          const auto [n, d, h, w] = tile.count;
          const View sums = View::dense(scratch + inner_bytes, y.dtype, {n, d, h, w, columns});
          pointwise_->run_tile(engine, identity, x, {sums, tile}, tile, {0, columns}, scratch);
          Tile out = tile;
          for (std::size_t i = 1; i < 4; ++i) {
            out.first[i] *= block[i];
            out.count[i] *= block[i];
          }
          const View part = crop(y, out);
          copy_here(engine, part.split(3, w).split(2, h).split(1, d),
                    sums.split(4, block[1])
                        .split(5, block[2])
                        .split(6, block[3])
                        .permuted({0, 1, 4, 2, 5, 3, 6, 7}));
          if (epilogue) apply_epilogue_to_tile(epilogue, part, out, extent_of(y), {0, y.shape[4]});
        });
  }

 private:
  std::unique_ptr<Direct> pointwise_;
};

}  // namespace

bool wants_blocks(const Filter& filter, const Window& window) {
  const auto tiles = [](const Axis& axis) {
    return axis.kernel == axis.stride && axis.dilation == 1 && axis.before == 0 &&
           axis.out == axis.in * axis.stride;
  };
  return window.transposed && filter.groups() == 1 && filter.outputs() < 8 && window.taps() > 1 &&
         window.taps() <= 1024 && std::ranges::all_of(window.axes, tiles);
}

std::unique_ptr<Convolver> pack_blocks(Engine& engine, const Filter& filter) {
  return std::make_unique<Blocks>(engine, filter);
}

}  // namespace convkit::detail

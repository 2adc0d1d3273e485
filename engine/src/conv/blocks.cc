#include "conv/blocks.h"

#include <algorithm>

#include "conv/direct.h"
#include "conv/panels.h"
#include "core/copy.h"
#include "window/staging.h"

namespace convkit::detail {
namespace {

/// A kernel is cut into pieces of one stride on each axis, and the last may be short.
Extent pieces_of(const Window& window) {
  Extent pieces = {1, 1, 1, 1};
  for (std::size_t i = 0; i < kAxes; ++i)
    pieces[i + 1] = ceil_div(window.axes[i].kernel, window.axes[i].stride);
  return pieces;
}

/// `[…, block's taps * outputs]` as `[…, taps on each axis, outputs]`.
View by_taps(const View& columns, const Extent& block) {
  const std::size_t last = columns.rank() - 1;
  return columns.split(last, block[1]).split(last + 1, block[2]).split(last + 2, block[3]);
}

/// Visits each piece's first column, its first tap and its number of taps.
void for_each_piece(const Window& window, Index columns,
                    FunctionRef<void(Index, const Tile&)> visit) {
  const Extent pieces = pieces_of(window);
  Extent piece = {};
  Index first = 0;
  do {
    Tile taps = {};
    for (std::size_t i = 1; i < 4; ++i) {
      const Axis& axis = window.axes[i - 1];
      taps.first[i] = piece[i] * axis.stride;
      taps.count[i] = std::min(axis.stride, axis.kernel - taps.first[i]);
    }
    visit(first, taps);
    first += columns;
  } while (advance(piece, pieces));
}

class Blocks final : public Convolver {
 public:
  Blocks(Engine& engine, const Filter& filter, const Window& window)
      : type_(compute_type(filter.weight.dtype)),
        block_(phase_unit(window)),
        width_(product(block_) * filter.outputs()),
        columns_(product(pieces_of(window)) * width_),
        bias_(pack_bias(engine, filter, width_)),
        ones_(width_ * element_size(type_)) {
    const Temporary memory(engine, filter.inputs() * columns_ * element_size(type_));
    const View matrix = View::dense(memory.data(), type_, {filter.inputs(), columns_});
    fill(engine, matrix, 0);
    for_each_piece(window, width_, [&](Index first, const Tile& taps) {
      const Tile all = {{}, {filter.inputs(), taps.count[1], taps.count[2], taps.count[3]}};
      copy(engine, crop(by_taps(matrix.sliced(1, first, width_), block_), all),
           crop(filter.weight.permuted({4, 0, 1, 2, 5}), {taps.first, all.count}));
    });
    Filter pointwise = {matrix.permuted({-1, -1, -1, -1, 0, 1})};
    if (columns_ == width_)
      pointwise = {pointwise.weight, View::dense(bias_.data(), type_, {width_}), filter.clamp};
    pointwise_ = pack_direct(engine, pointwise, {});
    fill(engine, View::dense(ones_.data(), type_, {width_}), 1);
    overlaps_.depthwise = {.rule = TapOp::products,
                           .w = ones_.data(),
                           .bias = bias_.data(),
                           .finalize = true,
                           .low = filter.clamp.low,
                           .high = filter.clamp.high};
    overlaps_.column_strides = kernel_strides(of_blocks(window), width_);
  }

  void run(Engine& engine, const Window& window, const View& x, const View& y,
           Epilogue epilogue) const override {
    const Window blocks = of_blocks(window);
    const auto& [depth, height, width] = blocks.axes;
    const Extent size = {y.shape[0], depth.out, height.out, width.out};
    Extent unit = {1, 1, 1, 1};
    for (std::size_t i = 1; i < 4; ++i)
      unit[i] += 7 * std::min<Index>(blocks.axes[i - 1].kernel - 1, 2);
    const Tiling tiles = Tiling::of_about(std::max<Index>(8192 / columns_, 64), size, unit);
    Index inputs = tiles.tile()[0];
    for (std::size_t i = 1; i < 4; ++i)
      inputs *= inputs_for(blocks.axes[i - 1], true, tiles.tile()[i]);
    const Index products_at = pointwise_->scratch_bytes();
    const Index sums_at = products_at + inputs * columns_ * element_size(type_);
    const Index tile_bytes = product(tiles.tile()) * width_ * element_size(type_);
    const double cycles =
        static_cast<double>(product(size) * columns_) * static_cast<double>(x.shape[4] + 8) / 12;
    const auto run_tile = [&](Index task, std::byte* scratch) {
      const Tile tile = tiles[task];
      const auto [n, d, h, w] = tile.count;
      const View sums = View::dense(scratch + sums_at, type_, {n, d, h, w, width_});
      const Window identity = identity_window(extent_of(x));
      if (columns_ == width_) {
        pointwise_->run_tile(engine, blocks, x, {sums, tile}, tile, {0, width_}, scratch);
      } else {
        const Tile in = slab_for(blocks, tile).in;
        const View products = View::dense(scratch + products_at, type_,
                                          {n, in.count[1], in.count[2], in.count[3], columns_});
        pointwise_->run_tile(engine, identity, x, {products, in}, in, {0, columns_}, scratch);
        clear_missing_taps(engine, window, products);
        overlaps_.run_tile(engine, blocks, type_, {products, in}, {sums, tile}, tile, {0, width_},
                           lists_in(scratch));
      }
      spread(engine, window, tile, sums, y, scratch + sums_at + tile_bytes, epilogue);
    };
    engine.parallel(tiles.count(), engine.threads_for(cycles), sums_at + 2 * tile_bytes, run_tile);
  }

 private:
  /// The window from the input's pixels to the blocks that hold the output.
  static Window of_blocks(Window window) {
    for (Axis& axis : window.axes) {
      const Index first = floor_div(axis.before, axis.stride);
      axis = {.in = axis.in,
              .out = ceil_div(axis.before + axis.out, axis.stride) - first,
              .kernel = ceil_div(axis.kernel, axis.stride),
              .before = first};
    }
    return window;
  }

  /// A short piece has weights of 0, whose products with a NaN must not count.
  void clear_missing_taps(const Engine& engine, const Window& window, const View& products) const {
    const View rows = View::dense(products.data, type_, {products.size() / columns_, columns_});
    for_each_piece(window, width_, [&](Index first, const Tile& taps) {
      for (std::size_t i = 1; i < 4; ++i) {
        if (taps.count[i] == block_[i]) continue;
        const View piece = by_taps(rows.sliced(1, first, width_), block_);
        fill_here(engine, piece.sliced(i, taps.count[i], block_[i] - taps.count[i]), 0);
      }
    });
  }

  /// Moves the `sums` of a tile of blocks to their pixels. Where the padding cuts into the blocks,
  /// they pass through `spare`.
  void spread(const Engine& engine, const Window& window, const Tile& tile, const View& sums,
              const View& y, std::byte* spare, Epilogue epilogue) const {
    Tile out = tile;
    Tile kept = {{}, tile.count};
    Shape whole = {tile.count[0], 1, 1, 1, y.shape[4]};
    for (std::size_t i = 1; i < 4; ++i) {
      const Axis& axis = window.axes[i - 1];
      const Index start =
          (tile.first[i] + floor_div(axis.before, axis.stride)) * axis.stride - axis.before;
      whole[i] = tile.count[i] * axis.stride;
      out.first[i] = std::max<Index>(start, 0);
      out.count[i] = kept.count[i] = std::min(start + whole[i], axis.out) - out.first[i];
      kept.first[i] = out.first[i] - start;
    }
    const View part = crop(y, out);
    const View pixels = part.shape == whole ? part : View::dense(spare, type_, whole);
    copy_here(engine,
              pixels.split(3, tile.count[3]).split(2, tile.count[2]).split(1, tile.count[1]),
              by_taps(sums, block_).permuted({0, 1, 4, 2, 5, 3, 6, 7}));
    if (part.shape != whole) copy_here(engine, part, crop(pixels, kept));
    if (epilogue) apply_epilogue_to_tile(epilogue, part, out, extent_of(y), {0, y.shape[4]});
  }

  DType type_;
  Extent block_;
  /// The columns of one piece, and of all.
  Index width_;
  Index columns_;
  Buffer bias_;
  Buffer ones_;
  std::unique_ptr<Direct> pointwise_;
  /// Adds the pieces that fall on one block.
  Channelwise overlaps_;
};

}  // namespace

bool wants_blocks(const Filter& filter, const Window& window) {
  const auto suits = [](const Axis& axis) {
    return axis.dilation == 1 && axis.kernel >= axis.stride;
  };
  if (!window.transposed || filter.groups() > 1 || filter.outputs() >= 8 ||
      !std::ranges::all_of(window.axes, suits) || window.taps() > 4096) {
    return false;
  }
  const Index pieces = product(pieces_of(window));
  const Index width = product(phase_unit(window)) * filter.outputs();
  // Adding the pieces costs as much as about eight more input channels.
  return width > filter.outputs() && pieces <= 64 && pieces * width <= 4096 &&
         (pieces == 1 || filter.inputs() >= 8);
}

std::unique_ptr<Convolver> pack_blocks(Engine& engine, const Filter& filter, const Window& window) {
  return std::make_unique<Blocks>(engine, filter, window);
}

}  // namespace convkit::detail

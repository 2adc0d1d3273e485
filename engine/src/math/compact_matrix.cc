#include "math/compact_matrix.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "conv/product.h"
#include "core/copy.h"
#include "kernels/quantize.h"
#include "math/map.h"

namespace convkit::detail {
namespace {

constexpr Index kWidth = Expand::kWidth;
constexpr Index kMostRows = 256;
constexpr Index kMostDepth = 256;

struct ProductScratch {
  std::array<float, kMostDepth * kWidth> weights;
  std::array<Offset, kMostRows> x_rows;
  std::array<Offset, kMostRows> y_rows;
};

Buffer zeroed(Index bytes) {
  Buffer buffer(bytes);
  std::memset(buffer.data(), 0, static_cast<std::size_t>(bytes));
  return buffer;
}

/// `list - less` in float32, in rows of whole strips.
Buffer padded_rows(Engine& engine, const View& list, Index columns, int less) {
  const Shape shape = {list.rank() == 2 ? list.shape[0] : 1, round_up(columns, kWidth)};
  Buffer buffer = zeroed(4 * element_count(shape));
  const View rows = View::dense(buffer.data(), DType::float32, shape).sliced(1, 0, columns);
  map(engine, rows, ElementOp::sub, list, less);
  return buffer;
}

}  // namespace

CompactMatrix::CompactMatrix(Engine& engine, const View& levels, const View& scales,
                             const View& zero_points, Index block)
    : depth_(levels.shape[0]), block_(block) {
  const Index columns = levels.shape[1];
  const int flip = levels.dtype == DType::int8 ? 0x80 : 0;
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(levels.data);
  const auto each_level = [&](const auto& visit) {
    const auto down = static_cast<Offset>(levels.strides[0]);
    const auto across = static_cast<Offset>(levels.strides[1]);
    for (Offset first = 0; first < columns; first += kWidth) {
      const auto width = static_cast<Offset>(std::min(kWidth, columns - first));
      for (Offset k = 0; k < depth_; ++k) {
        const std::uint8_t* const row = bytes + k * down + first * across;
        for (Offset n = 0; n < width; ++n) visit(first, k, n, row[n * across] ^ flip);
      }
    }
  };
  int lowest = 255;
  int highest = 0;
  each_level([&](Offset, Offset, Offset, int level) {
    lowest = std::min(lowest, level);
    highest = std::max(highest, level);
  });
  has_nibbles_ = highest - lowest < 16 && (block % 2 == 0 || block >= depth_);
  const int halves = has_nibbles_ ? 1 : 0;
  const auto rows = static_cast<Offset>((depth_ + halves) >> halves);
  levels_ = zeroed(checked_mul(rows, round_up(columns, kWidth)));
  auto* const packed = reinterpret_cast<std::uint8_t*>(levels_.data());
  each_level([=](Offset first, Offset k, Offset n, int level) {
    packed[first * rows + (k >> halves) * Expand::kWidth + n] |=
        static_cast<std::uint8_t>((level - lowest) << 4 * (k & halves));
  });
  scales_ = padded_rows(engine, scales, columns, 0);
  zero_points_ = padded_rows(engine, zero_points, columns, lowest - flip);
}

void CompactMatrix::multiply(Engine& engine, const View& y, const View& x) const {
  const Index columns = y.shape[1];
  const Index strips = ceil_div(columns, kWidth);
  const Index blocks = ceil_div(y.shape[0], kMostRows);
  const int halves = has_nibbles_ ? 1 : 0;
  // Few rows read the expanded weights only a few times, so those should stay in the L1 cache.
  const Index most_depth = y.shape[0] <= 32 ? kMostDepth / 4 : kMostDepth;
  const auto run_task = [&](Index task, std::byte* memory) {
    ProductScratch& scratch = *reinterpret_cast<ProductScratch*>(memory);
    const Range rows = piece_of(y.shape[0], 1, blocks, task / strips);
    const Index first = task % strips * kWidth;
    const auto count = static_cast<Offset>(rows.count);
    OffsetGrid::evenly(count, x.strides[0]).list(0, count, scratch.x_rows.data());
    OffsetGrid::evenly(count, y.strides[0]).list(0, count, scratch.y_rows.data());
    const auto list_at = [&](const Buffer& list, Index k) {
      const bool has_blocks = list.size() > 4 * strips * kWidth;
      return reinterpret_cast<const float*>(list.data()) + first +
             (has_blocks ? k / block_ * strips * kWidth : 0);
    };
    const auto* const strip = reinterpret_cast<const std::uint8_t*>(levels_.data()) +
                              first * ((depth_ + halves) >> halves);
    for (Index start = 0; start < depth_; start += most_depth) {
      const Index end = std::min(start + most_depth, depth_);
      for (Index k = start; k < end; k = (k / block_ + 1) * block_) {
        const Index length = std::min(end, (k / block_ + 1) * block_) - k;
        engine.kernels<QuantizeKernels>().expand({scratch.weights.data() + (k - start) * kWidth,
                                                  strip + (k >> halves) * kWidth, has_nibbles_,
                                                  static_cast<Offset>(round_up(length, 1 + halves)),
                                                  list_at(scales_, k), list_at(zero_points_, k)});
      }
      const Offset origin = 0;
      gemm_kernels(engine, DType::float32)
          .multiply({.a = x.at(rows.first * x.strides[0] + start * x.strides[1]),
                     .b = memory,
                     .c = y.at(rows.first * y.strides[0] + first),
                     .rows = count,
                     .a_rows = scratch.x_rows.data(),
                     .c_rows = scratch.y_rows.data(),
                     .columns = static_cast<Offset>(std::min(kWidth, columns - first)),
                     .segments = 1,
                     .a_segments = &origin,
                     .b_segments = &origin,
                     .depth = static_cast<Offset>(end - start),
                     .a_step = static_cast<Offset>(x.strides[1]),
                     .b_step = kWidth,
                     .accumulate = start > 0});
    }
  };
  const double cycles =
      static_cast<double>(depth_ * columns) * static_cast<double>(y.shape[0] + 4) / 16;
  engine.parallel(blocks * strips, engine.threads_for(cycles), sizeof(ProductScratch), run_task);
}

}  // namespace convkit::detail

// A task owns a block of queries, and passes over the keys block by block with a running softmax.
// The keys and values of a few heads at a time are packed beforehand.
#include "math/attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "conv/panels.h"
#include "conv/product.h"
#include "core/copy.h"
#include "kernels/attention.h"
#include "kernels/map.h"
#include "math/matmul.h"

namespace convkit::detail {
namespace {

constexpr Offset kQueries = 48;
constexpr Offset kKeys = 256;
/// The packed keys and values of the heads that run together stay in the L2 caches.
constexpr Index kPackedBytes = 256 << 10;

struct AttentionScratch {
  std::array<float, kQueries * kKeys> scores;
  std::array<float, kQueries * kKeys> mask;
  std::array<float, kQueries> maxima;
  std::array<float, kQueries> totals;
  /// Those of the queries, the scores and the sums.
  std::array<std::array<Offset, kQueries>, 3> rows;
};

/// Packs `[depth, columns]` as `[panels, depth, width]`, with zeros beyond its columns.
void pack_matrix(const Engine& engine, std::byte* to, const View& matrix, Index width) {
  const Index panels = ceil_div(matrix.shape[1], width);
  const View packed = View::dense(to, DType::float32, {panels, matrix.shape[0], width});
  if (matrix.shape[1] % width != 0)
    std::memset(packed.at((panels - 1) * packed.strides[0]), 0,
                static_cast<std::size_t>(4 * packed.strides[0]));
  copy_to_panels(packed, matrix, [&](const View& a, const View& b) { copy_here(engine, a, b); });
}

/// `y`, `queries` and `mask` are the matrices of one block of queries.
void attend_block(const Engine& engine, const AttentionRule& rule, const View& y,
                  const View& queries, const View& mask, const std::byte* keys,
                  const std::byte* values, Offset length, std::byte* memory) {
  const GemmKernels& kernels = gemm_kernels(engine, DType::float32);
  auto& scratch = *reinterpret_cast<AttentionScratch*>(memory);
  auto* const sums = reinterpret_cast<float*>(memory + sizeof scratch);
  const auto rows = static_cast<Offset>(y.shape[0]);
  const auto depth = static_cast<Offset>(queries.shape[1]);
  const auto width = static_cast<Offset>(round_up(y.shape[1], kernels.lanes));
  const std::array<Index, 3> strides = {queries.strides[0], kKeys, width};
  for (std::size_t i = 0; i < strides.size(); ++i)
    OffsetGrid::evenly(rows, strides[i]).list(0, rows, scratch.rows[i].data());
  scratch.maxima.fill(-HUGE_VALF);
  scratch.totals.fill(0);
  const Offset origin = 0;
  const auto multiply = [&](Gemm gemm, std::size_t side) {
    gemm.rows = rows;
    gemm.a_rows = scratch.rows[side].data();
    gemm.c_rows = scratch.rows[side + 1].data();
    gemm.segments = 1;
    gemm.a_segments = gemm.b_segments = &origin;
    gemm.b_step = kernels.panel;
    kernels.multiply(gemm);
  };
  for (Offset first = 0; first < length; first += kKeys) {
    const Offset count = std::min(kKeys, length - first);
    multiply({.a = queries.data,
              .b = keys + 4 * first * depth,
              .c = memory,
              .columns = static_cast<Offset>(round_up(count, kernels.lanes)),
              .b_panel = depth * kernels.panel,
              .depth = depth,
              .a_step = static_cast<Offset>(queries.strides[1])},
             0);
    if (mask.data != nullptr) {
      const View block = View::dense(scratch.mask.data(), DType::float32, {rows, kKeys});
      copy_here(engine, block.sliced(1, 0, count), mask.sliced(1, first, count));
    }
    engine.kernels<AttentionKernels>().softmax_step(
        {scratch.scores.data(), mask.data != nullptr ? scratch.mask.data() : nullptr, kKeys, rows,
         count, rule.scale, scratch.maxima.data(), scratch.totals.data(),
         first > 0 ? sums : nullptr, width});
    multiply({.a = memory,
              .b = values + 4 * first * kernels.panel,
              .c = reinterpret_cast<std::byte*>(sums),
              .columns = width,
              .b_panel = length * kernels.panel,
              .depth = count,
              .accumulate = first > 0},
             1);
  }
  for (Offset m = 0; m < rows; ++m) {
    float& total = scratch.totals[static_cast<std::size_t>(m)];
    const bool is_zero = rule.zeroes_masked_rows && !(total > 0);
    if (is_zero) std::fill_n(sums + m * width, width, 0.0F);
    total = is_zero ? 0 : 1 / total;
  }
  const MapSource block = {sums, width, false};
  engine.kernels<MapKernels>().float32(
      ElementOp::mul, {sums, width, rows, width, {block, {scratch.totals.data(), 1, true}, block}});
  copy_here(engine, y, View::dense(sums, DType::float32, {rows, width}).sliced(1, 0, y.shape[1]));
}

}  // namespace

void attend(Engine& engine, const AttentionRule& rule, const View& y, const View& queries,
            const View& keys, const View& values, const View& mask) {
  const Index panel = gemm_kernels(engine, DType::float32).panel;
  const Index rows = y.shape[y.rank() - 2];
  const Index width = round_up(y.shape.back(), panel);
  const Index length = keys.shape.back();
  const Index heads = y.size() / rows / y.shape.back();
  const Index key_bytes = 4 * queries.shape.back() * round_up(length, panel);
  const Index head_bytes = checked_add(key_bytes, 4 * length * width);
  const double cycles =
      static_cast<double>(heads * head_bytes) * static_cast<double>(rows + 16) / 56;
  const int threads = engine.threads_for(cycles);
  const Index together = std::min(heads, std::max<Index>(threads * kPackedBytes / head_bytes, 1));
  const Temporary packed(engine, together * head_bytes);
  const Index blocks = ceil_div(rows, kQueries);
  const Index scratch_bytes = Index{sizeof(AttentionScratch)} + 4 * kQueries * width;
  for (Index first = 0; first < heads; first += together) {
    const Index count = std::min(together, heads - first);
    engine.parallel(2 * count, threads, scratch_bytes, [&](Index task, std::byte*) {
      const bool is_keys = task % 2 == 0;
      pack_matrix(engine, packed.data() + task / 2 * head_bytes + (is_keys ? 0 : key_bytes),
                  matrix_at(is_keys ? keys : values, y.shape, first + task / 2), panel);
    });
    engine.parallel(count * blocks, threads, scratch_bytes, [&](Index task, std::byte* scratch) {
      const Index start = task % blocks * kQueries;
      const auto part = [&](const View& view) {
        if (view.data == nullptr) return view;
        return matrix_at(view, y.shape, first + task / blocks)
            .sliced(0, start, std::min<Index>(kQueries, rows - start));
      };
      const std::byte* const own = packed.data() + task / blocks * head_bytes;
      attend_block(engine, rule, part(y), part(queries), part(mask), own, own + key_bytes,
                   static_cast<Offset>(length), scratch);
    });
  }
}

}  // namespace convkit::detail

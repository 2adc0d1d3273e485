// The weight gradient by Winograd's method. The input and the output gradient are transformed to
// the points, where their products are summed over all Winograd tiles. The adjoint of the weight
// transform then takes the sums back to the taps.
#include <algorithm>
#include <cmath>

#include "conv/direct.h"
#include "conv/winograd.h"
#include "conv/winograd_rows.h"
#include "conv/winograd_weights.h"
#include "core/copy.h"
#include "window/tile_sum.h"

namespace convkit::detail {
namespace {

constexpr Index kSize = sizeof(float);
/// The limit on the sums at the points, which count towards the documented scratch memory.
constexpr Index kMostBytes = Index{4} << 20;
/// A term that is this many times a tap's gradient gives it a relative error of about 1e-4.
constexpr double kMostTermRatio = 1024;

/// Adds each point's `xᵀ dy` to `sums`, `[points, inputs, outputs]`.
void sum_products(Engine& engine, const WinogradPlan& plan, const View& x, const View& dy,
                  const View& sums, double cycles) {
  const GemmKernels& kernels = gemm_kernels(engine, x.dtype);
  const Index points = sums.shape[0];
  const Index inputs = x.shape[4];
  const Index outputs = dy.shape[4];
  const Extent grid = plan.each(&WinogradAxis::tiles, x.shape[0]);
  const Index row = round_up(inputs, kernels.lanes) + round_up(outputs, kernels.lanes);
  // The products sum over the Winograd tiles of a block, so their number is the depth.
  const Tiling blocks = Tiling::of_about(std::clamp<Index>(80'000 / (points * row), 32, 128),
                                         {1, 1, 1, product(grid)});
  const Index matrix_step = spread(blocks.tile()[3] * row);
  const Index rows_bytes = WinogradRows::scratch_bytes(plan, std::max(inputs, outputs), kSize);
  const TileSum job = {sums, blocks, cycles, std::max<Index>(outputs / (2 * kernels.panel), 1),
                       kListsBytes + rows_bytes + points * matrix_step * kSize};
  sum_tiles(
      engine, job,
      [&](const Tile& block, Index slice, Index slices, std::byte* sum, std::byte* scratch) {
        const Range tiles = {block.first[3], block.count[3]};
        const Range own = piece_of(outputs, kernels.panel, slices, slice);
        const Index in_row = round_up(inputs, kernels.lanes);
        const Index out_row = round_up(own.count, kernels.lanes);
        std::byte* const a = scratch + kListsBytes + rows_bytes;
        std::byte* const b = a + tiles.count * in_row * kSize;
        const auto transform = [&](const View& image, Range channels, std::byte* to, Index step) {
          const WinogradRows rows(engine, plan, image, channels, scratch + kListsBytes);
          for_each_strip(grid, tiles, [&](const Extent& tile, Index most, Index index) {
            return rows.to_points(tile, most, {to + index * step * kSize, matrix_step, step, 0},
                                  to == b);
          });
        };
        transform(x, {0, inputs}, a, in_row);
        transform(dy, own, b, out_row);
        const Gemm gemm = {.a = a,
                           .b = b,
                           .c = sum + own.first * kSize,
                           .columns = static_cast<Offset>(own.count),
                           .accumulate = true};
        multiply_offsets(
            gemm, DType::float32,
            {OffsetGrid::evenly(inputs, 1), OffsetGrid::evenly(inputs, outputs),
             OffsetGrid::evenly(tiles.count, in_row), OffsetGrid::evenly(tiles.count, out_row)},
            kListLength, lists_in(scratch), [&](Gemm part) {
              for (Index point = 0; point < points; ++point) {
                kernels.multiply(part);
                part.a += matrix_step * kSize;
                part.b += matrix_step * kSize;
                part.c += sums.strides[0] * kSize;
              }
            });
      });
}

/// Whether a tap's gradient may be lost in the rounding errors of much larger sums. That is so
/// beside a NaN or an outlier that the tap never meets, or meets only where `dy` is 0. `sums` is
/// `[points, inputs, outputs]`, and `dw` is `[taps, inputs, outputs]`.
bool is_in_doubt(const Engine& engine, const TapMatrix& matrix, const View& sums, const View& dw) {
  const auto largest = [&](const std::byte* data, Index count) {
    const auto& kernels = engine.kernels<MagnitudeKernels>();
    return kernels.measure(data, DType::float32, static_cast<Offset>(count), 1).largest;
  };
  const Index taps = dw.shape[0];
  const Index outputs = dw.shape[2];
  // Returns the largest term that some input channels add to any tap.
  const auto largest_term = [&](Index first, Index inputs) {
    Magnitudes terms = {0, 0};
    for (Index point = 0; point < sums.shape[0]; ++point) {
      const double sum =
          largest(sums.at(point * sums.strides[0] + first * outputs), inputs * outputs);
      terms = merged(terms, {0, sum * largest(matrix.data() + point * taps * kSize, taps)});
    }
    return terms.largest;
  };
  const double of_all = largest_term(0, dw.shape[1]);
  if (!std::isfinite(of_all)) return true;
  for (Index input = 0; input < dw.shape[1]; ++input) {
    double weakest = INFINITY;
    for (Index tap = 0; tap < taps; ++tap)
      weakest = std::min(weakest, largest(dw.at(tap * dw.strides[0] + input * outputs), outputs));
    const double limit = kMostTermRatio * weakest;
    if (of_all > limit && largest_term(input, 1) > limit) return true;
  }
  return false;
}

}  // namespace

bool add_winograd_gradient(Engine& engine, const Window& window, const View& x, const View& dy,
                           const View& dw) {
  const Filter filter = {dw};
  const bool strided =
      std::ranges::any_of(window.axes, [](const Axis& axis) { return axis.stride > 1; });
  if (dw.dtype != DType::float32 || filter.groups() > 1 || strided ||
      winograd_declines(filter, window) != nullptr)
    return false;
  const TransformChoice choice = best_winograd(engine, filter, window, x.shape[0]);
  const WinogradPlan plan(window, choice.sizes);
  const Shape shape = {plan.all(&WinogradAxis::points), filter.inputs(), filter.outputs()};
  const Index columns = filter.inputs() * filter.outputs();
  if (plan.all(&WinogradAxis::pieces) > 1 ||
      shape[0] * std::max(columns, 32 * (shape[1] + shape[2])) * kSize > kMostBytes ||
      choice.cycles + 2e4 > 0.75 * direct_cycles(engine, filter, window, x.shape[0]) ||
      kind_of_weights(engine, dy) != FilterKind::learnt) {
    return false;
  }
  const Temporary memory(engine, element_count(shape) * kSize);
  const View sums = View::dense(memory.data(), dw.dtype, shape);
  fill(engine, sums, 0);
  sum_products(engine, plan, x, dy, sums, choice.cycles);

  const TapMatrix matrix(engine, plan, dw.dtype);
  const Index taps = window.taps();
  const Temporary result_memory(engine, dw.size() * kSize);
  const View result = View::dense(result_memory.data(), dw.dtype, {taps, shape[1], shape[2]});
  fill(engine, result, 0);
  const GemmKernels& kernels = gemm_kernels(engine, dw.dtype);
  const Index pieces = ceil_div(columns, 1024);
  engine.parallel(pieces, engine.threads_for(static_cast<double>(sums.size() * taps) / 8),
                  kListsBytes, [&](Index piece, std::byte* scratch) {
                    const Range own = piece_of(columns, kernels.panel, pieces, piece);
                    multiply_offsets(
                        {.a = matrix.data(),
                         .b = sums.at(own.first),
                         .c = result.at(own.first),
                         .columns = static_cast<Offset>(own.count),
                         .accumulate = true},
                        DType::float32,
                        {OffsetGrid::evenly(taps, 1), OffsetGrid::evenly(taps, columns),
                         OffsetGrid::evenly(shape[0], taps), OffsetGrid::evenly(shape[0], columns)},
                        kListLength, lists_in(scratch), kernels.multiply);
                  });
  if (is_in_doubt(engine, matrix, sums, result)) return false;
  add_scaled(engine, View::dense(dw.data, dw.dtype, result.shape), result, 1);
  return true;
}

}  // namespace convkit::detail

#include "conv/winograd_plan.h"

#include <algorithm>
#include <limits>

#include "conv/product.h"
#include "conv/winograd.h"
#include "kernels/winograd.h"

namespace convkit::detail {
namespace {

/// The range `[0, size)` is split into `ways` interleaved sequences, and each of those into runs of
/// `length`. These two functions return the number of runs and the start of one.
Index run_count(Index size, Index ways, Index length) {
  return size / (ways * length) * ways + std::min(ways, size % (ways * length));
}
Index run_start(Index run, Index ways, Index length) {
  return ways == 1 ? run * length : run / ways * ways * length + run % ways;
}

TransformChoice estimate(const GemmKernels& kernels, const Filter& filter, const WinogradPlan& plan,
                         WinogradPoints axis_points, Index batch, double most_bytes) {
  const auto count = [&](Index WinogradAxis::* member) {
    return static_cast<double>(plan.all(member));
  };
  const auto vectors = [&](Index channels) {
    return static_cast<double>(ceil_div(channels, kernels.lanes));
  };
  const double points = count(&WinogradAxis::points);
  const double pieces = count(&WinogradAxis::pieces);
  const double phases = count(&WinogradAxis::phases);
  const double tiles = count(&WinogradAxis::tiles) * static_cast<double>(batch);
  const auto groups = static_cast<double>(filter.groups());
  const double depth = pieces * static_cast<double>(filter.inputs());
  const double columns = groups * phases * vectors(filter.outputs());
  const double per_term = tiles < 4 ? 2.3 / tiles : filter.outputs() <= kernels.lanes ? 0.7 : 0.57;
  const bool ragged = groups > 1 && filter.outputs() % kernels.lanes != 0;
  const bool shallow = !ragged && depth * vectors(filter.outputs()) <= 10;
  const double products =
      points * columns * (shallow ? depth * 0.55 + 1 : depth * per_term + (ragged ? 8 : 2.5));
  const double per_vector = points * (0.6 + 1.3 * plan.rank());
  const double transforms =
      pieces * (per_vector * vectors(filter.groups() * filter.inputs()) + 120) +
      phases * (per_vector * vectors(filter.groups() * filter.outputs()) + 120);
  const double weight_bytes =
      points * depth * columns *
      static_cast<double>(kernels.lanes * element_size(compute_type(filter.weight.dtype)));
  const double cycles = tiles * (products + transforms) + weight_bytes * kCyclesAWeightByte +
                        weight_bytes * (weight_bytes > 3e5 ? tiles / 1500 : 0) +
                        points * groups * 60;
  return {axis_points, weight_bytes > most_bytes ? std::numeric_limits<double>::infinity() : cycles,
          weight_bytes};
}

}  // namespace

WinogradAxis::WinogradAxis(const Axis& axis, bool transposed, int most_points)
    : in_step(axis.dilation * (transposed ? 1 : axis.stride)),
      out_step(axis.dilation * (transposed ? axis.stride : 1)),
      axis_(axis),
      transposed_(transposed),
      reach_(ceil_div(axis.kernel, axis.stride)) {
  if (reach_ > 1 && most_points > 1) {
    points = most_points;
    // Choose the taps per piece that need the fewest products per output. A tie goes to the choice
    // with fewer pieces.
    taps = std::min(reach_, points - 1);
    for (Index r = taps - 1; r >= 2; --r) {
      if (ceil_div(reach_, r) * (points + 1 - taps) < ceil_div(reach_, taps) * (points + 1 - r))
        taps = r;
    }
    outputs = points + 1 - taps;
  }
  pieces = transposed ? ceil_div(reach_, taps) : run_count(axis.kernel, axis.stride, taps);
  phases = transposed ? axis.stride : 1;
  const Index positions = transposed ? floor_div(axis.out - 1 + axis.before, axis.stride) -
                                           floor_div(axis.before, axis.stride) + 1
                                     : axis.out;
  tiles = run_count(positions, axis.dilation, outputs);
}

WinogradAxis::Start WinogradAxis::start(Index tile) const {
  Index position = run_start(tile, axis_.dilation, outputs);
  if (!transposed_) return {position * axis_.stride - axis_.before, position};
  position += floor_div(axis_.before, axis_.stride);
  return {position - (reach_ - 1) * axis_.dilation, position * axis_.stride - axis_.before};
}

Index WinogradAxis::input_span() const {
  return (piece_offset(pieces - 1) + (points - 1) * in_step) / ways() + 1;
}

bool WinogradAxis::skips_pixels() const {
  return !transposed_ && points > 1 && pieces % axis_.stride != 0;
}

WindowRow WinogradAxis::windows(Index tile, Index count) const {
  const auto [in, out] = start(tile);
  count *= outputs;
  if (out + (count - 1) * out_step >= axis_.out) count = ceil_div(axis_.out - out, out_step);
  if (!transposed_) return {in, ways(), axis_.kernel, axis_.stride, count};
  const Index length = std::max<Index>(axis_.kernel / axis_.stride, 1);
  return {in + (reach_ - length) * ways(), ways(), length, 1, count};
}

Index WinogradAxis::first_tap(Index piece) const {
  return run_start(piece, transposed_ ? 1 : axis_.stride, taps);
}

Index WinogradAxis::piece_offset(Index piece) const { return first_tap(piece) * axis_.dilation; }

Index WinogradAxis::kernel_index(Index piece, Index phase, Index tap) const {
  const Index index = transposed_ ? phase + axis_.stride * (reach_ - 1 - first_tap(piece) - tap)
                                  : first_tap(piece) + axis_.stride * tap;
  return index >= 0 && index < axis_.kernel ? index : -1;
}

double WinogradAxis::coefficient(Index point, Index tap) const {
  if (point == points - 1) return tap == taps - 1 ? 1 : 0;
  // `p^tap`, over the product of `p`'s distances from the other finite points.
  const auto value = [&](Index i) {
    return i == 0 ? 0 : kWinogradPairs[points / 2 - 2][(i - 1) / 2] * (i % 2 == 1 ? 1 : -1);
  };
  double result = 1;
  for (Index i = 0; i < tap; ++i) result *= value(point);
  for (Index i = 0; i < points - 1; ++i) {
    if (i != point) result /= value(point) - value(i);
  }
  return result;
}

WinogradPlan::WinogradPlan(const Window& window, WinogradPoints points)
    : axes{{{window.axes[0], window.transposed, points[0]},
            {window.axes[1], window.transposed, points[1]},
            {window.axes[2], window.transposed, points[2]}}} {}

Extent WinogradPlan::each(Index WinogradAxis::* count, Index batch) const {
  return {batch, axes[0].*count, axes[1].*count, axes[2].*count};
}

int WinogradPlan::rank() const {
  return static_cast<int>(
      std::ranges::count_if(axes, [](const WinogradAxis& axis) { return axis.points > 1; }));
}

Index tiles_at_once(Index points, Index row_bytes, Index weight_bytes, Index tile_rows) {
  // Small weights stay in the L2 cache, and the block gets the rest of it. Larger weights are read
  // again for each block, so the blocks are made larger to spread that cost.
  const bool resident = weight_bytes <= 200'000;
  const Index fitting = (resident ? 160'000 : 256'000) / (points * row_bytes) / tile_rows;
  const Index tiles = std::clamp<Index>(fitting, resident ? 2 : 4, 12) * tile_rows;
  return std::clamp<Index>((Index{6} << 20) / (points * row_bytes), 1, tiles);
}

const char* winograd_declines(const Filter& filter, const Window& window) {
  bool overlapping = false;
  for (const Axis& axis : window.axes) {
    overlapping = overlapping || axis.kernel > axis.stride;
    if (axis.stride > 1 && axis.dilation > 1) return "an axis has both a stride and a dilation";
    if (axis.stride > 32 || axis.dilation > 4096)
      return "a stride is above 32 or a dilation above 4096";
  }
  if (!overlapping) return "no axis has more taps than its stride";
  if (filter.groups() == 1) return nullptr;
  if (filter.inputs() == 1) return "each group has one input channel";
  if (WinogradPlan(window, {6, 6, 6}).all(&WinogradAxis::pieces) > 1)
    return "the kernel is grouped, and also strided or longer than 5";
  return nullptr;
}

TransformChoice best_winograd(const Engine& engine, const Filter& filter, const Window& window,
                              Index batch, double most_bytes) {
  const DType type = compute_type(filter.weight.dtype);
  const GemmKernels& kernels = gemm_kernels(engine, type);
  constexpr WinogradPoints kUsual = {6, 6, 6};
  const WinogradPlan usual(window, kUsual);
  TransformChoice best = estimate(kernels, filter, usual, kUsual, batch, most_bytes);
  if (type == DType::float64) return best;
  const auto consider = [&](WinogradPoints points) {
    const WinogradPlan plan(window, points);
    if (filter.groups() > 1 && plan.all(&WinogradAxis::pieces) > 1) return;
    const TransformChoice choice = estimate(kernels, filter, plan, points, batch, most_bytes);
    if (choice.cycles < best.cycles) best = choice;
  };
  consider({4, 4, 4});
  // With 8 points on three axes, the rounding error would exceed the bound documented for float32.
  if (usual.rank() < 3) consider({8, 8, 8});
  // A thin slab, such as a band of a dilated layer, leaves half of each tile or more empty along
  // its slowest axis. That axis alone then takes fewer points.
  if (usual.rank() < 2) return best;
  const std::size_t slowest = usual.axes[0].points > 1 ? 0 : 1;
  const WinogradAxis& axis = usual.axes[slowest];
  if (axis.tiles * axis.outputs * axis.phases < 2 * window.axes[slowest].out) return best;
  for (const std::uint8_t fewer : {4, 1}) {
    for (WinogradPoints points : {kUsual, {8, 8, 8}}) {
      points[slowest] = fewer;
      consider(points);
    }
  }
  return best;
}

}  // namespace convkit::detail

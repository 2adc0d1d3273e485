// Winograd's F(2×2, 3×3) on integers, with 16 products in place of 36. It is exact. Each task
// transforms the weights anew, one panel at a time, so that they stay 8-bit in memory.
#include <algorithm>

#include "conv/integer_product.h"

namespace convkit::detail {
namespace {

constexpr Offset kPoints = 16;
/// The most tiles of a task, each of 2×2 outputs.
constexpr Index kMostTiles = 128;
/// The transformed inputs of a task stay in the L2 cache.
constexpr Index kInputBytes = 224 << 10;

struct WinogradScratch {
  Lists lists;
  ResultRows rows;
  /// For each output of each tile, its place among `rows`.
  std::array<Offset, 4 * kMostTiles> places;
};

/// The window whose outputs are the tiles, and whose taps are the 4×4 inputs of each.
Window tile_window(Window window) {
  for (Axis& axis : std::span(window.axes).last(2)) {
    axis.out = ceil_div(axis.out, 2);
    axis.kernel = 4;
    axis.stride = 2;
  }
  return window;
}

/// Appends the outputs of the tiles in `region`. Those beyond the image go to a spare row.
void list_outputs(const IntegerCall& call, const Region& region, Offset first, Offset spare,
                  WinogradScratch& scratch) {
  const auto& [d, h, w] = region.runs;
  const Extent size = {region.batch.count, d.pixels, h.pixels, w.pixels};
  const auto offset = [](const View& image, const Extent& pixel) {
    const Dims& strides = image.strides;
    return static_cast<Offset>(pixel[0] * strides[0] + pixel[1] * strides[1] +
                               pixel[2] * strides[2] + pixel[3] * strides[3]);
  };
  ResultRows& rows = scratch.rows;
  Offset* place = scratch.places.data() + 4 * first;
  Extent at = {};
  do {
    for (Index i = 0; i < 4; ++i) {
      const Extent pixel = {region.batch.first + at[0], d.out.first + at[1],
                            2 * (h.out.first + at[2]) + i / 2, 2 * (w.out.first + at[3]) + i % 2};
      const bool is_inside = pixel[2] < call.y.shape[2] && pixel[3] < call.y.shape[3];
      *place++ = is_inside ? rows.count : spare;
      if (!is_inside) continue;
      const auto row = static_cast<std::size_t>(rows.count++);
      rows.y[row] = offset(call.y, pixel);
      if (call.other.data != nullptr) rows.other[row] = offset(call.other, pixel);
    }
  } while (advance(at, size));
}

}  // namespace

bool suits_integer_winograd(const Window& window, Index inputs, Index outputs) {
  // Four times a sum must fit int32.
  constexpr Index kMostInputs = (Index{1} << 31) / (Index{4} * 9 * 128 * 255);
  const auto fits = [](const Axis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return !window.transposed && window.axes[0].kernel == 1 && fits(window.axes[1]) &&
         fits(window.axes[2]) && inputs % 8 == 0 && inputs >= 16 && inputs <= kMostInputs &&
         outputs >= 16;
}

bool wants_integer_winograd(const IntegerPanels& panels, const IntegerCall& call) {
  const Window& window = call.window;
  if (panels.kernels.multiply_words == nullptr || !panels.zero_points.empty() ||
      !suits_integer_winograd(window, panels.inputs, panels.outputs)) {
    return false;
  }
  // Transforming the weights takes as long as multiplying about six tiles by them.
  const Index batch = call.y.shape[0];
  return kPoints * (batch * tile_window(window).out_pixels() + 6) < 8 * batch * window.out_pixels();
}

void run_integer_winograd(Engine& engine, const IntegerPanels& panels, const IntegerCall& call) {
  const IntegerKernels& kernels = panels.kernels;
  const auto& transforms = engine.kernels<IntegerWinogradKernels>();
  const Window window = tile_window(call.window);
  const auto inputs = static_cast<Offset>(panels.inputs);
  const Offset width = kernels.panel;
  const Offset row_bytes = 2 * kPoints * inputs + kCacheLine;
  const Index most = std::clamp<Index>(kInputBytes / row_bytes, 56, kMostTiles);
  const Offset point_weights = inputs * width + IntegerWinogradKernels::kGap;

  const Index weights_at = round_up(sizeof(WinogradScratch), kCacheLine);
  const Index products_at = weights_at + 2 * kPoints * point_weights;
  const Index sums_at = products_at + 4 * kPoints * most * width;
  const Index inputs_at = sums_at + 4 * (4 * most + 1) * width;
  const auto compute_tiles = [&](const Tile& tiles, Range outputs, std::byte* memory) {
    WinogradScratch& scratch = *reinterpret_cast<WinogradScratch*>(memory);
    auto* const weights = reinterpret_cast<std::int16_t*>(memory + weights_at);
    auto* const products = reinterpret_cast<std::int32_t*>(memory + products_at);
    auto* const sums = reinterpret_cast<std::int32_t*>(memory + sums_at);
    std::byte* const a = memory + inputs_at;
    const Index group = outputs.first / panels.outputs;
    const WindowRows windows(kernels, call, inputs, group, scratch.lists);
    Offset count = 0;
    scratch.rows.count = 0;
    for_each_region(window, tiles, [&](const Region& region) {
      const Offset length = region.inputs(call.x).size();
      list_outputs(call, region, count, static_cast<Offset>(4 * most), scratch);
      // A few windows at a time are still in the L1 cache for their transform.
      const Offset few = std::max<Offset>(16384 / row_bytes, 1);
      for (Offset begin = 0; begin < length; begin += few) {
        std::byte* const rows = a + (count + begin) * row_bytes;
        const Offset some = std::min(few, length - begin);
        windows.copy(region, begin, some, rows, row_bytes, {1, 4, 4}, {1, 1, 1});
        transforms.inputs(rows, row_bytes, some, inputs);
      }
      count += length;
    });

    const IntegerPanels::Phase& phase = panels.phases[0];
    const auto* const matrix =
        reinterpret_cast<const std::int8_t*>(phase.weights.data() + group * phase.group_bytes);
    Requantize job = call.results;
    job.sums = memory + sums_at;
    job.stride = width;
    for (Index done = 0; done < outputs.count; done += width) {
      const Range range = {outputs.first + done, std::min<Index>(width, outputs.count - done)};
      transforms.weights(weights, matrix + (range.first - group * panels.outputs) * 9 * inputs,
                         inputs * width);
      for (Offset point = 0; point < kPoints; ++point) {
        kernels.multiply_words({a + 2 * point * inputs, row_bytes, count,
                                reinterpret_cast<const std::byte*>(weights + point * point_weights),
                                inputs / 2, static_cast<Offset>(range.count),
                                products + point * width, kPoints * width});
      }
      transforms.outputs(sums, scratch.places.data(), products, count);
      write_results(engine, call, job, scratch.rows, range);
    }
  };
  const auto compute = [&](const Tile& pixels, Range outputs, std::byte* memory) {
    Tile whole = pixels;
    for (const std::size_t i : {2U, 3U}) {
      whole.first[i] /= 2;
      whole.count[i] = ceil_div(whole.count[i], 2);
    }
    const Tiling blocks = Tiling::of_about(most, whole.count);
    for (Index i = 0; i < blocks.count(); ++i) {
      Tile block = blocks[i];
      for (std::size_t axis = 0; axis < 4; ++axis) block.first[axis] += whole.first[axis];
      compute_tiles(block, outputs, memory);
    }
  };
  run_integer_tasks(engine, panels, call, 4 * most, {1, 1, 2, 2}, inputs_at + most * row_bytes,
                    compute);
}

}  // namespace convkit::detail

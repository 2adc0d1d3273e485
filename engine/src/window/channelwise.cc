#include "window/channelwise.h"

#include <algorithm>
#include <utility>

#include "core/copy.h"

namespace convkit::detail {
namespace {

/// Threads divide the channels at multiples of a cache line, which is also a whole number of
/// vectors.
constexpr Index kChannelUnit = 16;

/// Pools an image with few channels by vectorising along the width: a row of adjacent pixels is
/// treated as one pixel with many channels. With a stride, it pools at every pixel and copies out
/// the wanted ones. Returns false, having done nothing, if the ordinary path is faster.
bool depthwise_flat(const Engine& engine, DType dtype, Depthwise depthwise, KernelOffsets grids,
                    Range channels, Lists& lists) {
  const Offset pixels = grids.in_rows.count[3];
  const Offset in_step = grids.in_rows.step[3];
  const Offset out_step = grids.out_rows.step[3];
  if (depthwise.w != nullptr || channels.count >= kChannelUnit || pixels < 8) return false;
  const bool dense = in_step == channels.count && out_step == channels.count;
  if (!dense && (channels.count > 3 || in_step < 1 || in_step > 3 * channels.count)) return false;
  const OffsetGrid in_rows = grids.in_rows.without(3);
  const OffsetGrid out_rows = grids.out_rows.without(3);
  if (dense) {
    run_depthwise(engine, dtype, depthwise, {in_rows, out_rows, grids.in_taps, grids.weight_taps},
                  {0, pixels * channels.count}, lists);
    return true;
  }
  constexpr Offset kPixelsAtOnce = 256;
  alignas(kCacheLine) std::array<double, std::size_t{9} * kPixelsAtOnce> line;
  const View y = {std::exchange(depthwise.y, reinterpret_cast<std::byte*>(line.data())), dtype};
  for (Offset row = 0; row < in_rows.size(); ++row) {
    Offset in = 0;
    Offset out = 0;
    in_rows.list(row, 1, &in);
    out_rows.list(row, 1, &out);
    for (Offset first = 0; first < pixels; first += kPixelsAtOnce) {
      const Shape shape = {std::min(pixels - first, kPixelsAtOnce), channels.count};
      run_depthwise(engine, dtype, depthwise,
                    {{in + first * in_step}, {}, grids.in_taps, grids.weight_taps},
                    {0, (shape[0] - 1) * in_step + channels.count}, lists);
      copy_here(engine, {y.at(out + first * out_step), dtype, shape, {out_step, 1}},
                {depthwise.y, dtype, shape, {in_step, 1}});
    }
  }
  return true;
}

/// Vectorises a weighted kernel along the width, by treating `repeats` adjacent pixels as one.
/// Returns false, having done nothing, if the pixels are not adjacent in both images.
bool depthwise_repeated(const Engine& engine, DType dtype, const Depthwise& depthwise,
                        KernelOffsets grids, Range channels, Offset repeats, Lists& lists) {
  const Offset pixels = grids.in_rows.count[3];
  const Offset step = grids.in_rows.step[3];
  if (repeats == 1 || step != channels.count || grids.out_rows.step[3] != step) return false;
  for (Offset done = 0; done < pixels;) {
    const Offset together = std::min(repeats, pixels - done);
    const Offset rows = (pixels - done) / together;
    KernelOffsets part = grids;
    for (OffsetGrid* side : {&part.in_rows, &part.out_rows}) {
      side->first += done * step;
      side->count[3] = rows;
      side->step[3] = together * step;
    }
    run_depthwise(engine, dtype, depthwise, part, {0, Index{together} * step}, lists);
    done += rows * together;
  }
  return true;
}

/// A transposed window of stride 1 is an ordinary one whose taps are reversed.
Index padding_before_row(const Window& window) {
  const Axis& width = window.axes[2];
  return window.transposed ? width.span() - 1 - width.before : width.before;
}

}  // namespace

DepthwiseRowKernels::Kernel row_kernel_for(const Engine& engine, const Window& window,
                                           Index channels, bool reads_bytes) {
  const auto& kernels = engine.kernels<DepthwiseRowKernels>();
  const Axis& width = window.axes[2];
  const Index ways = width.dilation;
  if (channels < kernels.lanes || width.kernel > DepthwiseRowKernels::kMostTaps ||
      width.stride > (window.transposed || ways > 1 ? 1 : 2) ||
      padding_before_row(window) > width.span() - 1 || width.out < 3 * ways ||
      width.out > 2 * width.in || window.taps() > kListLength) {
    return nullptr;
  }
  return (reads_bytes ? kernels.bytes : kernels.floats).of[width.stride - 1][width.kernel];
}

void Channelwise::convolve_rows(DepthwiseRowKernels::Kernel kernel, const Window& window,
                                const Image& x, const ByteCode* code, const Image& y,
                                const Tile& tile, Range channels, Lists& lists) const {
  const Axis& width = window.axes[2];
  const Index before = padding_before_row(window);
  const Index ways = width.dilation;
  const auto floats = [](const std::byte* data) { return reinterpret_cast<const float*>(data); };
  const auto narrow = [](Index value) { return static_cast<Offset>(value); };
  const Index w_step = weight_strides[2];
  DepthwiseRows job = {.x = x.data + channels.first * (code != nullptr ? 1 : 4),
                       .code = code != nullptr ? *code : ByteCode{},
                       .w = floats(depthwise.w) + channels.first +
                            (window.transposed ? (width.kernel - 1) * w_step : 0),
                       .bias = floats(depthwise.bias) + channels.first,
                       .y = reinterpret_cast<float*>(y.data) + channels.first,
                       .channels = narrow(channels.count),
                       .x_rows = lists.in_rows.data(),
                       .y_rows = lists.out_rows.data(),
                       .x_lines = lists.in_taps.data(),
                       .w_lines = lists.weight_taps.data(),
                       .x_step = narrow(ways * x.strides[3]),
                       .y_step = narrow(ways * y.strides[3]),
                       .w_step = narrow(window.transposed ? -w_step : w_step),
                       .low = static_cast<float>(depthwise.low),
                       .high = static_cast<float>(depthwise.high)};
  Window others = window;
  others.axes[2] = {};
  Tile column = tile;
  column.first[3] = 0;
  column.count[3] = 1;
  for_each_region(others, column, [&](const Region& region) {
    job.lines = narrow(region.taps());
    region.input_taps(x).list(0, job.lines, lists.in_taps.data());
    region.kernel_taps(weight_strides).list(0, job.lines, lists.weight_taps.data());
    // A dilated row is `ways` interleaved rows.
    for (Index way = 0; way < std::min(ways, tile.count[3]); ++way) {
      const Index out = tile.first[3] + way;
      const Index start = out * width.stride - before;
      const Index first = ways == 1 ? start : floor_div(start, ways);
      const Index origin = start - first * ways;
      job.first = narrow(first);
      job.columns = narrow(ways == 1 ? width.in : ceil_div(width.in - origin, ways));
      job.pixels = narrow(ways == 1 ? tile.count[3] : ceil_div(tile.count[3] - way, ways));
      OffsetGrid inputs = region.inputs(x);
      OffsetGrid outputs = region.outputs(y);
      inputs.first += narrow(origin * x.strides[3]);
      outputs.first += narrow(out * y.strides[3]);
      for (Offset row = 0; row < inputs.size(); row += job.rows) {
        job.rows = std::min(inputs.size() - row, kListLength);
        inputs.list(row, job.rows, lists.in_rows.data());
        outputs.list(row, job.rows, lists.out_rows.data());
        kernel(job);
      }
    }
  });
}

void run_depthwise(const Engine& engine, DType dtype, Depthwise depthwise, KernelOffsets grids,
                   Range channels, Lists& lists) {
  const Index size = element_size(dtype);
  coalesce(grids.in_rows, grids.out_rows);
  coalesce(grids.in_taps, grids.weight_taps);
  const Offset rows = grids.in_rows.size();
  const Offset taps = grids.in_taps.size();
  depthwise.x_rows = lists.in_rows.data();
  depthwise.y_rows = lists.out_rows.data();
  depthwise.x_taps = lists.in_taps.data();
  depthwise.w_taps = lists.weight_taps.data();
  // Neighbouring rows read the same cache lines, so the channels are taken in blocks that are small
  // enough for those lines to stay in the L1 cache.
  const Index blocks = depthwise.w == nullptr || rows < 8
                           ? 1
                           : std::clamp<Index>(channels.count * taps * size / 8192, 1,
                                               std::max<Index>(channels.count / 32, 1));
  for (Offset row = 0; row < rows; row += kListLength) {
    depthwise.rows = std::min(rows - row, kListLength);
    grids.in_rows.list(row, depthwise.rows, lists.in_rows.data());
    grids.out_rows.list(row, depthwise.rows, lists.out_rows.data());
    for (Offset tap = 0; tap == 0 || tap < taps; tap += kListLength) {
      depthwise.taps = std::min(taps - tap, kListLength);
      grids.in_taps.list(tap, depthwise.taps, lists.in_taps.data());
      if (depthwise.w != nullptr)
        grids.weight_taps.list(tap, depthwise.taps, lists.weight_taps.data());
      for (Index block = 0; block < blocks; ++block) {
        const Range range = piece_of(channels.count, kChannelUnit, blocks, block);
        const Index skip = (channels.first + range.first) * size;
        Depthwise part = depthwise;
        part.channels = static_cast<Offset>(range.count);
        part.x += skip;
        part.y += skip;
        if (part.w != nullptr) part.w += skip;
        part.bias = depthwise.bias == nullptr || tap > 0 ? nullptr : depthwise.bias + skip;
        part.accumulate = depthwise.accumulate || tap > 0;
        part.finalize = depthwise.finalize && tap + depthwise.taps == taps;
        engine.kernels<DepthwiseTable>().of[dtype == DType::float64 ? 1 : 0](part);
      }
    }
  }
}

double Channelwise::scale_for(const Region& region) const {
  if (divisor == Divisor::none || region.taps() == 0) return 1;
  double count = 1;
  for (const Run& run : region.runs)
    count *= static_cast<double>(divisor == Divisor::taps ? run.taps : run.padded_taps);
  return 1 / count;
}

void Channelwise::run_tile(const Engine& engine, const Window& window, DType dtype, const Image& x,
                           const Image& y, const Tile& tile, Range channels, Lists& lists) const {
  if (depthwise.rule == TapOp::products && dtype == DType::float32 && column_strides[2] == 0) {
    if (const auto kernel = row_kernel_for(engine, window, channels.count, false))
      return convolve_rows(kernel, window, x, nullptr, y, tile, channels, lists);
  }
  Depthwise job = depthwise;
  job.x = x.data;
  job.y = y.data;
  for_each_region(window, tile, [&](const Region& region) {
    KernelOffsets grids = {region.inputs(x), region.outputs(y), region.input_taps(x),
                           region.kernel_taps(weight_strides)};
    if (column_strides != std::array<Index, kAxes>{}) {
      const OffsetGrid columns = region.kernel_taps(column_strides);
      grids.in_taps.first = columns.first;
      for (std::size_t i = 0; i < kAxes; ++i) grids.in_taps.step[i] += columns.step[i];
    }
    job.scale = scale_for(region);
    if (!depthwise_flat(engine, dtype, job, grids, channels, lists) &&
        !depthwise_repeated(engine, dtype, job, grids, channels, static_cast<Offset>(repeats),
                            lists))
      run_depthwise(engine, dtype, job, grids, channels, lists);
  });
}

void Channelwise::run(Engine& engine, const Window& window, const View& x, const View& y,
                      Epilogue epilogue) const {
  const Extent size = extent_of(y);
  const Index channels = y.shape[4];
  const double taps = std::max(mean_taps(window), 1.0);
  const int threads = engine.threads_for(static_cast<double>(y.size()) * (taps + 2) / 10);
  // The length of a tile's rows chooses the vector width. The tiles therefore must not depend on
  // the thread count, or the results would too.
  const Tiling tiles =
      Tiling::of_about(std::clamp<Index>(32768 / channels, 256, 8192), size, phase_unit(window));
  const Index parts = threads == 1
                          ? 1
                          : std::clamp<Index>(ceil_div(Index{4} * threads, tiles.count()), 1,
                                              std::max<Index>(channels / (2 * kChannelUnit), 1));
  engine.parallel(tiles.count() * parts, threads, kListsBytes, [&](Index task, std::byte* scratch) {
    const Tile tile = tiles[task / parts];
    const Range range = piece_of(channels, kChannelUnit, parts, task % parts);
    run_tile(engine, window, y.dtype, x, y, tile, range, lists_in(scratch));
    if (epilogue)
      apply_epilogue_to_tile(epilogue, crop(y, tile).sliced(4, range.first, range.count), tile,
                             size, range);
  });
}

}  // namespace convkit::detail

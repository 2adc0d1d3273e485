#include "window/integer_call.h"

#include <algorithm>

#include "core/copy.h"
#include "window/staging.h"

namespace convkit::detail {
namespace {

/// A tile's levels and sums should take about this many floats, and so fit the L1 cache.
constexpr Index kTileFloats = 8192;
constexpr Index kChannelsAtOnce = 32;

bool has_adjacent_channels(const View& image) {
  return image.data == nullptr || image.shape[4] == 1 || image.strides[4] == 1;
}

Extent inputs_of(const Window& window, Extent tile) {
  for (std::size_t i = 1; i < 4; ++i)
    tile[i] = inputs_for(window.axes[i - 1], window.transposed, tile[i]);
  return tile;
}

/// Tiles grow beyond the cache where their halos would be most of what is widened.
Tiling tiles_for(const Window& window, const Extent& size, Index inputs, Index outputs) {
  const Index spread = ceil_div(window.in_pixels(), window.out_pixels());
  Extent unit = phase_unit(window);
  if (window.axes[1].kernel > 1) unit[2] *= 8;
  for (Index pixels = std::max<Index>(kTileFloats / (spread * inputs + outputs), 112);;
       pixels *= 2) {
    const Tiling tiles = Tiling::of_about(pixels, size, unit);
    const Index widened = product(inputs_of(window, tiles.tile()));
    if (tiles.count() == 1 || widened <= 3 * spread * product(tiles.tile())) return tiles;
  }
}

void widen(const Engine& engine, const View& to, const View& from, ByteCode code) {
  const auto narrow = [](Index value) { return static_cast<Offset>(value); };
  RowBlock rows = {narrow(from.shape[3]), narrow(from.shape[4]), narrow(from.strides[3]),
                   narrow(from.shape[4])};
  if (rows.from_stride == rows.columns) rows = {1, rows.rows * rows.columns, 0, 0};
  const Extent lines = {from.shape[0], from.shape[1], from.shape[2], 1};
  auto* next = reinterpret_cast<float*>(to.data);
  Extent at = {};
  do {
    const std::byte* line =
        from.data + at[0] * from.strides[0] + at[1] * from.strides[1] + at[2] * from.strides[2];
    engine.kernels<QuantizeKernels>().dequantize(next, reinterpret_cast<const std::uint8_t*>(line),
                                                 rows, code, 1);
    next += to.strides[2];
  } while (advance(at, lines));
}

}  // namespace

ByteCode code_of(DType dtype, int zero_point) {
  return dtype == DType::int8 ? ByteCode{0x80, zero_point + 128} : ByteCode{0, zero_point};
}

void with_adjacent_channels(Engine& engine, IntegerCall call,
                            FunctionRef<void(const IntegerCall&)> run) {
  if (call.y.size() == 0) return;
  for (View* image : {&call.x, &call.other, &call.y}) {
    if (has_adjacent_channels(*image)) continue;
    const View given = *image;
    const Temporary memory(engine, given.size() * element_size(given.dtype));
    *image = View::dense(memory.data(), given.dtype, given.shape);
    if (image != &call.y) copy(engine, *image, given);
    with_adjacent_channels(engine, call, run);
    if (image == &call.y) copy(engine, given, *image);
    return;
  }
  run(call);
}

void ResultRows::add(const IntegerCall& call, const Region& region, Offset begin, Offset length) {
  region.outputs(call.y).list(begin, length, y.data() + count);
  if (call.other.data != nullptr)
    region.outputs(call.other).list(begin, length, other.data() + count);
  count += length;
}

void write_results(const Engine& engine, const IntegerCall& call, Requantize job,
                   const ResultRows& rows, Range channels) {
  const auto skip = [&](auto& list) {
    if (list != nullptr) list += channels.first;
  };
  job.other = reinterpret_cast<const std::uint8_t*>(call.other.data);
  skip(job.offsets);
  skip(job.column_sums);
  skip(job.scales);
  skip(job.biases);
  skip(job.other);
  job.rows = rows.count;
  job.columns = static_cast<Offset>(channels.count);
  job.y = call.y.at(channels.first);
  job.y_rows = rows.y.data();
  job.other_rows = rows.other.data();
  engine.kernels<QuantizeKernels>().requantize(job);
}

void run_on_levels(Engine& engine, const IntegerCall& call, Reads reads, double cycles,
                   Index scratch_bytes, FloatTile compute) {
  const Extent size = extent_of(call.y);
  const Index channels = call.y.shape[4];
  const bool is_channelwise = reads != Reads::all_levels;
  const bool widens = reads != Reads::own_bytes;
  const Index unit = widens ? kChannelsAtOnce : 2 * kChannelsAtOnce;
  const Index parts = is_channelwise ? std::max<Index>(channels / unit, 1) : 1;
  const Index outputs = parts > 1 ? 2 * unit : channels;
  const Index inputs = !widens ? 0 : is_channelwise ? outputs : call.x.shape[4];
  const Tiling tiles =
      widens ? tiles_for(call.window, size, ceil_div(call.x.shape[4], parts),
                         ceil_div(channels, parts))
             : Tiling::of_about(kTileFloats / ceil_div(channels, parts), size, {1, 1, 1, 8});
  const Index rows_at = round_up(scratch_bytes, kCacheLine);
  const Index levels_at = rows_at + round_up(sizeof(ResultRows), kCacheLine);
  const Index level_bytes = checked_mul(product(inputs_of(call.window, tiles.tile())), 4 * inputs);
  const Index sums_at = levels_at + round_up(level_bytes, kCacheLine);
  const Index bytes = sums_at + checked_mul(product(tiles.tile()), 4 * outputs) + kCacheLine;

  const auto levels_for = [&](const Tile& tile, Range range, std::byte* memory) {
    const Tile in = slab_for(call.window, tile).in;
    const View bytes_in =
        is_channelwise ? crop(call.x, in).sliced(4, range.first, range.count) : crop(call.x, in);
    const View levels = View::dense(memory, DType::float32, bytes_in.shape);
    widen(engine, levels, bytes_in, call.code);
    Image x(levels, in);
    x.origin -= range.first;
    return x;
  };
  const Window identity = identity_window(size);
  const auto run_task = [&](Index task, std::byte* scratch) {
    const Tile tile = tiles[task / parts];
    const Range range = piece_of(channels, unit, parts, task % parts);
    const View results = crop(call.y, tile).sliced(4, range.first, range.count);
    const View sums = View::dense(scratch + sums_at, DType::float32, results.shape);
    Image y(sums, tile);
    y.origin -= range.first;
    compute(widens ? levels_for(tile, range, scratch + levels_at) : call.x, y, tile, range,
            scratch);

    auto& rows = *reinterpret_cast<ResultRows*>(scratch + rows_at);
    Requantize job = call.results;
    job.are_floats = true;
    job.stride = static_cast<Offset>(range.count);
    for_each_region(identity, tile, [&](const Region& whole) {
      const auto pixels = static_cast<Offset>(product(tile.count));
      for (Offset begin = 0; begin < pixels; begin += kListLength) {
        rows.count = 0;
        rows.add(call, whole, begin, std::min(pixels - begin, kListLength));
        job.sums = sums.at(begin * range.count);
        write_results(engine, call, job, rows, range);
      }
    });
    if (call.epilogue) apply_epilogue_to_tile(call.epilogue, results, tile, size, range);
  };
  engine.parallel(tiles.count() * parts, engine.threads_for(cycles), bytes, run_task);
}

void pool_integers(Engine& engine, const Pooling& pooling, const IntegerCall& call) {
  const Channelwise job = channelwise_for(pooling);
  const double cycles = static_cast<double>(call.y.size()) * (mean_taps(call.window) + 6) / 10;
  run_on_levels(
      engine, call, Reads::own_levels, cycles, kListsBytes,
      [&](const Image& x, const Image& y, const Tile& tile, Range channels, std::byte* scratch) {
        job.run_tile(engine, call.window, DType::float32, x, y, tile, channels, lists_in(scratch));
      });
}

void pool_largest_bytes(Engine& engine, const IntegerCall& call) {
  const Index channels = call.y.shape[4];
  const Tiling tiles =
      Tiling::of_about(std::clamp<Index>(32768 / channels, 64, kListLength), extent_of(call.y));
  const double cycles = static_cast<double>(call.y.size() * call.window.taps()) / 32;
  const auto run_task = [&](Index task, std::byte* scratch) {
    Lists& lists = lists_in(scratch);
    for_each_region(call.window, tiles[task], [&](const Region& region) {
      const OffsetGrid pixels = region.inputs(call.x);
      const OffsetGrid taps = region.input_taps(call.x);
      pixels.list(0, pixels.size(), lists.in_rows.data());
      region.outputs(call.y).list(0, pixels.size(), lists.out_rows.data());
      taps.list(0, taps.size(), lists.in_taps.data());
      engine.kernels<QuantizeKernels>().largest(
          {reinterpret_cast<const std::uint8_t*>(call.x.data),
           reinterpret_cast<std::uint8_t*>(call.y.data), static_cast<Offset>(channels),
           pixels.size(), lists.in_rows.data(), lists.out_rows.data(), taps.size(),
           lists.in_taps.data(), call.code.flip});
    });
  };
  engine.parallel(tiles.count(), engine.threads_for(cycles), kListsBytes, run_task);
}

}  // namespace convkit::detail

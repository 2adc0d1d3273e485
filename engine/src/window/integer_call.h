// What convolutions and pools of 8-bit images share: the call, and the step from sums to results.
#pragma once

#include "kernels/quantize.h"
#include "window/channelwise.h"
#include "window/pooling.h"

namespace convkit::detail {

ByteCode code_of(DType dtype, int zero_point);

struct IntegerCall {
  Window window;
  /// Images, [N, D, H, W, C], with adjacent channels. `x` is int8 or uint8.
  View x;
  ByteCode code;
  View y;
  /// The image that `results.other` stands for. Its `data` is null if there is none.
  View other = {};
  /// All but the sums and the addresses. Its lists have an entry for each output channel.
  Requantize results = {};
  /// Whether `results.first` rounds to int8, and not to uint8.
  bool rounds_to_signed = false;
  /// For float results.
  Epilogue epilogue = {};
};

/// Calls `run` with `call`, through temporary copies of the images whose channels are not adjacent.
/// It does nothing if the result is empty.
void with_adjacent_channels(Engine& engine, IntegerCall call,
                            FunctionRef<void(const IntegerCall&)> run);

/// The places of some pixels in `y` and in `other`.
struct ResultRows {
  /// Appends `length` pixels of `region`, from its pixel `begin` on.
  void add(const IntegerCall& call, const Region& region, Offset begin, Offset length);

  Offset count;
  std::array<Offset, kListLength> y;
  std::array<Offset, kListLength> other;
};

/// Writes the results of `channels` for `rows`. `job` is `call.results` with its sums set.
void write_results(const Engine& engine, const IntegerCall& call, Requantize job,
                   const ResultRows& rows, Range channels);

/// What a float kernel reads for an output channel: the float32 levels of all the input's channels,
/// those of its own, or the bytes of its own.
enum class Reads : std::uint8_t { all_levels, own_levels, own_bytes };

/// Computes `channels` of `tile` in float32.
using FloatTile = FunctionRef<void(const Image& x, const Image& y, const Tile& tile, Range channels,
                                   std::byte* scratch)>;

/// Runs a float kernel on the levels. Unless it reads bytes, they are widened tile by tile. Its
/// sums are exact as long as they stay below 2^24.
void run_on_levels(Engine& engine, const IntegerCall& call, Reads reads, double cycles,
                   Index scratch_bytes, FloatTile compute);

void pool_integers(Engine& engine, const Pooling& pooling, const IntegerCall& call);
/// A maximum pool that keeps the bytes. Each window has from 1 to `kListLength` taps on the input.
void pool_largest_bytes(Engine& engine, const IntegerCall& call);

}  // namespace convkit::detail

#include "conv/fourier.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "conv/fourier_guard.h"
#include "conv/panels.h"
#include "core/copy.h"
#include "core/engine.h"
#include "core/fft.h"
#include "window/tiling.h"

namespace convkit::detail {
namespace {

/// A tile has at most 2^24 elements.
constexpr int kMostTileBits = 24;
/// Tiles that are larger than the kernel needs must fit this much scratch memory.
constexpr double kMostScratchBytes = 12e6;

std::uint8_t bits_for(Index length) {
  return static_cast<std::uint8_t>(std::bit_width(static_cast<std::uint64_t>(length - 1)));
}

Index outputs_in(Index length, const Axis& axis) {
  return (length - axis.span()) / axis.stride + 1;
}

double transform_cycles(int bits, Index lanes) {
  const auto elements = static_cast<double>(Index{1} << bits);
  // The passes over a tile that outgrows the L2 cache are slower.
  return elements * ((bits > 14 ? 5.0 : 4.0) * bits / static_cast<double>(lanes) + 4) + 1500;
}

class Fourier final : public Transform {
 public:
  Fourier(Engine& engine, const Filter& filter, const Window& window, TransformSizes bits,
          DType type)
      : pair_{type,
              {1, Index{1} << bits[0], Index{1} << bits[1], Index{1} << bits[2]},
              spread((Index{1} << (bits[0] + bits[1] + bits[2])) + 16) * element_size(type)},
        inputs_(filter.inputs()),
        outputs_(filter.outputs()),
        cycles_(transform_cycles(bits[0] + bits[1] + bits[2], 8)),
        bias_type_(compute_type(filter.weight.dtype)),
        bias_(pack_bias(engine, filter)),
        clamp_(filter.clamp),
        gain_(magnitudes_of(engine, filter.weight).largest *
              std::sqrt(static_cast<double>(window.taps() * inputs_))) {
    for (std::size_t i = 0; i < kAxes; ++i) ffts_[i] = Fft(engine, type, pair_.shape[i + 1]);
    // [outputs of all groups, inputs], each a real and an imaginary part.
    const Index count = filter.groups() * outputs_ * inputs_;
    spectra_ = Buffer(checked_mul(count, pair_bytes()));
    engine.parallel(
        count, engine.threads_for(cycles_ * static_cast<double>(count)), 2 * pair_bytes(),
        [&](Index i, std::byte* scratch) {
          const Dims& strides = filter.weight.strides;
          View taps = filter.weight.permuted({-1, 0, 1, 2});
          taps.data = taps.at(i / inputs_ / outputs_ * strides[3] + i % inputs_ * strides[4] +
                              i / inputs_ % outputs_ * strides[5]);
          FftWorkspace space = cleared(engine, scratch);
          View places = pair_.tile_at(space.data.real);
          for (std::size_t axis = 1; axis < 4; ++axis) {
            const Axis& along = window.axes[axis - 1];
            places = window.transposed
                         ? places.sliced(axis, along.span() - 1, along.kernel, -along.dilation)
                         : places.sliced(axis, 0, along.kernel, along.dilation);
          }
          copy_here(engine, places, taps);
          transform(engine, space, false);
          // The weights also carry the inverse transform's division by its length.
          const View spectrum = pair_.both_at(spectra_.data() + i * pair_bytes());
          fill_here(engine, spectrum, 0);
          add_scaled_here(engine, spectrum, pair_.both_at(space.data.real),
                          1 / static_cast<double>(product(pair_.shape)));
        });
  }

  void run_guarded(Engine& engine, const Window& window, const View& x, const View& y,
                   Epilogue epilogue, Guard* guard) const override {
    Extent tile = {1};
    for (std::size_t i = 1; i < 4; ++i) tile[i] = outputs_in(pair_.shape[i], window.axes[i - 1]);
    const Tiling tiles(extent_of(y), tile);
    const Index groups = y.shape[4] / outputs_;
    const Index tasks = ceil_div(tiles.count(), 2) * groups;
    const int threads =
        engine.threads_for(cycles_ * static_cast<double>(tasks * (inputs_ + outputs_)));
    const Index scratch_bytes = checked_mul(4 + inputs_, pair_bytes());
    engine.parallel(tasks, threads, scratch_bytes, [&](Index task, std::byte* scratch) {
      const Range channels = {task % groups * outputs_, outputs_};
      const Index first = task / groups * 2;
      const std::array both = {tiles[first], tiles[std::min(first + 1, tiles.count() - 1)]};
      const Task own = {engine,
                        window,
                        x.sliced(4, task % groups * inputs_, inputs_),
                        y.sliced(4, channels.first, outputs_),
                        channels.first,
                        std::span(both).first(first + 1 < tiles.count() ? 2 : 1),
                        guard,
                        scratch};
      run_task(own);
      if (!epilogue) return;
      for (const Tile& part : own.tiles)
        apply_epilogue_to_tile(epilogue, crop(own.y, part), part, extent_of(y), channels);
    });
  }

 private:
  /// One group of channels on one or two tiles.
  struct Task {
    const Engine& engine;
    const Window& window;
    View x;
    View y;
    Index first_channel;
    std::span<const Tile> tiles;
    Guard* guard;
    /// It holds pairs of tiles: two for the transforms, the windows' peaks, one that is spare, and
    /// then the spectrum of each input channel.
    std::byte* scratch;
  };
  enum : std::uint8_t { kPeaks = 2, kSpare, kSpectra };

  [[nodiscard]] Index pair_bytes() const { return 2 * pair_.part_bytes; }
  [[nodiscard]] std::byte* pair_of(const Task& task, Index index) const {
    return task.scratch + index * pair_bytes();
  }
  [[nodiscard]] SplitComplex split(std::byte* real) const {
    return {real, real + pair_.part_bytes};
  }
  /// Lays a workspace over the first two pairs of `scratch`, with zeros as its data.
  [[nodiscard]] FftWorkspace cleared(const Engine& engine, std::byte* scratch) const {
    fill_here(engine, pair_.both_at(scratch), 0);
    return {split(scratch), split(scratch + pair_bytes()), 0};
  }

  void run_task(const Task& task) const {
    const double peak = transform_inputs(task);
    if (task.guard == nullptr || serves_all_windows(task, peak)) return store_outputs(task, peak);
    std::byte* const spare = pair_of(task, kSpare);
    WindowPeaks peaks(task.engine, pair_, task.window, task.tiles, pair_of(task, kPeaks));
    for (Index i = 0; i < inputs_; ++i) peaks.add(load(task, i).data.real);
    peaks.finish(*task.guard, spare);
    double level = peaks.largest_up_to(task.guard->largest_input(), spare);
    for (bool is_first = true; level >= 0; is_first = false) {
      if (level > 0 && level != peak) transform_inputs(task, level);
      store_outputs(task, level, &peaks, is_first);
      level = level > 0 ? peaks.largest_up_to(level / Guard::kMostRatio, spare) : -1;
    }
  }

  /// Whether no window is too quiet beside an input of `peak`, as far as a quick search can tell.
  [[nodiscard]] static bool serves_all_windows(const Task& task, double peak) {
    if (peak == 0) return true;
    const auto is_dilated = [](const Axis& axis) { return axis.span() > axis.kernel; };
    if (std::ranges::any_of(task.window.axes, is_dilated) || !reaches_input_everywhere(task.window))
      return false;
    return std::ranges::all_of(task.tiles, [&](const Tile& tile) {
      std::array<WindowRow, kAxes> windows = {};
      for (std::size_t i = 0; i < kAxes; ++i) {
        const Axis& axis = task.window.axes[i];
        windows[i] = {first_input(task.window, i, tile), 1, axis.kernel, axis.stride,
                      tile.count[i + 1]};
      }
      return task.guard->accepts(task.x.sliced(0, tile.first[0], 1), windows, peak);
    });
  }

  /// Computes the inputs' spectra, and returns their largest magnitude if the task has a guard.
  /// With `limit`, larger inputs and NaNs count as 0.
  double transform_inputs(const Task& task, std::optional<double> limit = {}) const {
    const Engine& engine = task.engine;
    Magnitudes all = {INFINITY, 0};
    for (Index i = 0; i < inputs_; ++i) {
      FftWorkspace space = load(task, i);
      std::byte* const data = space.data.real;
      if (limit) {
        pair_.map(engine, space.spare.real, ElementOp::abs, data);
        pair_.map(engine, space.spare.real, ElementOp::less_equal, space.spare.real, *limit);
        pair_.map(engine, data, ElementOp::where, space.spare.real, data, 0.0);
      } else if (task.guard != nullptr) {
        all = merged(all, magnitudes_of(engine, pair_.both_at(data)));
      }
      transform(engine, space, false);
      copy_here(engine, pair_.both_at(pair_of(task, kSpectra + i)), pair_.both_at(space.data.real));
    }
    return all.largest;
  }

  /// Computes and stores the outputs, from inputs of a magnitude up to `level`. With `peaks`, the
  /// results hold only for the windows near that level, and only the first round stores others.
  void store_outputs(const Task& task, double level, const WindowPeaks* peaks = nullptr,
                     bool is_first = true) const {
    const Engine& engine = task.engine;
    const bool is_silent = task.guard != nullptr && level == 0;
    const auto each_tile = [&](Index channel, std::byte* pair, bool stores) {
      for (Index part = 0; const Tile& tile : task.tiles) {
        const View outputs = crop(task.y, tile).sliced(4, channel, 1).permuted({0, 1, 2, 3});
        const View results = pair_.results_at(pair, part++, task.window, tile);
        copy_here(engine, stores ? outputs : results, stores ? results : outputs);
      }
    };
    for (Index channel = 0; channel < outputs_; ++channel) {
      const FftWorkspace space = compute_channel(task, task.first_channel + channel, is_silent);
      std::byte* const results = space.data.real;
      if (task.guard != nullptr && !is_silent) settle_zeros(task, space, level, peaks);
      if (clamp_ != Clamp{})
        pair_.map(engine, results, ElementOp::clamp, results, clamp_.low, clamp_.high);
      if (!is_first) {
        each_tile(channel, space.spare.real, false);
        peaks->select_up_to(level, pair_of(task, kSpare));
        pair_.map(engine, results, ElementOp::where, pair_of(task, kSpare), results,
                  space.spare.real);
      }
      each_tile(channel, results, true);
    }
  }

  /// Deals with a hand-made filter's results that are within the rounding error of 0. A counting
  /// filter is computed in float64, so those are 0. The others are left to the direct sum.
  void settle_zeros(const Task& task, const FftWorkspace& space, double level,
                    const WindowPeaks* peaks) const {
    if (task.guard->kind() == FilterKind::learnt) return;
    const Engine& engine = task.engine;
    std::byte* results = space.data.real;
    std::byte* const mask = space.spare.real;
    double largest = 0;
    for (const Index part : {0, 1}) {
      const View tile = pair_.tile_at(results + part * pair_.part_bytes);
      largest = std::max(largest, magnitudes_of(engine, tile).largest);
    }
    // A transform's error is a few roundings of its largest value. This allows for sixteen.
    const double error =
        (pair_.type == DType::float64 ? 0x1p-49 : 0x1p-20) * (largest + level * gain_);
    if (task.guard->kind() == FilterKind::counting) {
      pair_.map(engine, mask, ElementOp::abs, results);
      pair_.map(engine, mask, ElementOp::less_equal, mask, error);
      return pair_.map(engine, results, ElementOp::where, mask, 0.0, results);
    }
    if (peaks != nullptr) {
      // The windows of other rounds are not judged here.
      peaks->select_up_to(level, mask);
      peaks->select_up_to(level / Guard::kMostRatio, pair_of(task, kSpare));
      pair_.map(engine, mask, ElementOp::sub, mask, pair_of(task, kSpare));
      pair_.map(engine, mask, ElementOp::where, mask, results, INFINITY);
      results = mask;
    }
    for (Index part = 0; const Tile& tile : task.tiles) {
      doubt_outside(engine, *task.guard, tile, pair_.results_at(results, part++, task.window, tile),
                    error, INFINITY);
    }
  }

  /// Transforms along each axis in turn. A transposition between them makes that axis the slowest,
  /// so a spectrum has its axes in another order than a tile.
  void transform(const Engine& engine, FftWorkspace& space, bool inverse) const {
    const Index elements = product(pair_.shape);
    Index previous = 0;
    for (std::size_t i = 0; i < kAxes; ++i) {
      const Fft& fft = ffts_[inverse ? kAxes - 1 - i : i];
      if (fft.length() == 1) continue;
      if (previous > 0) {
        const Index rows = inverse ? elements / fft.length() : previous;
        const Index part = pair_.part_bytes / element_size(pair_.type);
        const Shape shape = {2, elements / rows, rows};
        copy_here(engine, {space.spare.real, pair_.type, shape, {part, rows, 1}},
                  {space.data.real, pair_.type, shape, {part, 1, shape[1]}});
        std::swap(space.data, space.spare);
      }
      previous = fft.length();
      space.width = static_cast<Offset>(elements / previous);
      fft.transform(space, inverse);
    }
  }

  /// Returns the position on an axis of the first input that a tile of outputs reads.
  static Index first_input(const Window& window, std::size_t axis, const Tile& outputs) {
    const Axis& along = window.axes[axis];
    const Index before = window.transposed ? along.span() - 1 - along.before : along.before;
    return outputs.first[axis + 1] * along.stride - before;
  }

  /// Copies what the task's tiles read of one input channel into a workspace.
  [[nodiscard]] FftWorkspace load(const Task& task, Index channel) const {
    const FftWorkspace space = cleared(task.engine, task.scratch);
    for (Index part = 0; const Tile& outputs : task.tiles) {
      View source =
          task.x.sliced(4, channel, 1).permuted({0, 1, 2, 3}).sliced(0, outputs.first[0], 1);
      View target = pair_.tile_at(space.data.real + part++ * pair_.part_bytes);
      for (std::size_t i = 1; i < 4; ++i) {
        const Axis& axis = task.window.axes[i - 1];
        const Index start = first_input(task.window, i - 1, outputs);
        const Index begin = std::clamp<Index>(start, 0, axis.in);
        const Index end =
            std::clamp(start + (outputs.count[i] - 1) * axis.stride + axis.span(), begin, axis.in);
        source = source.sliced(i, end > begin ? begin : 0, end - begin);
        target = target.sliced(i, end > begin ? begin - start : 0, end - begin);
      }
      copy_here(task.engine, target, source);
    }
    return space;
  }

  /// Computes one output channel of the task's tiles from their inputs' spectra. With `is_silent`,
  /// the inputs are all 0.
  [[nodiscard]] FftWorkspace compute_channel(const Task& task, Index channel,
                                             bool is_silent) const {
    const Engine& engine = task.engine;
    const Index size = element_size(pair_.type);
    const Index count = product(pair_.shape);
    FftWorkspace space = cleared(engine, task.scratch);
    // In a spectrum, the bias is the term of frequency 0.
    const Shape terms = {2, is_silent ? count : 1};
    copy_here(engine, {space.data.real, pair_.type, terms, {pair_.part_bytes / size, 1}},
              {bias_.data() + channel * element_size(bias_type_), bias_type_, terms, {0, 0}});
    if (is_silent) return space;
    for (Index i = 0; i < inputs_; ++i) {
      std::byte* const weights = spectra_.data() + (channel * inputs_ + i) * pair_bytes();
      ffts_[0].kernels().add_product({space.data, split(pair_of(task, kSpectra + i)),
                                      split(weights), static_cast<Offset>(count)});
    }
    transform(engine, space, true);
    return space;
  }

  TilePair pair_;
  Index inputs_;
  Index outputs_;
  /// Those of one transform.
  double cycles_;
  DType bias_type_;
  Buffer bias_;
  Clamp clamp_;
  /// A bound on the Euclidean norm of an output channel's weights.
  double gain_;
  std::array<Fft, kAxes> ffts_;
  Buffer spectra_;
};

}  // namespace

const char* fft_declines(const Window& window) {
  int bits = 0;
  for (const Axis& axis : window.axes) {
    if (window.transposed && axis.stride > 1) return "it is transposed, with a stride above 1";
    // The taps could then miss the input, and rounding errors would stand in for exact zeros.
    if (axis.kernel > 1 && axis.dilation > axis.in) return "a dilation is longer than the input";
    bits += bits_for(axis.span());
  }
  return bits > kMostTileBits ? "the window spans over 16 million elements" : nullptr;
}

TransformChoice best_fft(const Engine& engine, const Filter& filter, const Window& window,
                         Index batch, double most_bytes, DType type) {
  const Index lanes = engine.kernels<FftTable>().of[type == DType::float64 ? 1 : 0].lanes;
  const auto groups = static_cast<double>(filter.groups());
  const auto inputs = static_cast<double>(filter.inputs());
  const auto outputs = static_cast<double>(filter.outputs());
  TransformChoice best = {{}, std::numeric_limits<double>::infinity(), 0};
  // Each side is tried at the shortest length that holds the window, and at up to 32 times that.
  Extent doublings = {};
  do {
    TransformSizes sizes = {};
    int bits = 0;
    Index tiles = batch;
    for (std::size_t i = 0; i < kAxes; ++i) {
      const Axis& axis = window.axes[i];
      sizes[i] = static_cast<std::uint8_t>(bits_for(axis.span()) + doublings[i + 1]);
      bits += sizes[i];
      tiles *= ceil_div(axis.out, outputs_in(Index{1} << sizes[i], axis));
    }
    const auto elements = static_cast<double>(Index{1} << bits);
    const double tile_bytes = 2 * (elements + 32) * static_cast<double>(element_size(type));
    const double bytes = groups * inputs * outputs * tile_bytes;
    const bool is_shortest = doublings == Extent{};
    if (is_shortest) best = {sizes, best.cycles, bytes};
    if (bytes > most_bytes || (!is_shortest && (2 + inputs) * tile_bytes > kMostScratchBytes))
      continue;
    const auto pairs = static_cast<double>(ceil_div(tiles, 2));
    const double transforms = pairs * (inputs + outputs) + inputs * outputs;
    const double cycles = groups * (transforms * transform_cycles(bits, lanes) +
                                    pairs * inputs * outputs * (elements + 30));
    if (cycles < best.cycles) best = {sizes, cycles, bytes};
  } while (
      advance(doublings, {1, window.axes[0].out > 1 ? 6 : 1, window.axes[1].out > 1 ? 6 : 1, 6}));
  return best;
}

std::unique_ptr<Convolver> pack_fft(Engine& engine, const Filter& filter, const Window& window,
                                    TransformSizes sizes, DType type) {
  return std::make_unique<Fourier>(engine, filter, window, sizes, type);
}

}  // namespace convkit::detail

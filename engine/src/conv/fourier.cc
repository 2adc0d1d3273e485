#include "conv/fourier.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "conv/panels.h"
#include "core/copy.h"
#include "core/engine.h"
#include "core/fft.h"
#include "kernels/map.h"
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

class Fourier final : public Convolver {
 public:
  Fourier(Engine& engine, const Filter& filter, const Window& window, TransformSizes bits)
      : type_(compute_type(filter.weight.dtype)),
        shape_{1, Index{1} << bits[0], Index{1} << bits[1], Index{1} << bits[2]},
        part_bytes_(spread(product(shape_) + 16) * element_size(type_)),
        inputs_(filter.inputs()),
        outputs_(filter.outputs()),
        cycles_(transform_cycles(bits[0] + bits[1] + bits[2], 8)),
        bias_(pack_bias(engine, filter)),
        clamp_(filter.clamp) {
    for (std::size_t i = 0; i < kAxes; ++i) ffts_[i] = Fft(engine, type_, shape_[i + 1]);
    // [outputs of all groups, inputs], each a real and an imaginary part.
    const Index count = filter.groups() * outputs_ * inputs_;
    spectra_ = Buffer(checked_mul(2 * count, part_bytes_));
    engine.parallel(
        count, engine.threads_for(cycles_ * static_cast<double>(count)), 4 * part_bytes_,
        [&](Index i, std::byte* scratch) {
          const Dims& strides = filter.weight.strides;
          View taps = filter.weight.permuted({-1, 0, 1, 2});
          taps.data = taps.at(i / inputs_ / outputs_ * strides[3] + i % inputs_ * strides[4] +
                              i / inputs_ % outputs_ * strides[5]);
          FftWorkspace space = cleared(engine, scratch);
          View places = tile_at(space.data.real);
          for (std::size_t axis = 1; axis < 4; ++axis) {
            const Axis& along = window.axes[axis - 1];
            places = window.transposed
                         ? places.sliced(axis, along.span() - 1, along.kernel, -along.dilation)
                         : places.sliced(axis, 0, along.kernel, along.dilation);
          }
          copy_here(engine, places, taps);
          transform(engine, space, false);
          // The weights also carry the inverse transform's division by its length.
          const View spectrum = both_parts(spectra_.data() + 2 * i * part_bytes_);
          fill_here(engine, spectrum, 0);
          add_scaled_here(engine, spectrum, both_parts(space.data.real),
                          1 / static_cast<double>(product(shape_)));
        });
  }

  void run(Engine& engine, const Window& window, const View& x, const View& y,
           Epilogue epilogue) const override {
    Extent tile = {1};
    for (std::size_t i = 1; i < 4; ++i) tile[i] = outputs_in(shape_[i], window.axes[i - 1]);
    const Tiling tiles(extent_of(y), tile);
    const Index groups = y.shape[4] / outputs_;
    const Index tasks = ceil_div(tiles.count(), 2) * groups;
    const int threads =
        engine.threads_for(cycles_ * static_cast<double>(tasks * (inputs_ + outputs_)));
    const Index scratch_bytes = checked_mul(4 + 2 * inputs_, part_bytes_);
    engine.parallel(tasks, threads, scratch_bytes, [&](Index task, std::byte* scratch) {
      const Index group = task % groups;
      const Index first = task / groups * 2;
      const Index parts = std::min<Index>(2, tiles.count() - first);
      std::byte* const spectra = scratch + 4 * part_bytes_;
      for (Index i = 0; i < inputs_; ++i) {
        FftWorkspace space = cleared(engine, scratch);
        for (Index part = 0; part < parts; ++part) {
          load(engine, window, x.sliced(4, group * inputs_ + i, 1), tiles[first + part],
               space.data.real + part * part_bytes_);
        }
        transform(engine, space, false);
        copy_here(engine, both_parts(spectra + 2 * i * part_bytes_), both_parts(space.data.real));
      }
      for (Index channel = group * outputs_; channel < (group + 1) * outputs_; ++channel) {
        std::byte* const results = compute_channel(engine, channel, spectra, scratch);
        for (Index part = 0; part < parts; ++part) {
          const Tile own = tiles[first + part];
          View sums = tile_at(results + part * part_bytes_);
          for (std::size_t i = 1; i < 4; ++i)
            sums = sums.sliced(i, 0, own.count[i], window.axes[i - 1].stride);
          copy_here(engine, crop(y, own).sliced(4, channel, 1).permuted({0, 1, 2, 3}), sums);
        }
      }
      for (Index part = 0; epilogue && part < parts; ++part) {
        const Tile own = tiles[first + part];
        apply_epilogue_to_tile(epilogue, crop(y, own).sliced(4, group * outputs_, outputs_), own,
                               extent_of(y), {group * outputs_, outputs_});
      }
    });
  }

 private:
  [[nodiscard]] View tile_at(std::byte* data) const {
    return View::dense(data, type_, {1, shape_[1], shape_[2], shape_[3]});
  }
  [[nodiscard]] View both_parts(std::byte* real) const {
    return View::dense(real, type_, {2 * part_bytes_ / element_size(type_)});
  }
  [[nodiscard]] SplitComplex split(std::byte* real) const { return {real, real + part_bytes_}; }
  /// Lays a workspace over the first four parts of `scratch`, with zeros as its data.
  [[nodiscard]] FftWorkspace cleared(const Engine& engine, std::byte* scratch) const {
    fill_here(engine, both_parts(scratch), 0);
    return {split(scratch), split(scratch + 2 * part_bytes_), 0};
  }

  /// Transforms along each axis in turn. A transposition between them makes that axis the slowest,
  /// so a spectrum has its axes in another order than a tile.
  void transform(const Engine& engine, FftWorkspace& space, bool inverse) const {
    const Index elements = product(shape_);
    Index previous = 0;
    for (std::size_t i = 0; i < kAxes; ++i) {
      const Fft& fft = ffts_[inverse ? kAxes - 1 - i : i];
      if (fft.length() == 1) continue;
      if (previous > 0) {
        const Index rows = inverse ? elements / fft.length() : previous;
        const Index part = part_bytes_ / element_size(type_);
        const Shape shape = {2, elements / rows, rows};
        copy_here(engine, {space.spare.real, type_, shape, {part, rows, 1}},
                  {space.data.real, type_, shape, {part, 1, shape[1]}});
        std::swap(space.data, space.spare);
      }
      previous = fft.length();
      space.width = static_cast<Offset>(elements / previous);
      fft.transform(space, inverse);
    }
  }

  /// Copies the part of one input channel that a tile of outputs reads.
  void load(const Engine& engine, const Window& window, const View& channel, const Tile& outputs,
            std::byte* to) const {
    View source = channel.permuted({0, 1, 2, 3}).sliced(0, outputs.first[0], 1);
    View target = tile_at(to);
    for (std::size_t i = 1; i < 4; ++i) {
      const Axis& axis = window.axes[i - 1];
      const Index before = window.transposed ? axis.span() - 1 - axis.before : axis.before;
      const Index start = outputs.first[i] * axis.stride - before;
      const Index begin = std::max<Index>(start, 0);
      const Index end =
          std::min(start + (outputs.count[i] - 1) * axis.stride + axis.span(), axis.in);
      if (end <= begin) return;
      source = source.sliced(i, begin, end - begin);
      target = target.sliced(i, begin - start, end - begin);
    }
    copy_here(engine, target, source);
  }

  /// Computes one output channel of two tiles from their inputs' spectra, and returns its address.
  std::byte* compute_channel(const Engine& engine, Index channel, std::byte* spectra,
                             std::byte* scratch) const {
    const Index size = element_size(type_);
    const auto count = static_cast<Offset>(product(shape_));
    FftWorkspace space = cleared(engine, scratch);
    // The bias is the term of frequency 0.
    copy_here(engine, {space.data.real, type_, {2}, {part_bytes_ / size}},
              {bias_.data() + channel * size, type_, {2}, {0}});
    for (Index i = 0; i < inputs_; ++i) {
      std::byte* const weights = spectra_.data() + 2 * (channel * inputs_ + i) * part_bytes_;
      ffts_[0].kernels().add_product(
          {space.data, split(spectra + 2 * i * part_bytes_), split(weights), count});
    }
    transform(engine, space, true);
    if (clamp_ != Clamp{}) {
      const std::array narrow = {static_cast<float>(clamp_.low), static_cast<float>(clamp_.high)};
      const auto bound = [&](const double& wide, const float& single) -> MapSource {
        return {size == 8 ? static_cast<const void*>(&wide) : &single, 0, true};
      };
      const auto step = static_cast<Offset>(part_bytes_ / size);
      const auto& map = engine.kernels<MapKernels>();
      (size == 8 ? map.float64 : map.float32)(ElementOp::clamp, {space.data.real,
                                                                 step,
                                                                 2,
                                                                 count,
                                                                 {{space.data.real, step, false},
                                                                  bound(clamp_.low, narrow[0]),
                                                                  bound(clamp_.high, narrow[1])}});
    }
    return space.data.real;
  }

  DType type_;
  Extent shape_;
  /// The distance from the real to the imaginary part of a tile.
  Index part_bytes_;
  Index inputs_;
  Index outputs_;
  /// Those of one transform.
  double cycles_;
  Buffer bias_;
  Clamp clamp_;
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
                         Index batch, double most_bytes) {
  const DType type = compute_type(filter.weight.dtype);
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
                                    TransformSizes sizes) {
  return std::make_unique<Fourier>(engine, filter, window, sizes);
}

}  // namespace convkit::detail

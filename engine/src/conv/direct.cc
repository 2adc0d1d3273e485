#include "conv/direct.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "conv/panels.h"
#include "conv/planar.h"
#include "core/copy.h"
#include "window/staging.h"

namespace convkit::detail {
namespace {

/// The depthwise kernel needs at least this many channels to fill the narrowest vector.
constexpr Index kMinDepthwiseChannels = 4;

bool is_depthwise(const Filter& filter) { return filter.inputs() == 1 && filter.outputs() == 1; }

/// Returns how many adjacent pixels the depthwise kernel should treat as one, so that few channels
/// still fill a microtile of two vectors. With more than 8 channels that measured no faster. The
/// repeated weights must also fit the L1 cache.
Index repeats_for(const Engine& engine, const Filter& filter, const Window& window) {
  const DType type = compute_type(filter.weight.dtype);
  const Index microtile = Index{2} * gemm_kernels(engine, type).lanes;
  const Index channels = filter.groups();
  if (channels >= microtile || channels > 8 || window.axes[2].stride > 1) return 1;
  const Index width = round_up(32, std::lcm(channels, microtile));
  return window.taps() * width * element_size(type) <= 24576 ? width / channels : 1;
}

class DepthwiseConvolver final : public Direct {
 public:
  DepthwiseConvolver(Engine& engine, const Filter& filter, const Window& window)
      : type_(compute_type(filter.weight.dtype)),
        job_{.repeats = repeats_for(engine, filter, window)},
        bias_(pack_bias(engine, filter, job_.repeats * filter.groups())),
        weights_(checked_mul(filter.weight.size(), job_.repeats * element_size(type_))) {
    const View once = filter.weight.permuted({0, 1, 2, -1, 3});
    Shape shape = once.shape;
    shape[3] = job_.repeats;
    copy(engine, View::dense(weights_.data(), type_, shape), once.broadcast(shape));
    job_.depthwise = {.rule = TapOp::products,
                      .w = weights_.data(),
                      .bias = bias_.data(),
                      .finalize = filter.clamp != Clamp{},
                      .low = filter.clamp.low,
                      .high = filter.clamp.high};
    job_.weight_strides = kernel_strides(window, job_.repeats * filter.groups());
  }

  void run(Engine& engine, const Window& window, const View& x, const View& y,
           Epilogue epilogue) const override {
    job_.run(engine, window, x, y, epilogue);
  }
  [[nodiscard]] Index scratch_bytes() const override { return kListsBytes; }
  [[nodiscard]] const Channelwise* channelwise() const override { return &job_; }
  void run_tile(const Engine& engine, const Window& window, const Image& x, const Image& y,
                const Tile& tile, Range outputs, std::byte* scratch) const override {
    job_.run_tile(engine, window, type_, x, y, tile, outputs, lists_in(scratch));
  }

 private:
  DType type_;
  Channelwise job_;
  Buffer bias_;
  Buffer weights_;
};

/// Whether to use the planar path. It pays when a group's outputs fill at most half a vector and
/// there is enough arithmetic to cover the cost of transposing the input.
bool wants_planar(const Filter& filter, const Window& window, Index lanes) {
  return 2 * filter.outputs() <= lanes && (window.taps() > 1 || filter.inputs() < 16);
}

/// Whether most of a window's taps lie on its input, by the rough test that it fits there.
bool is_mostly_inside(const Window& window) {
  return std::ranges::all_of(window.axes, [&](const Axis& axis) {
    const Index image = window.transposed ? axis.out : axis.in;
    return axis.span() <= image && std::max(axis.before, axis.after) <= image;
  });
}

class Dense final : public Direct {
 public:
  Dense(Engine& engine, const Filter& filter, const Window& window)
      : panels_(engine, filter),
        bias_(pack_bias(engine, filter)),
        clamp_(filter.clamp),
        groups_(filter.groups()),
        inputs_(filter.inputs()),
        outputs_(filter.outputs()),
        planar_(wants_planar(filter, window, gemm_kernels(engine, panels_.view.dtype).lanes)),
        pads_with_zeros_(planar_ && all_finite(engine, filter.weight)) {}

  void run(Engine& engine, const Window& window, const View& x, const View& y,
           Epilogue epilogue) const override {
    const Extent size = extent_of(y);
    const Index channels = y.shape[4];
    const double per_pixel =
        mean_taps(window) *
            static_cast<double>(inputs_ * groups_ * panels_.count() * panels_.width()) /
            static_cast<double>(2 * gemm_kernels(engine, y.dtype).lanes) +
        static_cast<double>(channels) / 4;
    const int threads = engine.threads_for(per_pixel * static_cast<double>(product(size)));
    const Tiling tiles = planar_ ? planar().tiles(window, size) : tiles_for(window, size, threads);
    // Where there are few tiles, threads also share the output channels.
    const Index unit = groups_ > 1 ? outputs_ : panels_.width();
    const Index parts = threads == 1 || planar_
                            ? 1
                            : std::clamp<Index>(ceil_div(Index{6} * threads, tiles.count()), 1,
                                                std::max<Index>(channels / round_up(16, unit), 1));
    engine.parallel(
        tiles.count() * parts, threads, scratch_bytes(), [&](Index task, std::byte* scratch) {
          const Tile tile = tiles[task / parts];
          const Range range = piece_of(channels, unit, parts, task % parts);
          run_tile(engine, window, x, y, tile, range, scratch);
          if (epilogue)
            apply_epilogue_to_tile(epilogue, crop(y, tile).sliced(4, range.first, range.count),
                                   tile, size, range);
        });
  }

  [[nodiscard]] Index scratch_bytes() const override {
    return kListsBytes + (planar_ ? Planar::kScratchBytes : 0);
  }

  void run_tile(const Engine& engine, const Window& window, const Image& x, const Image& y,
                const Tile& tile, Range outputs, std::byte* scratch) const override {
    // With zeros for the padding, a tile is one region and not one for each pixel of its border.
    if (pads_with_zeros_ && is_mostly_inside(window)) {
      bool served = true;
      const auto run_planar = [&](const Region& region) {
        served = served && planar().run(engine, window, region, x, y, scratch);
      };
      for_each_region(window, tile, run_planar, false);
      if (served) return;
    }
    const DType type = panels_.view.dtype;
    const GemmKernels& kernels = gemm_kernels(engine, type);
    const Index size = element_size(type);
    const Dims& strides = panels_.view.strides;
    const Gemm gemm = {.a = x.data,
                       .c = y.data,
                       .columns = static_cast<Offset>(std::min(outputs.count, outputs_)),
                       .b_panel = static_cast<Offset>(strides[1]),
                       .clamp = clamp_ != Clamp{},
                       .low = clamp_.low,
                       .high = clamp_.high};
    // If the weights fit the L1 cache, each call takes only a few rows. The input and the output
    // then stream through the cache once, while the weights stay in it.
    const Offset rows_at_once =
        groups_ * strides[0] * size <= 16384 ? 8 * kernels.tile_rows : kListLength;
    for_each_region(window, tile, [&](const Region& region) {
      if (planar_ && planar().run(engine, window, region, x, y, scratch)) return;
      KernelOffsets grids = {region.inputs(x), region.outputs(y), region.input_taps(x),
                             region.kernel_taps({strides[2], strides[3], strides[4]})};
      grids.in_taps.count[3] = static_cast<Offset>(inputs_);
      grids.in_taps.step[3] = 1;
      grids.weight_taps.step[3] = static_cast<Offset>(strides[5]);
      coalesce(grids.in_taps, grids.weight_taps);
      multiply_offsets(gemm, type, grids, rows_at_once, lists_in(scratch), [&](const Gemm& rows) {
        Gemm part = rows;
        for (Index first = outputs.first; first < outputs.first + outputs.count;
             first += outputs_) {
          const Index group = groups_ == 1 ? 0 : first / outputs_;
          const Index panel = groups_ == 1 && first > 0 ? first / panels_.width() : 0;
          part.a = rows.a + group * inputs_ * size;
          part.b = panels_.view.data + (group * strides[0] + panel * strides[1]) * size;
          if (strides[0] * size >= kStreamedBytes) part.ahead = part.b;
          part.c = rows.c + first * size;
          part.bias = bias_.data() + first * size;
          kernels.multiply(part);
        }
      });
    });
  }

 private:
  [[nodiscard]] Planar planar() const { return {panels_.view, bias_.data(), clamp_, outputs_}; }

  /// Chooses tiles whose input stays in the L2 cache while all the weight panels are applied.
  [[nodiscard]] Tiling tiles_for(const Window& window, const Extent& size, int threads) const {
    Extent unit = phase_unit(window);
    const Index phases =
        std::min<Index>(product({1, std::min(unit[1], size[1]), std::min(unit[2], size[2]),
                                 std::min(unit[3], size[3])}),
                        64);
    Index pixels = std::clamp<Index>(49152 / (groups_ * (inputs_ + outputs_)), 200, 2048) * phases;
    if (threads > 1)
      pixels = std::clamp<Index>(product(size) / (Index{6} * threads), 200 * phases, pixels);
    // A tile spans at least four rows, so that its border pixels can fill a microtile.
    if (window.axes[1].kernel > 1) unit[2] *= 4;
    return Tiling::of_about(pixels, size, unit);
  }

  Panels panels_;
  Buffer bias_;
  Clamp clamp_;
  Index groups_;
  Index inputs_;
  Index outputs_;
  bool planar_;
  /// Zeros in place of the padding would turn an infinite weight into NaN.
  bool pads_with_zeros_;
};

}  // namespace

bool wants_rows(const Engine& engine, const Filter& filter, const Window& window, const View& x,
                const View& y) {
  const Index channels = filter.groups();
  const auto adjacent = [&](const View& image) {
    return !is_ready(image) || image.strides[3] == channels;
  };
  const Axis& width = window.axes[2];
  return is_depthwise(filter) && channels < kMinDepthwiseChannels && adjacent(x) && adjacent(y) &&
         (width.in - width.span() + 1) * channels >= 16 && repeats_for(engine, filter, window) > 1;
}

std::unique_ptr<Direct> pack_direct(Engine& engine, const Filter& filter, const Window& window,
                                    bool rows) {
  if (rows || (is_depthwise(filter) && filter.groups() >= kMinDepthwiseChannels))
    return std::make_unique<DepthwiseConvolver>(engine, filter, window);
  return std::make_unique<Dense>(engine, filter, window);
}

double direct_cycles(const Engine& engine, const Filter& filter, const Window& window,
                     Index batch) {
  const auto lanes =
      static_cast<double>(gemm_kernels(engine, compute_type(filter.weight.dtype)).lanes);
  const auto inputs = static_cast<double>(filter.inputs());
  const auto outputs = static_cast<double>(filter.outputs());
  const double terms = mean_taps(window) * inputs;
  const double vectors = std::ceil(outputs / lanes);
  // Starting a run of adjacent terms costs about as much as one more term.
  const double run =
      filter.groups() > 1 ? inputs : inputs * static_cast<double>(window.axes[2].kernel);
  double per_pixel = (terms * (1 + 1 / run) * (vectors == 1 ? 0.7 : 0.57) + 2) * vectors;
  if (wants_planar(filter, window, static_cast<Index>(lanes)))
    per_pixel = 0.8 * terms * outputs / lanes + inputs + outputs;
  const double pixels = static_cast<double>(batch * window.out_pixels());
  return per_pixel * static_cast<double>(filter.groups()) * pixels +
         kCyclesAWeightByte * 4 * static_cast<double>(filter.weight.size());
}

bool is_tileable(const Engine& engine, const Filter& filter, const Window& window) {
  if (is_depthwise(filter) && filter.groups() >= kMinDepthwiseChannels) return true;
  return !wants_planar(filter, window,
                       gemm_kernels(engine, compute_type(filter.weight.dtype)).lanes);
}

}  // namespace convkit::detail

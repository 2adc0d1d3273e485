#include "conv/planar.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/copy.h"

namespace convkit::detail {
namespace {

/// Returns how many groups are transposed together: enough for their channels to fill a cache line.
Index groups_at_once(Index groups, Index inputs) { return std::min(groups, ceil_div(16, inputs)); }

/// The polyphase decomposition of the input that a run reads along one axis. The input is split
/// into `count` phases, in each of which consecutive outputs read consecutive elements. Tap `t`
/// starts at element `t / count * shift` of phase `t % count`.
struct Phases {
  explicit Phases(const Run& run) : count(run.taps), length(run.pixels) {
    if (run.pixels == 1 || run.taps == 1) return;
    const Index shared = std::gcd(run.in.step, run.reach);
    if (run.reach / shared > run.pixels) return;
    count = std::min(run.taps, run.in.step / shared);
    shift = run.reach / shared;
    length += (run.taps - 1) / count * shift;
  }

  Index count;
  Index length;
  Index shift = 0;
};

/// The transposed input of one region: `[phases…, channels, N, D, H, W]`.
class Planes {
 public:
  Planes(const Region& region, Index channels)
      : region_(region),
        axes_{Phases(region.runs[0]), Phases(region.runs[1]), Phases(region.runs[2])} {
    strides_[3] = 1;
    for (std::size_t i = kAxes; i-- > 0;) strides_[i] = strides_[i + 1] * axes_[i].length;
    plane_ = spread(strides_[0] * region.batch.count);
    phase_step_ = plane_ * channels;
  }

  [[nodiscard]] Index plane() const { return plane_; }
  [[nodiscard]] const Extent& strides() const { return strides_; }
  [[nodiscard]] Index size() const {
    return phase_step_ * axes_[0].count * axes_[1].count * axes_[2].count;
  }

  /// What lies outside the window's input is set to 0.
  void load(const Engine& engine, const View& to, const Window& window, const Image& x,
            Range channels) const {
    const Tiling phases({1, axes_[0].count, axes_[1].count, axes_[2].count}, {1, 1, 1, 1});
    for (Index s = 0; s < phases.count(); ++s) {
      const Extent index = phases[s].first;
      View source = {x.data, to.dtype, {channels.count, region_.batch.count}, {1, x.strides[0]}};
      View target = {
          to.at(s * phase_step_),
          to.dtype,
          {channels.count, region_.batch.count, axes_[0].length, axes_[1].length, axes_[2].length},
          {plane_, strides_[0], strides_[1], strides_[2], 1}};
      Index offset = x.origin + region_.batch.first * x.strides[0] + channels.first;
      for (std::size_t i = 0; i < kAxes; ++i) {
        const Run& run = region_.runs[i];
        const Index step = std::max<Index>(run.in.step, 1);
        const Index first = run.in.first + index[i + 1] * run.reach;
        const Index count =
            run.pixels + (run.taps - 1 - index[i + 1]) / axes_[i].count * axes_[i].shift;
        const Index begin = std::clamp<Index>(ceil_div(-first, step), 0, count);
        const Index end = std::clamp(ceil_div(window.axes[i].in - first, step), begin, count);
        if (begin > 0) fill_here(engine, target.sliced(i + 2, 0, begin), 0);
        if (end < count) fill_here(engine, target.sliced(i + 2, end, count - end), 0);
        target = target.sliced(i + 2, begin, end - begin);
        source.shape.push_back(end - begin);
        source.strides.push_back(step * x.strides[i + 1]);
        offset += (first + begin * step) * x.strides[i + 1];
      }
      if (source.size() == 0) continue;
      source.data = source.at(offset);
      copy_here(engine, target, source);
    }
  }

  /// The distance between the taps of a row if they all lie in one plane, and otherwise 0.
  [[nodiscard]] Index row_tap_step() const { return axes_[2].count == 1 ? axes_[2].shift : 0; }

  /// Lists the offset at which every `step`th tap starts, in the first channel.
  void list_taps(Offset begin, Offset count, Index step, Offset* offsets) const {
    for (Offset i = 0; i < count; ++i) {
      Index rest = (begin + i) * step;
      Index offset = 0;
      Index phase_step = phase_step_;
      for (std::size_t axis = kAxes; axis-- > 0 && rest > 0; phase_step *= axes_[axis].count) {
        const Index tap = rest % region_.runs[axis].taps;
        rest /= region_.runs[axis].taps;
        offset += tap % axes_[axis].count * phase_step +
                  tap / axes_[axis].count * axes_[axis].shift * strides_[axis + 1];
      }
      offsets[i] = static_cast<Offset>(offset);
    }
  }

 private:
  const Region& region_;
  std::array<Phases, kAxes> axes_;
  Extent strides_ = {};
  Index plane_ = 0;
  Index phase_step_ = 0;
};

}  // namespace

Tiling Planar::tiles(const Window& window, const Extent& size) const {
  const Index inputs = weights.shape[5];
  Extent unit = phase_unit(window);
  double copies = 1;  // Of the input, for each pixel of a region.
  double phases = 1;
  for (std::size_t i = 0; i < kAxes; ++i) {
    const Axis& axis = window.axes[i];
    phases *= static_cast<double>(unit[i + 1]);
    if (!window.transposed) copies *= static_cast<double>(std::min(axis.stride, axis.kernel));
    if (i == 0) copies *= static_cast<double>(axis.kernel);
  }
  if (window.axes[1].kernel > 1) unit[2] *= 8;
  const double pixels =
      32768 / (copies * static_cast<double>(inputs * groups_at_once(weights.shape[0], inputs)));
  return Tiling::of_about(
      static_cast<Index>(std::clamp(pixels, 256.0, 4096.0) * std::min(phases, 64.0)), size, unit);
}

bool Planar::run(const Engine& engine, const Window& window, const Region& region, const Image& x,
                 const Image& y, std::byte* scratch) const {
  const DType type = weights.dtype;
  const GemmKernels& kernels = gemm_kernels(engine, type);
  const auto& [d, h, w] = region.runs;
  if (region.taps() == 0 || h.pixels * w.pixels < 2 * kernels.lanes) return false;
  const Index groups = weights.shape[0];
  const Index inputs = weights.shape[5];
  const Index together = groups_at_once(groups, inputs);
  const Planes planes(region, together * inputs);
  // The product's columns include the gaps between the rows, and are rounded up to a whole
  // microtile. The results for those extra columns are discarded.
  const Index row = planes.strides()[2];
  const Index columns =
      round_up((h.pixels - 1) * row + w.pixels, outputs <= 3 ? 8 * kernels.lanes : kernels.panel);
  const Index in_size = planes.size() + 8 * kernels.lanes;
  const Index out_plane = spread(columns);
  const Index size = element_size(type);
  if ((in_size + together * outputs * out_plane) * size > kScratchBytes) return false;

  Lists& lists = lists_in(scratch);
  const View in = {scratch + kListsBytes, type};
  const OffsetGrid results = region.outputs(y);
  OffsetGrid kernel =
      region.kernel_taps({weights.strides[2], weights.strides[3], weights.strides[4]});
  // The inner loop runs over the input channels, or with a single one, over the taps of a row.
  const bool along_row = inputs == 1 && planes.row_tap_step() > 0 && w.taps <= kListLength;
  const auto depth = static_cast<Offset>(along_row ? w.taps : inputs);
  if (along_row) kernel.count[2] = 1;
  const Offset taps = kernel.size();
  const Offset taps_at_once = std::max<Offset>(kListLength / depth, 1);
  OffsetGrid::evenly(outputs, 1).list(0, static_cast<Offset>(outputs), lists.in_rows.data());
  OffsetGrid::evenly(outputs, out_plane)
      .list(0, static_cast<Offset>(outputs), lists.out_rows.data());
  Gemm gemm = {.rows = static_cast<Offset>(outputs),
               .a_rows = lists.in_rows.data(),
               .c_rows = lists.out_rows.data(),
               .columns = static_cast<Offset>(columns),
               .a_segments = lists.weight_taps.data(),
               .b_segments = lists.in_taps.data(),
               .depth = depth,
               .a_step = along_row ? kernel.step[2] : static_cast<Offset>(weights.strides[5]),
               .b_step = static_cast<Offset>(along_row ? planes.row_tap_step() : planes.plane()),
               .accumulate = true,
               .low = clamp.low,
               .high = clamp.high};
  Offset listed = -1;
  for (Index first = 0; first < groups; first += together) {
    const Index count = std::min(together, groups - first);
    planes.load(engine, in, window, x, {first * inputs, count * inputs});
    const View out = {in.at(in_size), type, {count * outputs, columns}, {out_plane, 1}};
    for (Index slice = 0; slice < region.batch.count * d.pixels; ++slice) {
      const Index n = slice / d.pixels;
      const Index z = slice % d.pixels;
      copy_here(engine, out,
                {const_cast<std::byte*>(bias) + first * outputs * size, type, out.shape, {1, 0}});
      for (Offset tap = 0; tap < taps; tap += taps_at_once) {
        gemm.segments = std::min(taps_at_once, taps - tap);
        gemm.clamp = clamp != Clamp{} && tap + gemm.segments == taps;
        if (std::exchange(listed, tap) != tap) {
          kernel.list(tap, gemm.segments, lists.weight_taps.data());
          planes.list_taps(tap, gemm.segments, along_row ? depth : 1, lists.in_taps.data());
        }
        for (Index g = 0; g < count; ++g) {
          gemm.a = weights.at((first + g) * weights.strides[0]);
          gemm.b = in.at(g * inputs * planes.plane() + n * planes.strides()[0] +
                         z * planes.strides()[1]);
          gemm.c = out.at(g * outputs * out_plane);
          kernels.multiply(gemm);
        }
      }
      const Shape shape = {count * outputs, h.pixels, w.pixels};
      copy_here(
          engine,
          {y.data +
               (results.first + n * results.step[0] + z * results.step[1] + first * outputs) * size,
           type,
           shape,
           {1, results.step[2], results.step[3]}},
          {out.data, type, shape, {out_plane, row, 1}});
    }
  }
  return true;
}

}  // namespace convkit::detail

#include "window/region.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace convkit::detail {
namespace {

using VisitRun = FunctionRef<void(const Run&)>;

/// Returns how many taps of `all` lie below `limit` when the first tap is at `start`. It also
/// lowers `pixels` to the number of pixels for which that count is the same.
Index taps_below(const Run& all, Index start, Index limit, Index& pixels) {
  if (start >= limit) return 0;
  const Index last = start + (all.taps - 1) * all.reach;
  const Index taps = last < limit ? all.taps : ceil_div(limit - start, all.reach);
  const Index room = limit - start - (taps - 1) * all.reach;
  if (room <= (pixels - 1) * all.in.step) pixels = ceil_div(room, all.in.step);
  return taps;
}

/// Splits the run `all`, which assumes an endless input, at each pixel where a tap enters or leaves
/// the real input. Without `clips` it stays whole.
void split_at_ends(const Run& all, const Axis& axis, bool count_padding, bool clips,
                   VisitRun visit) {
  for (Index done = 0; done < all.pixels;) {
    Run run = all;
    run.pixels -= done;
    run.out.first += done * all.out.step;
    const Index start = all.in.first + done * all.in.step;
    if (clips && all.taps > 0) {
      const Index skipped = taps_below(all, start, 0, run.pixels);
      run.taps = taps_below(all, start, axis.in, run.pixels) - skipped;
      if (count_padding) run.padded_taps = taps_below(all, start, axis.in + axis.after, run.pixels);
      run.in.first = start + skipped * all.reach;
      run.kernel.first += skipped * all.kernel.step;
    }
    // A step that is never taken may be too large for an `Offset`, so it is set to 0.
    if (run.taps == 0) run.in = run.kernel = {0, 0};
    if (run.taps <= 1) run.reach = run.kernel.step = 0;
    if (run.pixels == 1) run.in.step = run.out.step = 0;
    visit(run);
    done += run.pixels;
  }
}

void for_each_run(const Axis& axis, bool transposed, Range outputs, bool clips, VisitRun visit) {
  // Most axes of most layers have no window: the depth of a picture, or any of a 1×1 convolution.
  if (axis.kernel == 1 && axis.stride == 1 && axis.before == 0 && axis.out <= axis.in) {
    const Steps pixels = {outputs.first, outputs.count > 1 ? 1 : 0};
    return visit({outputs.count, pixels, pixels, 1, {0, 0}, 0, 1});
  }
  if (!transposed) {
    split_at_ends({outputs.count,
                   {outputs.first, 1},
                   {outputs.first * axis.stride - axis.before, axis.stride},
                   axis.kernel,
                   {0, 1},
                   axis.dilation,
                   0},
                  axis, true, clips, visit);
    return;
  }
  // In a transposed window, outputs that are one stride apart use the same taps, and those taps are
  // `period` apart in the kernel. In reverse order they form an ordinary window of stride 1.
  const Index shared = std::gcd(axis.stride, axis.dilation);
  const Index period = axis.stride / shared;
  for (Index phase = 0; phase < std::min(axis.stride, outputs.count); ++phase) {
    const Index out = outputs.first + phase;
    Run all = {ceil_div(outputs.count - phase, axis.stride),
               {out, axis.stride},
               {0, 1},
               0,
               {0, -period},
               axis.dilation / shared,
               0};
    for (Index tap = axis.kernel - 1; tap >= std::max<Index>(axis.kernel - period, 0); --tap) {
      const Index position = out + axis.before - tap * axis.dilation;
      if (position % axis.stride != 0) continue;
      all.in.first = position / axis.stride;
      all.taps = tap / period + 1;
      all.kernel.first = tap;
      break;
    }
    split_at_ends(all, axis, false, clips, visit);
  }
}

OffsetGrid pixel_offsets(const Region& region, const Image& image, Steps Run::* side) {
  OffsetGrid grid;
  Index first = image.origin + region.batch.first * image.strides[0];
  grid.count[0] = static_cast<Offset>(region.batch.count);
  grid.step[0] = static_cast<Offset>(image.strides[0]);
  for (std::size_t i = 0; i < kAxes; ++i) {
    const Run& run = region.runs[i];
    first += (run.*side).first * image.strides[i + 1];
    grid.count[i + 1] = static_cast<Offset>(run.pixels);
    grid.step[i + 1] = static_cast<Offset>((run.*side).step * image.strides[i + 1]);
  }
  grid.first = static_cast<Offset>(first);
  return grid;
}

}  // namespace

void OffsetGrid::list(Offset begin, Offset length, Offset* offsets) const {
  std::array<Offset, 4> at = {};
  for (std::size_t i = 4; begin > 0 && i-- > 0; begin /= count[i]) at[i] = begin % count[i];
  const Offset inner = step[3];
  while (length > 0) {
    const Offset start =
        first + at[0] * step[0] + at[1] * step[1] + at[2] * step[2] + at[3] * inner;
    const Offset row = std::min(length, count[3] - at[3]);
    for (Offset i = 0; i + 1 < row; i += 2) {
      offsets[i] = start + i * inner;
      offsets[i + 1] = offsets[i] + inner;
    }
    offsets[row - 1] = start + (row - 1) * inner;
    offsets += row;
    length -= row;
    at[3] = 0;
    for (std::size_t i = 3; i-- > 0 && ++at[i] == count[i];) at[i] = 0;
  }
}

OffsetGrid OffsetGrid::without(std::size_t axis) const {
  OffsetGrid rest = {first};
  for (std::size_t from = 0, to = 1; from < 4; ++from) {
    if (from == axis) continue;
    rest.count[to] = count[from];
    rest.step[to++] = step[from];
  }
  return rest;
}

void coalesce(OffsetGrid& a, OffsetGrid& b) {
  std::size_t to = 3;
  for (std::size_t from = 3; from-- > 0;) {
    const Offset count = std::exchange(a.count[from], 1);
    if (count == 1) continue;
    const Index length = a.count[to];
    if (length > 1 && a.step[from] == length * a.step[to] && b.step[from] == length * b.step[to]) {
      a.count[to] *= count;
      continue;
    }
    if (length != 1) --to;
    a.count[to] = count;
    a.step[to] = a.step[from];
    b.step[to] = b.step[from];
  }
  b.count = a.count;
}

Image::Image(const View& view)
    : data(view.data),
      strides{view.strides[0], view.strides[1], view.strides[2], view.strides[3]} {}

Image::Image(const View& part, const Tile& tile) : Image(part) {
  for (std::size_t i = 0; i < 4; ++i) origin -= tile.first[i] * strides[i];
}

OffsetGrid Region::outputs(const Image& y) const { return pixel_offsets(*this, y, &Run::out); }

OffsetGrid Region::inputs(const Image& x) const { return pixel_offsets(*this, x, &Run::in); }

OffsetGrid Region::input_taps(const Image& x) const {
  OffsetGrid grid;
  for (std::size_t i = 0; i < kAxes; ++i) {
    grid.count[i] = static_cast<Offset>(runs[i].taps);
    grid.step[i] = static_cast<Offset>(runs[i].reach * x.strides[i + 1]);
  }
  return grid;
}

OffsetGrid Region::kernel_taps(const std::array<Index, kAxes>& strides) const {
  OffsetGrid grid;
  for (std::size_t i = 0; i < kAxes; ++i) {
    grid.first += static_cast<Offset>(runs[i].kernel.first * strides[i]);
    grid.count[i] = static_cast<Offset>(runs[i].taps);
    grid.step[i] = static_cast<Offset>(runs[i].kernel.step * strides[i]);
  }
  return grid;
}

std::array<Index, kAxes> kernel_strides(const Window& window, Index inner) {
  const Index row = inner * window.axes[2].kernel;
  return {row * window.axes[1].kernel, row, inner};
}

void for_each_region(const Window& window, const Tile& tile, FunctionRef<void(const Region&)> visit,
                     bool clips) {
  Region region = {{tile.first[0], tile.count[0]}, {}};
  const auto along = [&](std::size_t i, FunctionRef<void()> next) {
    for_each_run(window.axes[i], window.transposed, {tile.first[i + 1], tile.count[i + 1]}, clips,
                 [&](const Run& run) {
                   region.runs[i] = run;
                   next();
                 });
  };
  along(0, [&] { along(1, [&] { along(2, [&] { visit(region); }); }); });
}

Extent phase_unit(const Window& window) {
  if (!window.transposed) return {1, 1, 1, 1};
  return {1, window.axes[0].stride, window.axes[1].stride, window.axes[2].stride};
}

double mean_taps(const Window& window) {
  double mean = 1;
  for (const Axis& axis : window.axes) {
    if (axis.kernel == 1 && !window.transposed) continue;
    // A transposed window joins the same pairs of pixels as its adjoint.
    Axis forward = axis;
    if (window.transposed) std::swap(forward.in, forward.out);
    double pairs = 0;
    for_each_run(forward, false, {0, forward.out}, true,
                 [&](const Run& run) { pairs += static_cast<double>(run.pixels * run.taps); });
    mean *= pairs / static_cast<double>(axis.out);
  }
  return mean;
}

}  // namespace convkit::detail

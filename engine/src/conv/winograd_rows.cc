#include "conv/winograd_rows.h"

#include <algorithm>

#include "conv/product.h"

namespace convkit::detail {
namespace {

Offset narrow(Index value) { return static_cast<Offset>(value); }

/// Room for a vector that reaches past a column's end.
constexpr Index kSpill = 16;

}  // namespace

void for_each_strip(const Extent& grid, Range tiles,
                    FunctionRef<Index(const Extent&, Index, Index)> take) {
  Extent tile = Tiling(grid, {1, 1, 1, 1})[tiles.first].first;
  for (Index done = 0; done < tiles.count;) {
    const Index taken = take(tile, std::min(tiles.count - done, grid[3] - tile[3]), done);
    done += taken;
    tile[3] += taken - 1;
    advance(tile, grid);
  }
}

/// Winograd tiles that are transformed together, and the layout of their rows in the scratch
/// memory. A column is one pixel, or one pixel of each tile if the width is dilated.
struct WinogradRows::Strip {
  Index tiles;
  Span columns;
  /// The distances between columns, tiles and rows in the scratch memory, in elements.
  Offset column_step;
  Offset tile_step;
  Offset pitch;
  /// The columns inside the image, as runs of adjacent elements.
  Offset runs;
  Offset width;
};

Index WinogradRows::scratch_bytes(const WinogradPlan& plan, Index channels, Index element_bytes) {
  const WinogradAxis& w = plan.axes[2];
  const Index columns = std::max(w.input_span(), w.outputs * w.phases);
  const Index pitch = spread(kFlatWidth + checked_mul(columns, channels + kSpill) + kSpill);
  return (plan.axes[0].points + 1) * plan.axes[1].points * pitch * element_bytes;
}

WinogradRows::WinogradRows(const Engine& engine, const WinogradPlan& plan, const View& image,
                           Range channels, std::byte* scratch)
    : plan_(plan),
      image_(image),
      kernels_(engine.kernels<WinogradTable>().of[image.dtype == DType::float64 ? 1 : 0]),
      channels_(channels),
      size_(element_size(image.dtype)),
      lanes_(gemm_kernels(engine, image.dtype).lanes),
      scratch_(scratch) {}

WinogradRows::Span WinogradRows::span(std::size_t axis, Index first, Index step,
                                      Index count) const {
  const Index room = image_.shape[axis] - first;
  const Index begin = first >= 0 ? 0 : std::min(ceil_div(-first, step), count);
  const Index end = room > (count - 1) * step ? count : ceil_div(room, step);
  return {first, step, count, begin, std::max(begin, end)};
}

Offset WinogradRows::stride(std::size_t axis, const Span& span) const {
  return span.inside() > 1 ? narrow(span.step * image_.strides[axis]) : 0;
}

std::byte* WinogradRows::pixel(Index batch, const Span& d, const Span& h, const Span& w) const {
  const Dims& strides = image_.strides;
  return image_.data + (batch * strides[0] + d.start() * strides[1] + h.start() * strides[2] +
                        w.start() * strides[3] + channels_.first) *
                           size_;
}

WinogradRows::Strip WinogradRows::strip(Index tile, Index first, Index most, Index columns,
                                        Index columns_per_tile) const {
  const Index ways = plan_.axes[2].ways();
  const Index channels = channels_.count;
  const bool adjacent = image_.strides[3] == channels && channels == image_.shape[4];
  Strip result = {};
  if (ways == 1) {
    const Index fitting =
        std::max<Index>(kFlatWidth / channels - columns, 0) / columns_per_tile + 1;
    result.tiles = most <= fitting ? most : ceil_div(most, ceil_div(most, fitting));
    result.columns = span(3, first, 1, columns + (result.tiles - 1) * columns_per_tile);
    result.column_step = narrow(channels);
    result.tile_step = narrow(columns_per_tile * channels);
    // A single wide tile may be longer than the repeated bias, and then cannot be one run.
    const bool flat = adjacent && result.columns.inside() * channels <= kFlatWidth;
    result.runs = flat ? 1 : narrow(result.columns.inside());
    result.width = narrow(flat ? result.columns.inside() * channels : channels);
  } else {
    // The tiles must have the same columns inside the image.
    const auto until_multiple = [&](Index value) {
      return (floor_div(value, ways) + 1) * ways - value;
    };
    result.tiles = adjacent ? std::min({most, until_multiple(tile), until_multiple(first),
                                        std::max<Index>(kFlatWidth / (columns * channels), 1)})
                            : 1;
    if (first + result.tiles + (columns - 1) * ways > image_.shape[3]) {
      result.tiles = std::min(result.tiles, until_multiple(first - image_.shape[3]));
    }
    result.columns = span(3, first, ways, columns);
    result.width = narrow(result.tiles * channels);
    result.column_step =
        narrow(round_up(result.width - channels + round_up(channels, lanes_), lanes_));
    result.tile_step = narrow(channels);
    result.runs = narrow(result.columns.inside());
  }
  result.pitch = narrow(spread(result.columns.count * result.column_step + kSpill));
  return result;
}

Index WinogradRows::to_points(const Extent& tile, Index most, const Points& points,
                              bool gradient) const {
  const auto& [depth, height, width] = plan_.axes;
  const auto* const transform = gradient ? kernels_.gradient_to_points : kernels_.to_points;
  const auto first = gradient ? &WinogradAxis::Start::out : &WinogradAxis::Start::in;
  const auto pixels = gradient ? &WinogradAxis::outputs : &WinogradAxis::points;
  const Index stride_w = width.ways() == 1 ? width.in_step : 1;
  const Strip s = strip(tile[3], width.start(tile[3]).*first, most,
                        gradient ? width.outputs : width.input_span(), width.outputs * stride_w);
  const Span& w = s.columns;
  const Offset plane = narrow(height.points) * s.pitch;
  std::byte* const rows = scratch_;
  std::byte* const planes = scratch_ + plane * size_;
  const auto clear = [&](Index begin, Index end) {
    if (begin == end) return;
    kernels_.to_points[0]({.from = rows,
                           .to = rows + begin * s.column_step * size_,
                           .pixels = 1,
                           .inner = {narrow(height.points), s.pitch, 0},
                           .width = narrow(std::max((end - begin) * s.column_step, lanes_))});
  };
  Transforms along_width = {
      .from_step = narrow(stride_w) * s.column_step,
      .to_step = narrow(points.point_step),
      .pixels = narrow(width.*pixels),
      .end = narrow(width.*pixels),
      .outer = {narrow(height.points), narrow(width.points * points.point_step), s.pitch},
      .inner = {narrow(s.tiles), narrow(points.tile_step), s.tile_step},
      .width = narrow(round_up(channels_.count, lanes_))};

  for (Index piece = 0; piece < depth.pieces * height.pieces; ++piece) {
    const Span d = span(1,
                        depth.start(tile[1]).*first +
                            (depth.pieces == 1 ? 0 : depth.piece_offset(piece / height.pieces)),
                        depth.in_step, depth.*pixels);
    const Span h = span(2,
                        height.start(tile[2]).*first +
                            (height.pieces == 1 ? 0 : height.piece_offset(piece % height.pieces)),
                        height.in_step, height.*pixels);
    const bool any = d.inside() > 0 && h.inside() > 0 && w.inside() > 0;
    // The columns outside the image stay 0 for all the planes.
    clear(0, any ? w.begin : 0);
    clear(any ? w.end : 0, w.count);
    Transforms along_height = {.from = any ? pixel(tile[0], d, h, w) : nullptr,
                               .to = rows + w.begin * s.column_step * size_,
                               .from_step = stride(2, h),
                               .to_step = s.pitch,
                               .pixels = narrow(h.count),
                               .begin = narrow(h.begin),
                               .end = narrow(h.end),
                               .inner = {s.runs, s.column_step, stride(3, w)},
                               .width = s.width,
                               .peak = depth.points > 1 ? nullptr : points.peak};
    if (any && depth.points > 1) {
      transform[depth.points / 2]({.from = along_height.from,
                                   .to = planes,
                                   .from_step = stride(1, d),
                                   .to_step = plane,
                                   .pixels = narrow(d.count),
                                   .begin = narrow(d.begin),
                                   .end = narrow(d.end),
                                   .outer = {narrow(h.inside()), s.pitch, along_height.from_step},
                                   .inner = along_height.inner,
                                   .width = s.width,
                                   .peak = points.peak});
      along_height.from_step = s.pitch;
      along_height.inner.from = s.column_step;
    }
    for (Index z = 0; z < depth.points; ++z) {
      if (depth.points > 1) along_height.from = planes + z * plane * size_;
      if (any) transform[height.points / 2](along_height);
      for (Index part = 0; part < width.pieces; ++part) {
        along_width.from =
            rows +
            (part == 0 ? 0 : width.piece_offset(part) / width.ways() * s.column_step * size_);
        along_width.to = points.data + (z * height.points * width.points * points.point_step +
                                        (piece * width.pieces + part) * points.part_step) *
                                           size_;
        transform[width.points / 2](along_width);
      }
    }
  }
  return s.tiles;
}

Index WinogradRows::from_points(const Extent& tile, Index most, const Points& points,
                                const PostOps& post_ops) const {
  const auto& [depth, height, width] = plan_.axes;
  const Index columns = width.outputs * width.phases;
  const Strip s = strip(tile[3], width.start(tile[3]).out, most, columns, columns);
  const Span& w = s.columns;
  const Offset plane = narrow(height.points) * s.pitch;
  std::byte* const rows = scratch_;
  std::byte* const planes = scratch_ + plane * size_;
  // A pixel with fewer channels than lanes is stored as a whole vector if the next pixel overwrites
  // the excess.
  Transforms along_width = {
      .from_step = narrow(points.point_step),
      .to_step = narrow(width.phases) * s.column_step,
      .pixels = narrow(width.outputs),
      .end = narrow(width.outputs),
      .outer = {narrow(height.points), s.pitch, narrow(width.points * points.point_step)},
      .inner = {narrow(s.tiles), s.tile_step, narrow(points.tile_step)},
      .width = narrow(width.phases == 1 ? std::max(channels_.count, lanes_) : channels_.count)};
  const auto into_image = [&](Transforms& job, std::byte* to, Offset step) {
    job.to = to;
    job.to_step = step;
    job.inner.to = stride(3, w);
    job.bias = post_ops.bias + channels_.first * size_;
    job.low = post_ops.clamp.low;
    job.high = post_ops.clamp.high;
  };

  for (Index phase = 0; phase < depth.phases * height.phases; ++phase) {
    const Span d = span(1, depth.start(tile[1]).out + (phase == 0 ? 0 : phase / height.phases),
                        depth.out_step, depth.outputs);
    const Span h = span(2, height.start(tile[2]).out + (phase == 0 ? 0 : phase % height.phases),
                        height.out_step, height.outputs);
    if (d.inside() == 0 || h.inside() == 0 || w.inside() == 0) continue;
    Transforms along_height = {.from = rows + w.begin * s.column_step * size_,
                               .from_step = s.pitch,
                               .to_step = s.pitch,
                               .pixels = narrow(h.count),
                               .begin = narrow(h.begin),
                               .end = narrow(h.end),
                               .inner = {s.runs, s.column_step, s.column_step},
                               .width = s.width};
    if (depth.points == 1) into_image(along_height, pixel(tile[0], d, h, w), stride(2, h));
    for (Index z = 0; z < depth.points; ++z) {
      for (Index part = 0; part < width.phases; ++part) {
        along_width.from = points.data + (z * height.points * width.points * points.point_step +
                                          (phase * width.phases + part) * points.part_step) *
                                             size_;
        along_width.to = rows + part * s.column_step * size_;
        kernels_.from_points[width.points / 2](along_width);
      }
      if (depth.points > 1) along_height.to = planes + z * plane * size_;
      kernels_.from_points[height.points / 2](along_height);
    }
    if (depth.points > 1) {
      Transforms along_depth = {.from = planes,
                                .from_step = plane,
                                .pixels = narrow(d.count),
                                .begin = narrow(d.begin),
                                .end = narrow(d.end),
                                .outer = {narrow(h.inside()), stride(2, h), s.pitch},
                                .inner = along_height.inner,
                                .width = s.width};
      into_image(along_depth, pixel(tile[0], d, h, w), stride(1, d));
      kernels_.from_points[depth.points / 2](along_depth);
    }
    if (post_ops.epilogue) apply_strip_epilogue(post_ops.epilogue, tile[0], d, h, s);
  }
  return s.tiles;
}

void WinogradRows::apply_strip_epilogue(Epilogue epilogue, Index batch, const Span& d,
                                        const Span& h, const Strip& strip) const {
  const Span& w = strip.columns;
  const Index runs = w.step == 1 ? 1 : w.inside();
  const Dims& shape = image_.shape;
  std::byte* const first = pixel(batch, d, h, w);
  for (Index z = 0; z < d.inside(); ++z) {
    for (Index y = 0; y < h.inside(); ++y) {
      const Index row =
          (batch * shape[1] + d.start() + z * d.step) * shape[2] + h.start() + y * h.step;
      for (Index x = 0; x < runs; ++x) {
        epilogue({first + (z * stride(1, d) + y * stride(2, h) + x * stride(3, w)) * size_,
                  shape[3] == 1 ? shape[4] : image_.strides[3],
                  row * shape[3] + w.start() + x * w.step, w.step == 1 ? w.inside() : strip.tiles,
                  channels_.first, channels_.count});
      }
    }
  }
}

}  // namespace convkit::detail

// im2col and its adjoint, for 1, 2 and 3 spatial axes.
#include "convkit/window_ops.h"
#include "core/copy.h"
#include "ops/window_call.h"
#include "window/channelwise.h"
#include "window/staging.h"

namespace convkit {

using namespace detail;

namespace {

/// `columns` is `[N, oD, oH, oW, kD, kH, kW, C]`. A region's taps are one strided copy.
void unfold_images(Engine& engine, const Window& window, const View& x, const View& columns) {
  if (columns.size() == 0) return;
  const Tiling tiles =
      Tiling::of_about(65536 / (window.taps() * x.shape[4]) + 64, extent_of(columns));
  engine.parallel(tiles.count(), engine.threads_for(static_cast<double>(columns.size()) / 2), 0,
                  [&](Index task, std::byte*) {
                    for_each_region(window, tiles[task], [&](const Region& region) {
                      View to = columns.sliced(0, region.batch.first, region.batch.count);
                      for (std::size_t i = 0; i < kAxes; ++i)
                        to = to.sliced(i + 1, region.runs[i].out.first, region.runs[i].pixels);
                      if (region.taps() < window.taps()) fill_here(engine, to, 0);
                      for (std::size_t i = 0; i < kAxes; ++i)
                        to = to.sliced(i + 4, region.runs[i].kernel.first, region.runs[i].taps);
                      const OffsetGrid pixels = region.inputs(x);
                      const OffsetGrid taps = region.input_taps(x);
                      copy_here(engine, to,
                                {x.at(pixels.first),
                                 x.dtype,
                                 to.shape,
                                 {pixels.step[0], pixels.step[1], pixels.step[2], pixels.step[3],
                                  taps.step[0], taps.step[1], taps.step[2], x.strides[4]}});
                    });
                  });
}

/// A sum over the transposed window, in which each tap reads its own part of the columns.
void fold_images(Engine& engine, const Window& window, const View& columns, const View& y) {
  if (y.size() == 0) return;
  for_each_slab(window, y.shape[0], staged_bytes(columns) * window.taps(), staged_bytes(y),
                [&](const Slab& slab) {
                  const View columns_part = crop(columns, slab.in);
                  const View y_part = crop(y, slab.out);
                  const Staged input(engine, columns_part);
                  const Staged output(engine, y_part);
                  const View& ready = input.load();
                  const Channelwise job = {
                      .column_strides = {ready.strides[4], ready.strides[5], ready.strides[6]}};
                  job.run(engine, slab.window, ready, output.view(), {});
                  output.store();
                });
}

}  // namespace

Tensor unfold(const Tensor& x, const UnfoldOptions& options, Context& context) {
  return entry("unfold", context, [&](Engine& engine) {
    const View& input = float_view(x, "input");
    const WindowSpec spec = {options.window, options.stride, options.padding, options.dilation};
    spec.check();
    const ImageLayout frame(input.shape, options.layout, spec.kernel.size());
    const Window window = spec.resolve(frame.size());
    const Dims pixels = frame.output_size(window);
    Dims size = frame.channels_first() ? spec.kernel : pixels;
    for (const Index extent : frame.channels_first() ? pixels : spec.kernel) size.push_back(extent);
    Tensor result =
        result_tensor(options.out, frame.shape_for(size, frame.channels()), input.dtype, {&x});
    unfold_images(engine, window, frame.image(input), frame.columns(view_of(result)));
    if (tracked({x})) {
      const FoldOptions adjoint = {options.layout, frame.size(), options.stride, options.padding,
                                   options.dilation};
      record(result, {x}, {},
             [adjoint](Backward& back) { back.give(0, fold(back.grad, adjoint, back.context)); });
    }
    return result;
  });
}

Tensor fold(const Tensor& columns, const FoldOptions& options, Context& context) {
  return entry("fold", context, [&](Engine& engine) {
    const View& input = float_view(columns, "columns");
    const std::size_t axes = options.size.size();
    if (axes == 0 || axes > kAxes)
      fail("size {} must have one entry for each of 1, 2 or 3 spatial axes", {options.size});
    const ImageLayout frame(input.shape, options.layout, axes, "columns", axes);
    const auto half = [&](bool second) {
      return Dims(std::span(frame.size().data() + (second ? axes : 0), axes));
    };
    const WindowSpec spec = {half(!frame.channels_first()), options.stride, options.padding,
                             options.dilation};
    const Window window = spec.resolve(options.size);
    if (const Dims pixels = half(frame.channels_first()); frame.output_size(window) != pixels) {
      fail("columns {} hold {} windows, but size {} gives {}",
           {input.shape, pixels, options.size, frame.output_size(window)});
    }
    Tensor result = result_tensor(options.out, frame.shape_for(options.size, frame.channels()),
                                  input.dtype, {&columns});
    fold_images(engine, window.adjoint(), frame.columns(input), frame.image(view_of(result)));
    if (tracked({columns})) {
      const UnfoldOptions adjoint = {options.layout, spec.kernel, options.stride, options.padding,
                                     options.dilation};
      record(result, {columns}, {},
             [adjoint](Backward& back) { back.give(0, unfold(back.grad, adjoint, back.context)); });
    }
    return result;
  });
}

}  // namespace convkit

#include "window/columns.h"

#include "core/copy.h"
#include "window/channelwise.h"
#include "window/staging.h"

namespace convkit::detail {

// A region's taps are one strided copy.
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

// A sum over the transposed window, in which each tap reads its own part of the columns.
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

}  // namespace convkit::detail

// A task owns a few lines. It copies one stretch of them after another into a tile, where each line
// is a column, so that the vectors run across the lines. Lines of float32 that already lie so need
// no tile.
#include "math/scan.h"

#include <algorithm>
#include <cstring>

#include "core/axes.h"
#include "core/copy.h"
#include "core/engine.h"
#include "kernels/reduce.h"
#include "math/staging_buffer.h"

namespace convkit::detail {

void cumulative_sum(Engine& engine, const View& y, const View& x, std::size_t axis, bool exclusive,
                    bool reverse) {
  if (y.size() == 0) return;
  const Shape shape = around(x.shape, axis);
  const StagingBuffer input(engine, StagingBuffer::Use::read, x, x.dtype, shape,
                            StagingBuffer::Strides::any);
  const StagingBuffer output(engine, StagingBuffer::Use::write, y, y.dtype, shape,
                             StagingBuffer::Strides::any);
  const Index length = shape[1];
  const bool inner_lines = shape[2] >= std::min<Index>(shape[0], 8);
  // Both sides become [groups of lines, length, lines].
  const auto arranged = [&](const View& view) {
    const View lines = inner_lines ? view : view.permuted({2, 1, 0});
    return reverse ? lines.sliced(1, length - 1, length, -1) : lines;
  };
  const View source = arranged(input.view());
  const View target = arranged(output.view());

  constexpr Index kTile = 2048;
  const Index lines = source.shape[2];
  const bool is_direct = x.dtype == DType::float32 && y.dtype == DType::float32 &&
                         source.strides[2] == 1 && target.strides[2] == 1;
  const Index width =
      is_direct ? std::min(lines, kTile)
                : std::min(lines, std::max<Index>(inner_lines ? 256 : 8, kTile / length / 8 * 8));
  const Index height = is_direct ? length : kTile / width;
  const Index blocks = ceil_div(lines, width);
  const bool floats = is_float(x.dtype) || is_float(y.dtype);
  const auto& kernels = engine.kernels<ReduceKernels>();
  const auto scan = floats ? kernels.scan_float64 : kernels.scan_int64;
  engine.parallel(
      source.shape[0] * blocks, engine.threads_for(3 * static_cast<double>(x.size())),
      8 * (kTile + width), [&](Index task, std::byte* scratch) {
        const Index first = task % blocks * width;
        const Index columns = std::min(width, lines - first);
        std::byte* totals = scratch + 8 * kTile;
        std::memset(totals, 0, static_cast<std::size_t>(8 * columns));
        for (Index row = 0; row < length; row += height) {
          const Index rows = std::min(height, length - row);
          const auto part = [&](const View& view) {
            return view.sliced(0, task / blocks, 1).sliced(1, row, rows).sliced(2, first, columns);
          };
          const auto scan_with = [&](ReduceKernels::Scan kernel, const View& to, const View& from) {
            kernel({to.data, from.data, totals, static_cast<Offset>(to.strides[1]),
                    static_cast<Offset>(from.strides[1]), static_cast<Offset>(rows),
                    static_cast<Offset>(columns), exclusive});
          };
          if (is_direct) return scan_with(kernels.scan_float32, part(target), part(source));
          const View tile =
              View::dense(scratch, floats ? DType::float64 : DType::int64, {1, rows, columns});
          copy_here(engine, tile, part(source));
          scan_with(scan, tile, tile);
          copy_wrapping_here(engine, part(target), tile);
        }
      });
  output.commit();
}

}  // namespace convkit::detail

#include "window/tile_sum.h"

#include <algorithm>

#include "core/copy.h"

namespace convkit::detail {

void sum_tiles(Engine& engine, const TileSum& job, AddTile add) {
  constexpr Index kPartialBytes = Index{4} << 20;
  const View total = View::dense(job.total.data, job.total.dtype, {job.total.size()});
  const Index bytes = round_up(total.size() * element_size(total.dtype), kCacheLine);
  // The number of partial sums is a power of two, which divides evenly among most thread counts.
  // With very many tiles there are more sums, so that each stays short and accurate.
  const Index most = std::min({job.tiles.count(), kPartialBytes / bytes + 1,
                               static_cast<Index>(job.cycles / 1e5) + 1,
                               std::max<Index>(32, job.tiles.count() / 64)});
  Index sums = 1;
  while (2 * sums <= most) sums *= 2;
  const Temporary memory(engine, (sums - 1) * bytes);
  const auto partial = [&](Index i) {
    return i == 0 ? total : View::dense(memory.data() + (i - 1) * bytes, total.dtype, total.shape);
  };

  const int threads = engine.threads_for(job.cycles);
  const Index slices =
      threads == 1 ? 1 : std::min(job.most_slices, ceil_div(Index{2} * threads, sums));
  if (slices > 1) fill(engine, View::dense(memory.data(), DType::uint8, {(sums - 1) * bytes}), 0);
  engine.parallel(sums * slices, threads, job.scratch_bytes, [&](Index task, std::byte* scratch) {
    const View sum = partial(task / slices);
    if (slices == 1 && task > 0) fill_here(engine, sum, 0);
    const Range tiles = piece_of(job.tiles.count(), 1, sums, task / slices);
    for (Index i = 0; i < tiles.count; ++i)
      add(job.tiles[tiles.first + i], task % slices, slices, sum.data, scratch);
  });
  if (sums == 1) return;
  engine.parallel_ranges(total.size(), 0.3 * static_cast<double>(sums),
                         [&](Index begin, Index end) {
                           for (Index i = 1; i < sums; ++i) {
                             add_scaled_here(engine, total.sliced(0, begin, end - begin),
                                             partial(i).sliced(0, begin, end - begin), 1);
                           }
                         });
}

}  // namespace convkit::detail

#include "math/suppression.h"

#include <algorithm>

#include "core/engine.h"
#include "core/tensor_state.h"
#include "kernels/selection.h"
#include "math/staging_buffer.h"
#include "math/top_k.h"

namespace convkit::detail {
namespace {

/// Sorts only as many candidates as the suppression consumes: first twice its limit, and four times
/// as many whenever those run out. Returns the number of boxes kept.
Offset suppress_class(const SelectionKernels& kernels, Suppression job, Index boxes,
                      const float* score_threshold, SortEntry* entries) {
  Offset seen = 0;
  for (Index wanted = 2 * Index{job.limit} + 16;; wanted *= 4) {
    wanted = std::min(wanted, boxes);
    const Offset sorted = kernels.sort_float32(
        {reinterpret_cast<const std::byte*>(job.scores), static_cast<Offset>(boxes),
         static_cast<Offset>(wanted), true, score_threshold, entries,
         static_cast<Offset>(sort_capacity(wanted, boxes))});
    job.candidates = entries + seen;
    job.candidate_count = sorted - seen;
    job.kept_count = kernels.suppress(job);
    if (job.kept_count == job.limit || sorted < wanted || sorted == boxes) return job.kept_count;
    seen = sorted;
  }
}

}  // namespace

Tensor suppress_boxes(Engine& engine, const View& boxes, const View& scores,
                      const SuppressionSpec& spec) {
  if (boxes.rank() != 3 || scores.rank() != 3 ||
      boxes.shape != Shape{scores.shape[0], scores.shape[2], 4}) {
    fail("boxes must be [N, B, 4] and scores [N, classes, B], got {} and {}",
         {boxes.shape, scores.shape});
  }
  const bool is_ratio = spec.iou_threshold >= 0 && spec.iou_threshold <= 1;
  if (!is_ratio) fail("the IoU threshold must be from 0 to 1, got {}", {spec.iou_threshold});
  const Index count = boxes.shape[1];
  const Index limit = std::min(spec.max_per_class, count);
  if (limit <= 0 || scores.size() == 0) return allocate({0, 3}, DType::int64);
  const Index classes = scores.shape[1];
  const Index lists = scores.shape[0] * classes;
  const StagingBuffer staged_boxes(engine, StagingBuffer::Use::read, boxes, DType::float32,
                                   {boxes.shape[0], 4 * count},
                                   StagingBuffer::Strides::adjacent_last);
  const StagingBuffer staged_scores(engine, StagingBuffer::Use::read, scores, DType::float32,
                                    {lists, count}, StagingBuffer::Strides::adjacent_last);
  const auto row = [](const StagingBuffer& matrix, Index index) {
    return reinterpret_cast<const float*>(matrix.view().at(index * matrix.view().strides[0]));
  };

  // Each list holds its length, and then the indices of its boxes.
  const Temporary memory(engine, checked_mul(lists * (limit + 1), sizeof(Offset)));
  const auto list_at = [&](Index list) {
    return reinterpret_cast<Offset*>(memory.data()) + list * (limit + 1);
  };
  const Index box_bytes = round_up(limit, 16) * 5 * Index{sizeof(float)};
  engine.parallel(
      lists, engine.threads_for(5 * static_cast<double>(scores.size())),
      box_bytes + count * 2 * Index{sizeof(SortEntry)}, [&](Index list, std::byte* scratch) {
        const Suppression job = {.boxes = row(staged_boxes, list / classes),
                                 .centered = spec.centered,
                                 .scores = row(staged_scores, list),
                                 .iou_threshold = spec.iou_threshold,
                                 .kept = list_at(list) + 1,
                                 .limit = static_cast<Offset>(limit),
                                 .kept_boxes = reinterpret_cast<float*>(scratch)};
        *list_at(list) = suppress_class(engine.kernels<SelectionKernels>(), job, count,
                                        spec.score_threshold ? &*spec.score_threshold : nullptr,
                                        reinterpret_cast<SortEntry*>(scratch + box_bytes));
      });

  Index total = 0;
  for (Index list = 0; list < lists; ++list) total += *list_at(list);
  Tensor result = allocate({total, 3}, DType::int64);
  auto* rows = reinterpret_cast<Index*>(view_of(result).data);
  for (Index list = 0; list < lists; ++list) {
    const Offset* kept = list_at(list);
    for (Offset i = 1; i <= kept[0]; ++i) {
      *rows++ = list / classes;
      *rows++ = list % classes;
      *rows++ = kept[i];
    }
  }
  return result;
}

}  // namespace convkit::detail

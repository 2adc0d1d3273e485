// Detection in the C API.
#include "convkit/vision.h"

#include <algorithm>

#include "call.h"

using namespace convkit;
using namespace convkit::c;

convkit_status convkit_non_max_suppression(convkit_context* context, const convkit_tensor* boxes,
                                           const convkit_tensor* scores,
                                           const convkit_suppression_options* options,
                                           convkit_tensor** result) {
  return compute(__func__, nullptr, result, [&] {
    const convkit_suppression_options given = or_defaults(options);
    NonMaxSuppressionOptions chosen = {.centered = given.centered != 0};
    if (given.iou_threshold != 0) chosen.iou_threshold = std::max(given.iou_threshold, 0.0);
    if (given.score_threshold != nullptr) chosen.score_threshold = *given.score_threshold;
    if (given.max_boxes != 0) chosen.max_boxes = given.max_boxes;
    return non_max_suppression(tensor_of(boxes, "boxes"), tensor_of(scores, "scores"), chosen,
                               context_of(context));
  });
}

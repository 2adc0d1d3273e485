// Binds convkit/vision.h.
#include "convkit/vision.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(vision) {
  define("gridSample", &grid_sample, "x, grid, options");
  define("affineGrid", &affine_grid, "theta, options");
  define("roiAlign", &roi_align, "x, boxes, options");
  define("nonMaxSuppression", &non_max_suppression, "boxes, scores, options");
}

}  // namespace convkit::bindings

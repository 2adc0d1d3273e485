// Binds convkit/vision.h.
#include "convkit/vision.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(vision) {
  define<&grid_sample>("gridSample", "x, grid, options");
  define<&affine_grid>("affineGrid", "theta, options");
  define<&roi_align>("roiAlign", "x, boxes, options");
  define<&non_max_suppression>("nonMaxSuppression", "boxes, scores, options");
}

}  // namespace convkit::bindings

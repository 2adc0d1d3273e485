// Binds convkit/window_ops.h.
#include "convkit/window_ops.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(window_ops) {
  define<&upsample>("upsample", "x, options");
  define<&dilate>("dilate", "x, kernel, options");
  define<&unfold>("unfold", "x, options");
  define<&fold>("fold", "columns, options");
  define<&upsample_backward>("upsampleBackward", "grad_output, x, options");
  define<&dilate_backward>("dilateBackward", "grad_output, x, kernel, options");
}

}  // namespace convkit::bindings

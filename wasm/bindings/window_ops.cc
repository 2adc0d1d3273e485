// Binds convkit/window_ops.h.
#include "convkit/window_ops.h"

#include "function.h"
#include "options.h"

namespace convkit::wasm {

CONVKIT_STRUCT(UpsampleOptions, layout, scale, out);
CONVKIT_STRUCT(DilateOptions, layout, stride, padding, dilation, out);
CONVKIT_STRUCT(UnfoldOptions, layout, window, stride, padding, dilation, out);
CONVKIT_STRUCT(FoldOptions, layout, size, stride, padding, dilation, out);
CONVKIT_STRUCT(UpsampleBackwardOptions, layout, scale);
CONVKIT_STRUCT(DilateBackwardOptions, layout, stride, padding, dilation, wrt);
CONVKIT_STRUCT(DilateGradients, input, kernel);

EMSCRIPTEN_BINDINGS(window_ops) {
  define("upsample", &upsample, "x, options");
  define("dilate", &dilate, "x, kernel, options");
  define("unfold", &unfold, "x, options");
  define("fold", &fold, "columns, options");
  define("upsampleBackward", &upsample_backward, "grad_output, x, options");
  define("dilateBackward", &dilate_backward, "grad_output, x, kernel, options");
}

}  // namespace convkit::wasm

// Binds convkit/autodiff.h.
#include "convkit/autodiff.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(autodiff) {
  define("valueAndGrad", &value_and_grad, "fn, parameters");
  define("detach", &detach, "x");
  define("clipGradNorm", &clip_grad_norm, "grads, maxNorm");
}

}  // namespace convkit::bindings

// Binds convkit/autodiff.h.
#include "convkit/autodiff.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(autodiff) {
  define<&value_and_grad>("valueAndGrad", "fn, parameters");
  define<&detach>("detach", "x");
  define<&clip_grad_norm>("clipGradNorm", "grads, maxNorm");
}

}  // namespace convkit::bindings

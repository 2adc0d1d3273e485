// Binds convkit/pool.h.
#include "convkit/pool.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(pool) {
  define<&max_pool>("maxPool", "x, options");
  define<&avg_pool>("avgPool", "x, options");
  define<&lp_pool>("lpPool", "x, options");
  define<&max_pool_backward>("maxPoolBackward", "grad_output, x, options");
  define<&avg_pool_backward>("avgPoolBackward", "grad_output, x, options");
  define<&lp_pool_backward>("lpPoolBackward", "grad_output, x, options");
}

}  // namespace convkit::bindings

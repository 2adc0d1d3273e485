// Binds convkit/pool.h.
#include "convkit/pool.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(pool) {
  define("maxPool", &max_pool, "x, options");
  define("avgPool", &avg_pool, "x, options");
  define("lpPool", &lp_pool, "x, options");
  define("maxPoolBackward", &max_pool_backward, "grad_output, x, options");
  define("avgPoolBackward", &avg_pool_backward, "grad_output, x, options");
  define("lpPoolBackward", &lp_pool_backward, "grad_output, x, options");
}

}  // namespace convkit::bindings

// Binds convkit/pool.h.
#include "convkit/pool.h"

#include "function.h"
#include "options.h"

namespace convkit::wasm {

CONVKIT_STRUCT(MaxPoolOptions, layout, window, stride, padding, dilation, ceil_mode, algorithm,
               out);
CONVKIT_STRUCT(AvgPoolOptions, layout, window, stride, padding, dilation, ceil_mode, algorithm,
               count_padding, out);
CONVKIT_STRUCT(LpPoolOptions, layout, window, stride, padding, dilation, ceil_mode, algorithm, p,
               out);
CONVKIT_STRUCT(MaxPoolBackwardOptions, layout, window, stride, padding, dilation, ceil_mode,
               algorithm);
CONVKIT_STRUCT(AvgPoolBackwardOptions, layout, window, stride, padding, dilation, ceil_mode,
               algorithm, count_padding);
CONVKIT_STRUCT(LpPoolBackwardOptions, layout, window, stride, padding, dilation, ceil_mode,
               algorithm, p);

EMSCRIPTEN_BINDINGS(pool) {
  define("maxPool", &max_pool, "x, options");
  define("avgPool", &avg_pool, "x, options");
  define("lpPool", &lp_pool, "x, options");
  define("maxPoolBackward", &max_pool_backward, "grad_output, x, options");
  define("avgPoolBackward", &avg_pool_backward, "grad_output, x, options");
  define("lpPoolBackward", &lp_pool_backward, "grad_output, x, options");
}

}  // namespace convkit::wasm

// Binds convkit/normalization.h.
#include "convkit/normalization.h"

#include "function.h"
#include "options.h"

namespace convkit::wasm {

CONVKIT_STRUCT(BatchNormOptions, layout, weight, bias, mean, variance, training, momentum, epsilon);
CONVKIT_STRUCT(GroupNormOptions, layout, groups, weight, bias, epsilon);
CONVKIT_STRUCT(LayerNormOptions, axes, weight, bias, epsilon);

EMSCRIPTEN_BINDINGS(normalization) {
  define("batchNorm", &batch_norm, "x, options");
  define("groupNorm", &group_norm, "x, options");
  define("layerNorm", &layer_norm, "x, options");
}

}  // namespace convkit::wasm

// Binds convkit/normalization.h.
#include "convkit/normalization.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(normalization) {
  define("batchNorm", &batch_norm, "x, options");
  define("groupNorm", &group_norm, "x, options");
  define("layerNorm", &layer_norm, "x, options");
}

}  // namespace convkit::bindings

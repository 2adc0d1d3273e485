// Binds convkit/normalization.h.
#include "convkit/normalization.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(normalization) {
  define<&batch_norm>("batchNorm", "x, options");
  define<&group_norm>("groupNorm", "x, options");
  define<&layer_norm>("layerNorm", "x, options");
}

}  // namespace convkit::bindings

// Binds convkit/indexing.h.
#include "convkit/indexing.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(indexing) {
  define<&gather>("gather", "x, indices, options");
  define<&index_select>("indexSelect", "x, indices, options");
  define<&scatter>("scatter", "x, indices, updates, options");
  define<&top_k>("topK", "x, k, options");
  define<&nonzero>("nonzero", "x");
}

}  // namespace convkit::bindings

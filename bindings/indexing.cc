// Binds convkit/indexing.h.
#include "convkit/indexing.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(indexing) {
  define("gather", &gather, "x, indices, options");
  define("indexSelect", &index_select, "x, indices, options");
  define("scatter", &scatter, "x, indices, updates, options");
  define("topK", &top_k, "x, k, options");
  define("nonzero", &nonzero, "x");
}

}  // namespace convkit::bindings

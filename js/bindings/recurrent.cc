// Binds convkit/recurrent.h.
#include "convkit/recurrent.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(recurrent) {
  define<&gru>("gru", "x, weights, options");
  define<&lstm>("lstm", "x, weights, options");
}

}  // namespace convkit::bindings

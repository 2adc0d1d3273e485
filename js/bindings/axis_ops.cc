// Binds convkit/axis_ops.h.
#include "convkit/axis_ops.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(axis_ops) {
  define<&sum>("sum", "x, options");
  define<&mean>("mean", "x, options");
  define<&max>("max", "x, options");
  define<&min>("min", "x, options");
  define<&argmax>("argmax", "x, options");
  define<&softmax>("softmax", "x, options");
  define<&log_softmax>("logSoftmax", "x, options");
  define<&concat>("concat", "tensors, options");
  define<&stack>("stack", "tensors, options");
  define<&split>("split", "x, options");
  define<&flip>("flip", "x, options");
  define<&argmin>("argmin", "x, options");
  define<&prod>("prod", "x, options");
  define<&norm>("norm", "x, options");
  define<&logsumexp>("logsumexp", "x, options");
  define<&cumsum>("cumsum", "x, options");
  define<&einsum>("einsum", "equation, tensors");
}

}  // namespace convkit::bindings

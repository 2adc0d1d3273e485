// Binds convkit/autodiff.h.
#include "convkit/autodiff.h"

#include "function.h"

namespace convkit::wasm {

EMSCRIPTEN_BINDINGS(autodiff) { define("valueAndGrad", &value_and_grad, "fn, parameters"); }

}  // namespace convkit::wasm

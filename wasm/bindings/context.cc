// Binds convkit/context.h.
#include "convkit/context.h"

#include "function.h"

namespace convkit::wasm {

EMSCRIPTEN_BINDINGS(context) {
  define("init", [](int threads) { default_context() = Context({.threads = threads}); }, "threads");
  define("info", &info, "");
  define("memory", [] { return memory(); }, "");
}

}  // namespace convkit::wasm

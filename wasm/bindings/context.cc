// Binds convkit/context.h.
#include "convkit/context.h"

#include "function.h"

namespace convkit::wasm {

CONVKIT_ENUM(Simd, ", sse2, avx2, avx512, neon, simd128, relaxed, portable");
CONVKIT_STRUCT(Info, simd, threads);
CONVKIT_STRUCT(Memory, tensors, bytes);

EMSCRIPTEN_BINDINGS(context) {
  define("init", [](int threads) { default_context() = Context({.threads = threads}); }, "threads");
  define("info", &info, "");
  define("memory", [] { return memory(); }, "");
}

}  // namespace convkit::wasm

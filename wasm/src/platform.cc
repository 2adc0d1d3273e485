// Implements core/platform.h for WebAssembly. It is compiled once for each binary.
#include "core/platform.h"

#include <emscripten/emscripten.h>
#include <emscripten/threading.h>

#include "core/worker_pool.h"

namespace convkit::detail::platform {

int cores() { return emscripten_num_logical_cores(); }

CallState& call_state() noexcept {
  thread_local CallState state;
  return state;
}

// An AudioWorklet has no `crypto`, which std::random_device would ask. Every host has Math.random.
std::uint64_t entropy() {
  std::uint64_t bits = 0;
  for (int i = 0; i < 3; ++i)
    bits = bits << 22 ^ static_cast<std::uint64_t>(emscripten_random() * 0x1p22F);
  return bits;
}

Simd simd_of_variant(int /*variant*/) {
#if defined(__wasm_relaxed_simd__)
  return Simd::relaxed;
#else
  return Simd::simd128;
#endif
}

const IntegerKernels* byte_dot_kernels(int /*variant*/) { return nullptr; }

Runtime start(int threads) {
  return {.pool = threads > 1 ? make_worker_pool(threads) : nullptr, .backend = nullptr};
}

// WebAssembly has one floating-point mode.
FloatMode::FloatMode(bool /*flush*/) noexcept {}
FloatMode::~FloatMode() = default;

}  // namespace convkit::detail::platform

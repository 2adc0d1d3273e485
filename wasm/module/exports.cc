// What the WebAssembly module exports, and the part of bindings/backend.h that is not JavaScript.
// A module serves one JavaScript thread, and an `Address` is a pointer into its memory.
#include <emscripten/em_macros.h>

#include <array>

#include "entries.h"

namespace convkit::bindings {
namespace {

std::array<Address, kMostSteadyOperands> steady_operands;

}  // namespace

Context& context() { return default_context(); }

void start_context(int threads) { default_context() = Context({.threads = threads}); }

void* object_at(Address address, const HandleType& /*type*/) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

extern "C" {

EMSCRIPTEN_KEEPALIVE Value names() { return function_names(); }

EMSCRIPTEN_KEEPALIVE Value call_function(std::uint32_t index, Value arguments) {
  return call(index, arguments);
}

EMSCRIPTEN_KEEPALIVE Value call_prepared(Address prepared, Address x, Address out) {
  return run_prepared(prepared, x, out);
}

EMSCRIPTEN_KEEPALIVE Address* operands() { return steady_operands.data(); }

EMSCRIPTEN_KEEPALIVE Value call_steady(Address model, Address stream) {
  return run_steady(model, stream, steady_operands.data());
}

/// Null where the elements cannot be copied in one piece.
EMSCRIPTEN_KEEPALIVE void* dense_address(Address tensor, bool writing) {
  return dense_elements(tensor, writing).value_or(std::span<std::byte>()).data();
}

EMSCRIPTEN_KEEPALIVE void release(const HandleType* type, void* object) { type->release(object); }
}

}  // namespace convkit::bindings

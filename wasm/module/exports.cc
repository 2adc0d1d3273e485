// The calls that come through Embind, the raw exports that take numbers alone, and the part of
// js/bindings/backend.h that is not JavaScript. A module serves one JavaScript thread, and an
// `Address` is a pointer into its memory.
#include <emscripten/em_macros.h>

#include <algorithm>
#include <array>

#include "binder.h"
#include "value.h"

namespace convkit::bindings {
namespace {

std::array<Address, kMostRunOperands> run_operands;

}  // namespace

emscripten::val call_with(const Definition& definition, const void* self,
                          std::initializer_list<emscripten::EM_VAL> arguments) {
  std::array<Value, kMostParameters> values = {};
  std::ranges::transform(arguments, values.begin(), convkit_adopt);
  const Value result = call(definition, self, [&](int place) { return values[place]; });
  return emscripten::val::take_ownership(convkit_handle_of(result));
}

void* borrow_self(const ClassDefinition& owner, emscripten::EM_VAL name, emscripten::EM_VAL value) {
  const Value method = convkit_adopt(name);
  const Value self = convkit_adopt(value);
  void* object = nullptr;
  guard("call", [&] { object = read_self(read_text(method, {"name"}).c_str(), owner, self); });
  return object;
}

Context& context() { return default_context(); }

void start_context(int threads) { default_context() = Context({.threads = threads}); }

void* object_at(Address address, const HandleType& /*type*/) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

extern "C" {

EMSCRIPTEN_KEEPALIVE Value call_prepared(Address prepared, Address x, Address out) {
  return run_prepared(prepared, x, out);
}

EMSCRIPTEN_KEEPALIVE Address* operands() { return run_operands.data(); }

EMSCRIPTEN_KEEPALIVE Value call_run_into(Address model, Address stream) {
  return run_into(model, stream, run_operands.data());
}

/// Null where the elements cannot be copied in one piece.
EMSCRIPTEN_KEEPALIVE void* dense_address(Address tensor, bool writing) {
  return dense_elements(tensor, writing).value_or(std::span<std::byte>()).data();
}

EMSCRIPTEN_KEEPALIVE void release(const HandleType* type, void* object) { type->release(object); }
}

}  // namespace convkit::bindings

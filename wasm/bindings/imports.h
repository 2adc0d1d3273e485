// What the bindings ask of JavaScript beyond Embind's `val`; wasm/glue/library.js defines these.
// A `list` is constant text such as "weight_layout, out", which JavaScript reads in camel case.
#pragma once

#include <emscripten/val.h>

#include <cstddef>

namespace convkit::wasm {

/// js/src/runtime/bridge.ts has the same order.
enum class Kind { absent, boolean, number, string, array, bytes, object, function, other };

/// The type of the object that a JavaScript handle owns. Its address identifies the type.
struct HandleType {
  void (*release)(void* pointer) noexcept;
};

using emscripten::EM_VAL;

extern "C" {
/// Makes `name` known to `call` in js/src/runtime/engine.ts.
void convkit_define(const char* name, const void* invoker, const void* target,
                    const char* parameters);
/// Leaves an error for JavaScript to throw once the running call has returned.
void convkit_fail(const char* code, const char* message);

Kind convkit_kind(EM_VAL value);
double convkit_number(EM_VAL value);
double convkit_length(EM_VAL array);
EM_VAL convkit_item(EM_VAL array, int index);

EM_VAL convkit_names(const char* list);
EM_VAL convkit_name(const char* list, int index);
/// Returns -1 if `value` is not in `list`.
int convkit_index_of(EM_VAL value, const char* list);
/// Calls the function of js/src/runtime/bridge.ts that `list` names at `index`.
EM_VAL convkit_bridge(const char* list, int index, EM_VAL first, EM_VAL second);

/// Returns null if `value` is not a handle of that type, and `type` itself if it has been disposed.
void* convkit_pointer(EM_VAL value, const HandleType* type);
EM_VAL convkit_new_resource(const HandleType* type, void* pointer);
EM_VAL convkit_new_tensor(const HandleType* type, void* pointer, int dtype, const double* shape,
                          int rank);

/// These copy bytes into a new `Uint8Array`, and out of one.
EM_VAL convkit_new_bytes(const void* data, std::size_t size);
void convkit_copy_bytes(EM_VAL bytes, void* into);
}

}  // namespace convkit::wasm

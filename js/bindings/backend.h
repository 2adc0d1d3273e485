// What the bindings ask of a back end. wasm/glue/library.js and wasm/module define these for
// WebAssembly, and native/node for Node-API.
// A `list` is constant text such as "weight_layout, out", which JavaScript reads in camel case.
#pragma once

#include <cstddef>
#include <cstdint>

#include "convkit/context.h"

namespace convkit::bindings {

/// A JavaScript value, valid until the running call returns. `Value()` is `undefined`.
enum class Value : std::uintptr_t {};

/// js/src/runtime/bridge.ts has the same order.
enum class Kind { absent, boolean, number, string, array, bytes, object, function, other };

/// The type of the object that a JavaScript handle owns. Its address identifies the type.
struct HandleType {
  /// For messages: "a Tensor".
  const char* expected;
  void* (*clone)(const void* object);
  void (*release)(void* object) noexcept;
};

/// The number by which a JavaScript handle refers to its object, never 0.
using Address = std::uint32_t;

/// Unwinds the running call when JavaScript already holds the error that it will throw.
struct Pending {};

/// The context of the JavaScript thread that is calling.
Context& context();
void start_context(int threads);

/// The live object of `type` at `address`.
void* object_at(Address address, const HandleType& type);

extern "C" {
/// Leaves an error for JavaScript to throw once the running call has returned.
void convkit_fail(const char* code, const char* message);

Kind convkit_kind(Value value);
/// Converts a number, a bigint or a boolean.
double convkit_number(Value value);
double convkit_length(Value array);
Value convkit_item(Value array, int index);

Value convkit_names(const char* list);
/// Returns -1 if `value` is not in `list`.
int convkit_index_of(Value value, const char* list);
/// Calls the function of js/src/runtime/bridge.ts that `list` names at `index`.
Value convkit_bridge(const char* list, int index, Value first, Value second);

/// Returns null if `value` is not a handle of that type, and `type` itself if it has been disposed.
void* convkit_object(Value value, const HandleType* type);
/// These two take `object` over.
Value convkit_new_resource(const HandleType* type, void* object);
Value convkit_new_tensor(const HandleType* type, void* object, int dtype, const double* shape,
                         int rank);

Value convkit_new_number(double number);
/// Bytes that are not UTF-8 become U+FFFD.
Value convkit_new_text(const char* text, std::size_t size);
/// Copies bytes into a new `Uint8Array`.
Value convkit_new_bytes(const void* data, std::size_t size);
/// Returns the size of a `Uint8Array`, or of a string in UTF-8.
double convkit_byte_length(Value source);
/// Copies the `size` bytes of the value that `convkit_byte_length` has just measured.
void convkit_copy_bytes(Value source, void* into, std::size_t size);
}

}  // namespace convkit::bindings

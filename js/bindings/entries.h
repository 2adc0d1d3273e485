// What a back end calls in the bindings, on behalf of js/src/runtime/engine.ts. These hand their
// errors to `convkit_fail`, and throw nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "backend.h"
#include "core/function_ref.h"

namespace convkit::bindings {

/// Runs `body`, and hands what it throws to JavaScript. A message that does not yet name a call
/// starts with `name`.
void guard(const char* name, detail::FunctionRef<void()> body);

inline constexpr std::size_t kMostParameters = 8;

struct ParameterType;
/// Calls `function` on the objects at `arguments`, and converts its result if that is `wanted`.
using Invoker = Value (*)(void (*function)(), void* const* arguments, bool wanted);

struct ClassDefinition {
  const char* name = nullptr;
  /// What messages call the object of a method: "the tensor".
  const char* self = nullptr;
  /// Null for a function that belongs to no class.
  const HandleType* type = nullptr;
};

/// A function or a method, as `define` and `define_class` give it to a back end.
struct Definition {
  const char* name;
  void (*function)();
  const char* parameters;
  /// Without a method's object. It ends with null.
  const ParameterType* const* types;
  Invoker invoker;
  ClassDefinition owner = {};
};

/// The object that `value` holds for the method `name`, or null after an error.
void* read_self(const char* name, const ClassDefinition& owner, Value value);
/// Calls a function, or a method on `self`. `argument` gives each argument by its place.
Value call(const Definition& definition, const void* self,
           detail::FunctionRef<Value(int)> argument);

/// `Operator.run` on live handles, where `out` may be 0. Numbers alone are cheaper to pass.
Value run_prepared(Address prepared, Address x, Address out);

/// js/src/runtime/run-into.ts has the same number.
inline constexpr std::size_t kMostRunOperands = 256;
/// Runs a model, or pushes into a stream, without allocating. `operands` are the inputs and then
/// the outputs. It gives false where the general path must serve, and otherwise the outputs that
/// fill only a part of their `out`, if there are any.
Value run_into(Address model, Address stream, const Address* operands);

/// Where a tensor's elements may be copied from or to in one piece, if they may.
std::optional<std::span<std::byte>> dense_elements(Address address, bool writing);

}  // namespace convkit::bindings

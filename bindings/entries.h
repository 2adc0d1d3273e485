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

/// An array of the names that `define` has been given.
Value function_names();
/// Calls the function at `index` of those names, with an array of arguments.
Value call(std::uint32_t index, Value values);

/// `Operator.run` on live handles, where `out` may be 0. Numbers alone are cheaper to pass.
Value run_prepared(Address prepared, Address x, Address out);

/// js/src/runtime/steady.ts has the same number.
inline constexpr std::size_t kMostSteadyOperands = 256;
/// Runs a model, or pushes into a stream, without allocating. `operands` are the inputs and then
/// the outputs. It gives false where the general path must serve, and otherwise the outputs that
/// fill only a part of their `out`, if there are any.
Value run_steady(Address model, Address stream, const Address* operands);

/// Where a tensor's elements may be copied from or to in one piece, if they may.
std::optional<std::span<std::byte>> dense_elements(Address address, bool writing);

}  // namespace convkit::bindings

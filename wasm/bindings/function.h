// Makes C++ functions callable from JavaScript, through Embind's one `call`:
//
//   EMSCRIPTEN_BINDINGS(conv) { define("conv", &conv, "x, weight, options"); }
//
// Functions of one signature share their code, and no exception leaves the module.
#pragma once

#include <emscripten/bind.h>

#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "convert.h"
#include "convkit/context.h"
#include "core/function_ref.h"
#include "options.h"

namespace convkit::wasm {

/// Runs `body`, and hands what it throws to JavaScript. A message that does not yet name a call
/// starts with `name`.
void guard(const char* name, detail::FunctionRef<void()> body);

struct Call {
  const char* name;
  void (*function)();
  const char* parameters;
  const Value& arguments;

  void read(std::initializer_list<Target> targets) const;
  /// The `out` of the options at `index`, which the call returns in place of a new handle.
  [[nodiscard]] Value out(int index) const;
};

/// Stands for a `Context&` parameter, which JavaScript does not pass.
struct DefaultContext {
  operator Context&() const { return default_context(); }
};

template <>
struct Convert<DefaultContext> {
  static void read(const Value& /*value*/, Name /*name*/, DefaultContext& /*into*/) {}
};

template <class Parameter>
using Stored = std::conditional_t<std::is_same_v<Parameter, Context&>, DefaultContext,
                                  std::remove_cvref_t<Parameter>>;

template <class T>
bool gives_out(const T& argument) {
  if constexpr (requires { Tensor(argument.out); }) return static_cast<bool>(argument.out);
  return false;
}

template <class Result, class... Parameters>
Value invoke(const Call& call) {
  auto* function = reinterpret_cast<Result (*)(Parameters...)>(call.function);
  const auto with = [&](Stored<Parameters>&&... arguments) {
    call.read({target(arguments)...});
    if constexpr (std::is_void_v<Result>) {
      function(static_cast<Parameters&&>(arguments)...);
      return Value();
    } else {
      int index = 0;
      const bool out = ((gives_out(arguments) || (++index, false)) || ...);
      const Result result = function(static_cast<Parameters&&>(arguments)...);
      return out ? call.out(index) : to_js(result);
    }
  };
  return with(Stored<Parameters>{}...);
}

/// `name` is what `call` in js/src/runtime/engine.ts asks for. A method's is such as
/// "Tensor.reshape", and its messages start with the part after the dot. `parameters` names the
/// arguments, for messages.
template <class Result, class... Parameters>
void define(const char* name, Result (*function)(Parameters...), const char* parameters) {
  convkit_define(name, reinterpret_cast<const void*>(&invoke<Result, Parameters...>),
                 reinterpret_cast<const void*>(function), parameters);
}

/// Defines a lambda that captures nothing.
template <class Lambda>
  requires std::is_class_v<Lambda>
void define(const char* name, Lambda lambda, const char* parameters) {
  define(name, +lambda, parameters);
}

/// The pointer that JavaScript holds as the number `address`.
template <class T>
T* pointer_from(std::uint32_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// Another C++ handle to the tensor whose `pointer` a JavaScript handle holds; 0 is `Tensor{}`.
Tensor tensor_from(std::uint32_t pointer);

}  // namespace convkit::wasm

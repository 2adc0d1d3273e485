// Makes C++ functions callable from JavaScript:
//
//   CONVKIT_BINDINGS(conv) { define("conv", &conv, "x, weight, options"); }
//
// One routine reads the arguments of them all, from a description of each parameter's type.
#pragma once

#include <cstddef>
#include <new>
#include <type_traits>
#include <utility>

#include "convert.h"
#include "entries.h"
#include "options.h"

namespace convkit::bindings {

/// Stands for a `Context&` parameter, which JavaScript does not pass.
struct CallersContext {
  operator Context&() const { return context(); }
};

template <>
struct Convert<CallersContext> {
  static void read(Value /*value*/, Name /*name*/, CallersContext& /*into*/) {}
};

template <class Parameter>
using Stored = std::conditional_t<std::is_same_v<Parameter, Context&>, CallersContext,
                                  std::remove_cvref_t<Parameter>>;

inline constexpr std::size_t kMostParameters = 8;
inline constexpr std::size_t kLargestParameter = 1024;

struct ParameterType {
  void (*construct)(void* place);
  void (*read)(Value value, Name name, void* object);
  /// Whether these are options whose `out` is given.
  bool (*gives_out)(const void* object);
  void (*destroy)(void* object);
};

inline void leave_as_is(void* /*object*/) {}
inline bool gives_no_out(const void* /*object*/) { return false; }

template <class T>
consteval ParameterType describe_parameter() {
  static_assert(sizeof(T) <= kLargestParameter && alignof(T) <= alignof(std::max_align_t));
  ParameterType type = {[](void* place) { new (place) T{}; }, &read_into<T>, &gives_no_out,
                        &leave_as_is};
  if constexpr (requires(T options) { Tensor(options.out); }) {
    type.gives_out = [](const void* object) {
      return static_cast<bool>(static_cast<const T*>(object)->out);
    };
  }
  if constexpr (!std::is_trivially_destructible_v<T>) {
    type.destroy = [](void* object) { static_cast<T*>(object)->~T(); };
  }
  return type;
}

template <class T>
inline constexpr ParameterType kParameterType = describe_parameter<T>();

/// It ends with null.
template <class... T>
inline constexpr const ParameterType* kParameterTypes[] = {&kParameterType<T>..., nullptr};

/// Calls `function` on the objects at `arguments`, and converts its result if that is `wanted`.
using Invoker = Value (*)(void (*function)(), void* const* arguments, bool wanted);

/// A parameter that is a reference is passed as a pointer, so the invokers of most functions
/// compile to the same code, which the linker merges.
template <class Result, class... Parameters>
Value invoke(void (*function)(), void* const* arguments, bool wanted) {
  const auto apply = [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    return reinterpret_cast<Result (*)(Parameters...)>(function)(
        static_cast<Parameters&&>(*static_cast<Stored<Parameters>*>(arguments[kIndex]))...);
  };
  if constexpr (std::is_void_v<Result>) {
    apply(std::index_sequence_for<Parameters...>());
    return {};
  } else {
    const Result result = apply(std::index_sequence_for<Parameters...>());
    return wanted ? to_js(result) : Value();
  }
}

void define(const char* name, void (*function)(), const char* parameters,
            const ParameterType* const* types, Invoker invoker);

/// `name` is what `call` in js/src/runtime/engine.ts asks for. A method's is such as
/// "Tensor.reshape", and its messages start with the part after the dot. `parameters` names the
/// arguments, for messages.
template <class Result, class... Parameters>
void define(const char* name, Result (*function)(Parameters...), const char* parameters) {
  static_assert(sizeof...(Parameters) <= kMostParameters);
  define(name, reinterpret_cast<void (*)()>(function), parameters,
         kParameterTypes<Stored<Parameters>...>, &invoke<Result, Parameters...>);
}

/// Defines a lambda that captures nothing.
template <class Lambda>
  requires std::is_class_v<Lambda>
void define(const char* name, Lambda lambda, const char* parameters) {
  define(name, +lambda, parameters);
}

/// The block after this runs once, when the bindings are loaded.
#define CONVKIT_BINDINGS(name)                                                 \
  static void define_##name();                                                 \
  [[maybe_unused]] static const bool name##_defined = (define_##name(), true); \
  static void define_##name()

/// The object that a JavaScript handle of the class `Class` holds.
template <class Class>
const Class& object_at(Address address) {
  return *static_cast<const Class*>(object_at(address, Convert<Class>::kType));
}

/// Another C++ handle to the tensor that a JavaScript handle holds; 0 is `Tensor{}`.
Tensor tensor_at(Address address);

}  // namespace convkit::bindings

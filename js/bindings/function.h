// Makes C++ functions callable from JavaScript:
//
//   CONVKIT_BINDINGS(conv) {
//     define<&conv>("conv", "x, weight, options");
//     define_class<Operator>("Operator", "the operator").method("run", [](…) { … }, "x, out");
//   }
//
// Each back end's binder.h turns these into its own: Embind's functions and classes in wasm, and a
// table in Node's addon. One routine reads the arguments of them all, from a description of each
// parameter's type.
#pragma once

#include <cstddef>
#include <new>
#include <type_traits>
#include <utility>

#include "binder.h"
#include "convert.h"
#include "entries.h"
#include "options.h"

namespace convkit::bindings {

/// Stands for a `Context&` parameter, which JavaScript does not pass.
struct CallersContext {
  operator Context&() const { return context(); }
};

template <class Parameter>
using Stored = std::conditional_t<std::is_same_v<Parameter, Context&>, CallersContext,
                                  std::remove_cvref_t<Parameter>>;

inline constexpr std::size_t kLargestParameter = 1024;

struct ParameterType {
  void (*construct)(void* place);
  /// Null for a parameter that JavaScript does not pass.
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
  ParameterType type = {[](void* place) { new (place) T{}; }, nullptr, &gives_no_out, &leave_as_is};
  if constexpr (!std::is_same_v<T, CallersContext>) type.read = &read_into<T>;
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

/// How many of these parameters JavaScript passes. The context comes last.
template <class... Parameters>
inline constexpr std::size_t kArity = (0 + ... + (std::is_same_v<Parameters, Context&> ? 0 : 1));

/// No two definitions have one `Key`.
template <class Key, class Result, class... Parameters>
void define_with_key(const char* name, Result (*function)(Parameters...), const char* parameters) {
  static_assert(sizeof...(Parameters) <= kMostParameters);
  bind_function<Key, kArity<Parameters...>>({name, reinterpret_cast<void (*)()>(function),
                                             parameters, kParameterTypes<Stored<Parameters>...>,
                                             &invoke<Result, Parameters...>});
}

/// `name` is what `call` in js/src/runtime/engine.ts asks for. If it has a dot, messages start with
/// the part after that. `parameters` names the arguments, for messages.
template <auto kFunction>
void define(const char* name, const char* parameters) {
  define_with_key<std::integral_constant<decltype(kFunction), kFunction>>(name, kFunction,
                                                                          parameters);
}

/// Defines a lambda that captures nothing.
template <class Lambda>
void define(const char* name, Lambda lambda, const char* parameters) {
  define_with_key<Lambda>(name, +lambda, parameters);
}

template <class Class>
class ClassDefiner {
 public:
  explicit ClassDefiner(const ClassDefinition& owner) : owner_(owner), binder_(owner) {}

  /// `lambda` captures nothing, and takes the object first. JavaScript calls it as "Class.name".
  template <class Lambda>
  ClassDefiner& method(const char* name, Lambda lambda, const char* parameters = "") {
    add<Lambda>(name, +lambda, parameters);
    return *this;
  }

 private:
  template <class Key, class Result, class... Parameters>
  void add(const char* name, Result (*function)(const Class&, Parameters...),
           const char* parameters) {
    binder_.template bind_method<Key, kArity<Parameters...>>(
        {name, reinterpret_cast<void (*)()>(function), parameters,
         kParameterTypes<Stored<Parameters>...>, &invoke<Result, const Class&, Parameters...>,
         owner_});
  }

  ClassDefinition owner_;
  ClassBinder<Class> binder_;
};

/// Each class that JavaScript holds is defined once. `self` is what messages call its object.
template <class Class>
ClassDefiner<Class> define_class(const char* name, const char* self) {
  return ClassDefiner<Class>({name, self, &kHandleType<Class>});
}

/// The object that a JavaScript handle of the class `Class` holds.
template <class Class>
const Class& object_at(Address address) {
  return *static_cast<const Class*>(object_at(address, kHandleType<Class>));
}

/// Another C++ handle to the tensor that a JavaScript handle holds; 0 is `Tensor{}`.
Tensor tensor_at(Address address);

}  // namespace convkit::bindings

// A borrowed callable: passes a lambda on without an allocation or a template.
#pragma once

#include <type_traits>
#include <utility>

namespace convkit::detail {

template <class Signature>
class FunctionRef;

/// The callable must outlive the reference, so this is a type for parameters.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  FunctionRef() = default;
  template <class F>
    requires(!std::is_same_v<F, FunctionRef> && std::is_invocable_v<const F&, Args...>)
  FunctionRef(const F& callable)
      : callable_(static_cast<const void*>(&callable)),
        call_([](const void* f, Args... args) -> Result {
          return (*static_cast<const F*>(f))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }
  explicit operator bool() const { return call_ != nullptr; }

 private:
  const void* callable_ = nullptr;
  Result (*call_)(const void*, Args...) = nullptr;
};

}  // namespace convkit::detail

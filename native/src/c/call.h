// What the functions of the C API share: the handles, the checks of C's arguments, and the way from
// exceptions to statuses. They use only the public C++ API, which checks all else.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "convkit/c_api.h"
#include "convkit/options.h"
#include "convkit/tensor.h"

/// Other handles hold a copy of their context's, and so keep a lent pool's adapter alive.
struct convkit_context {
  std::shared_ptr<convkit::ThreadPool> pool;
  convkit::Context context;
};

struct convkit_tensor {
  convkit::Tensor tensor;
};

namespace convkit::c {

/// Throws `invalid_argument`, with a message to which `guard` adds the C function's name.
[[noreturn]] void misuse(const std::string& message);

/// Keeps the message of the exception that is being handled, and returns its status.
convkit_status report(const char* function) noexcept;

/// The body of each C function that can fail.
template <class Body>
convkit_status guard(const char* function, const Body& body) noexcept {
  try {
    body();
    return CONVKIT_OK;
  } catch (...) {
    return report(function);
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) misuse(std::string(name) + " is NULL");
  return *pointer;
}

/// The body of a function that makes a handle, which `body` returns by value.
template <class Handle, class Body>
convkit_status create(const char* function, Handle** result, const Body& body) noexcept {
  return guard(function, [&] {
    required(result, "the place for the result") = nullptr;
    *result = new Handle(body());  // NOLINT(bugprone-unhandled-exception-at-new): `guard` does.
  });
}

/// The body of an operator, which needs no place for its result if it has an `out`.
template <class Body>
convkit_status compute(const char* function, const convkit_tensor* out, convkit_tensor** result,
                       const Body& body) noexcept {
  if (out != nullptr && result == nullptr) return guard(function, body);
  return create(function, result, [&] { return convkit_tensor{body()}; });
}

template <class Options>
Options or_defaults(const Options* options) {
  return options != nullptr ? *options : Options{};
}

template <class T>
std::span<T> array_of(T* first, std::size_t count, const char* name) {
  return {count > 0 ? &required(first, name) : nullptr, count};
}

inline std::string text_of(const char* text, const char* name) { return &required(text, name); }

inline const Tensor& tensor_of(const convkit_tensor* tensor, const char* name) {
  return required(tensor, name).tensor;
}

inline Tensor optional_tensor(const convkit_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor : Tensor();
}

inline Context& context_of(convkit_context* context) {
  return context != nullptr ? context->context : default_context();
}

inline convkit_context copy_of(const convkit_context* context) {
  return context != nullptr ? *context : convkit_context{nullptr, default_context()};
}

/// Returns `value` if it is from 0 to `last`.
std::int32_t in_range(std::int32_t value, std::int32_t last, const char* name);

/// For a C enum that has the numbers of the C++ one, whose last value is `last`.
template <class Enum>
Enum enum_of(std::int32_t value, Enum last, const char* name) {
  return static_cast<Enum>(in_range(value, static_cast<std::int32_t>(last), name));
}

inline Layout layout_of(convkit_layout layout) {
  return enum_of(layout, Layout::channels_first, "layout");
}

inline Algorithm algorithm_of(convkit_algorithm algorithm) {
  return enum_of(algorithm, Algorithm::fft, "algorithm");
}

Dims dims_of(std::int32_t rank, const std::int64_t* values, const char* name);

/// Refuses an option that is set, in a struct that several functions share, for one that lacks it.
void refuse_if(bool is_set, const char* name);

}  // namespace convkit::c

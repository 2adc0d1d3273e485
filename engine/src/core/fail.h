// Messages and errors. Each message starts with the name of the public call that is running.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "convkit/dims.h"
#include "convkit/error.h"
#include "convkit/tensor.h"
#include "core/function_ref.h"

namespace convkit::detail {

/// A value for a `{}` in a message. It borrows text and shapes.
class Arg {
 public:
  template <std::integral T>
  Arg(T value) : kind_(Kind::integer), integer_(static_cast<std::int64_t>(value)) {}
  Arg(double value) : kind_(Kind::real), real_(value) {}
  Arg(const Dims& dims) : kind_(Kind::dims), dims_(&dims) {}
  Arg(std::string_view text) : kind_(Kind::text), length_(text.size()), text_(text.data()) {}
  Arg(const std::string& text) : Arg(std::string_view(text)) {}
  Arg(const char* text) : kind_(Kind::c_text), text_(text) {}
  Arg(DType dtype) : Arg(to_string(dtype)) {}

  void append_to(std::string& text) const;

 private:
  enum class Kind { integer, real, dims, text, c_text };
  Kind kind_;
  std::size_t length_ = 0;
  union {
    std::int64_t integer_;
    double real_;
    const Dims* dims_;
    const char* text_;
  };
};

using Args = std::initializer_list<Arg>;

/// `pattern` with each `{}` replaced by the next of `args`.
std::string format(const char* pattern, Args args = {});

/// Throws `invalid_argument`: `fail("stride must be at least 1, got {}", {stride})`.
[[noreturn]] void fail(const char* pattern, Args args = {});
[[noreturn]] void fail(ErrorCode code, const char* pattern, Args args = {});

/// Runs `body` as the public call `name`, which starts its messages, and turns a failed allocation
/// into `out_of_memory`. Within another call, that call's name stays.
void run_named(const char* name, FunctionRef<void()> body);

/// The name of the public call that is running, or an empty one.
const char* running_call_name() noexcept;

/// Replaces the running call's name while it lives. Null suspends it, for a user's callback.
class CallName {
 public:
  explicit CallName(const char* name) noexcept;
  CallName(const CallName&) = delete;
  CallName& operator=(const CallName&) = delete;
  ~CallName();

 private:
  const char* outer_;
};

}  // namespace convkit::detail

// Messages and errors. Each message starts with the name of the public call that is running.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

#include "convkit/dims.h"
#include "convkit/error.h"
#include "convkit/tensor.h"
#include "core/function_ref.h"

namespace convkit::detail {

/// The values for the `{}` in a message. It borrows text and shapes. Hundreds of calls build one,
/// so it takes a single store for each value, and one more for all their kinds.
class Args {
 public:
  Args() = default;
  template <class... T>
    requires(!std::same_as<T, Args> && ...)
  [[gnu::always_inline]] Args(const T&... values) {
    static_assert(sizeof...(T) <= kMost);
    unsigned place = 0;
    ((kinds_ |= static_cast<unsigned>(store(slots_[place], values)) << kKindBits * place, ++place),
     ...);
  }

  /// Appends the value at `place`, or returns false if there is none.
  bool append_to(std::string& text, unsigned place) const;

 private:
  static constexpr unsigned kMost = 7;
  static constexpr unsigned kKindBits = 4;
  enum class Kind : std::uint8_t { none, integer, size, real, dims, dtype, c_text, string, view };
  union Slot {
    std::int64_t integer;
    std::size_t size;
    double real;
    DType dtype;
    const void* pointer;
  };

  template <std::integral T>
  [[gnu::always_inline]] static Kind store(Slot& slot, T value) {
    if constexpr (std::same_as<T, std::size_t>) return slot.size = value, Kind::size;
    return slot.integer = static_cast<std::int64_t>(value), Kind::integer;
  }
  [[gnu::always_inline]] static Kind store(Slot& slot, double value) {
    return slot.real = value, Kind::real;
  }
  [[gnu::always_inline]] static Kind store(Slot& slot, DType value) {
    return slot.dtype = value, Kind::dtype;
  }
  [[gnu::always_inline]] static Kind store(Slot& slot, const char* text) {
    return slot.pointer = text, Kind::c_text;
  }
  [[gnu::always_inline]] static Kind store(Slot& slot, const Dims& dims) {
    return slot.pointer = &dims, Kind::dims;
  }
  [[gnu::always_inline]] static Kind store(Slot& slot, const std::string& text) {
    return slot.pointer = &text, Kind::string;
  }
  [[gnu::always_inline]] static Kind store(Slot& slot, const std::string_view& text) {
    return slot.pointer = &text, Kind::view;
  }

  unsigned kinds_ = 0;
  Slot slots_[kMost];
};

/// `pattern` with each `{}` replaced by the next of `args`.
std::string format(const char* pattern, const Args& args = {});

/// Throws `invalid_argument`: `fail("stride must be at least 1, got {}", {stride})`.
[[noreturn]] void fail(const char* message);
[[noreturn]] void fail(const char* pattern, const Args& args);
[[noreturn]] void fail(ErrorCode code, const char* message);
[[noreturn]] void fail(ErrorCode code, const char* pattern, const Args& args);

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

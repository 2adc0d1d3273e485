#include "core/fail.h"

#include "core/platform.h"

#include <array>
#include <cmath>
#include <new>
#include <stdexcept>
#include <utility>

namespace convkit {

const char* to_string(ErrorCode code) noexcept {
  static constexpr std::array kNames = {"invalid-argument", "unsupported",     "out-of-memory",
                                        "disposed",         "not-initialized", "bad-model",
                                        "load-failed",      "aborted",         "internal"};
  const auto index = static_cast<std::size_t>(code);
  return index < kNames.size() ? kNames[index] : "unknown";
}

Error::Error(ErrorCode code, std::string message)
    : code_(code), message_(std::make_shared<const std::string>(std::move(message))) {}

const char* Error::what() const noexcept { return message_ ? message_->c_str() : to_string(code_); }

namespace detail {
namespace {

const char*& running_call() { return platform::call_state().name; }

void append_integer(std::string& text, std::int64_t value) {
  if (value < 0) text += '-';
  const auto magnitude = static_cast<std::uint64_t>(value);
  const std::size_t first = text.size();
  std::uint64_t rest = value < 0 ? 0 - magnitude : magnitude;
  do {
    text.insert(first, 1, static_cast<char>('0' + rest % 10));
    rest /= 10;
  } while (rest > 0);
}

// Nine decimals, without printf, which would add 5 KB to the download.
void append_real(std::string& text, double value) {
  if (std::isnan(value)) {
    text += "NaN";
    return;
  }
  if (value < 0) text += '-';
  value = std::abs(value);
  if (std::isinf(value)) {
    text += "Infinity";
    return;
  }
  int exponent = 0;
  if (value >= 1e9 || (value > 0 && value < 1e-3)) {
    for (; value >= 10; ++exponent) value /= 10;
    for (; value < 1; --exponent) value *= 10;
  }
  constexpr std::int64_t kScale = 1000000000;
  const auto scaled = static_cast<std::int64_t>(std::rint(value * kScale));
  append_integer(text, scaled / kScale);
  if (scaled % kScale != 0) text += '.';
  for (std::int64_t rest = scaled % kScale; rest != 0; rest = rest * 10 % kScale) {
    text += static_cast<char>('0' + rest * 10 / kScale);
  }
  if (exponent != 0) {
    text += 'e';
    append_integer(text, exponent);
  }
}

void append_dims(std::string& text, const Dims& dims) {
  text += '[';
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (i > 0) text += ", ";
    append_integer(text, dims[i]);
  }
  text += ']';
}

Error named_error(ErrorCode code, const char* pattern, const Args& args) noexcept {
  try {
    std::string message = format(pattern, args);
    if (running_call() != nullptr) message = format("{}: {}", {running_call(), message});
    return {code, std::move(message)};
  } catch (const std::exception&) {
    return Error(ErrorCode::out_of_memory);
  }
}

}  // namespace

bool Args::append_to(std::string& text, unsigned place) const {
  if (place >= kMost) return false;
  const Slot& slot = slots_[place];
  switch (static_cast<Kind>(kinds_ >> kKindBits * place & ((1U << kKindBits) - 1))) {
    case Kind::none:
      return false;
    case Kind::integer:
      append_integer(text, slot.integer);
      break;
    case Kind::size:
      append_integer(text, static_cast<std::int64_t>(slot.size));
      break;
    case Kind::real:
      append_real(text, slot.real);
      break;
    case Kind::dims:
      append_dims(text, *static_cast<const Dims*>(slot.pointer));
      break;
    case Kind::dtype:
      text += to_string(slot.dtype);
      break;
    case Kind::c_text:
      text += static_cast<const char*>(slot.pointer);
      break;
    case Kind::string:
      text += *static_cast<const std::string*>(slot.pointer);
      break;
    case Kind::view:
      text += *static_cast<const std::string_view*>(slot.pointer);
      break;
  }
  return true;
}

std::string format(const char* pattern, const Args& args) {
  std::string text;
  for (unsigned next = 0; *pattern != '\0'; ++pattern) {
    if (pattern[0] == '{' && pattern[1] == '}' && args.append_to(text, next++)) {
      ++pattern;
    } else {
      text += *pattern;
    }
  }
  return text;
}

void fail(const char* message) { fail(message, {}); }

void fail(const char* pattern, const Args& args) {
  fail(ErrorCode::invalid_argument, pattern, args);
}

void fail(ErrorCode code, const char* message) { fail(code, message, {}); }

void fail(ErrorCode code, const char* pattern, const Args& args) {
  throw named_error(code, pattern, args);
}

void run_named(const char* name, FunctionRef<void()> body) {
  const char* const outer = running_call();
  const CallName scope(outer != nullptr ? outer : name);
  try {
    body();
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, "out of memory");
  } catch (const std::length_error&) {
    fail(ErrorCode::out_of_memory, "out of memory");
  }
}

const char* running_call_name() noexcept { return running_call() != nullptr ? running_call() : ""; }

CallName::CallName(const char* name) noexcept : outer_(std::exchange(running_call(), name)) {}

CallName::~CallName() { running_call() = outer_; }

}  // namespace detail
}  // namespace convkit

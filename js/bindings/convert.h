// How each C++ type crosses to and from JavaScript: `Convert<T>` has `read`, `write`, or both.
// The conversions of public enums and structs are generated from their headers.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "convkit/tensor.h"
#include "core/fail.h"
#include "value.h"

namespace convkit::bindings {

template <class T>
struct Convert;

template <class T>
T from_js(Value value, Name name) {
  T object{};
  Convert<T>::read(value, name, object);
  return object;
}

template <class T>
Value to_js(const T& object) {
  return Convert<T>::write(object);
}

template <class T>
void read_into(Value value, Name name, void* object) {
  Convert<T>::read(value, name, *static_cast<T*>(object));
}

/// A value passed as it is.
template <>
struct Convert<Value> {
  static void read(Value value, Name /*name*/, Value& into) { into = value; }
  static Value write(Value value) { return value; }
};

template <>
struct Convert<bool> {
  static void read(Value value, Name name, bool& into) { into = read_boolean(value, name); }
  static Value write(bool flag) { return new_boolean(flag); }
};

/// Numbers of every C++ type are JavaScript numbers, never bigints.
template <class T>
  requires std::is_arithmetic_v<T>
struct Convert<T> {
  static void read(Value value, Name name, T& into) {
    if constexpr (std::is_integral_v<T>) {
      constexpr double kBound = 0x1p62;  // Exact as a double, unlike the ends of 64-bit types.
      constexpr auto kLeast = std::max(static_cast<double>(std::numeric_limits<T>::min()), -kBound);
      constexpr auto kMost = std::min(static_cast<double>(std::numeric_limits<T>::max()), kBound);
      into = static_cast<T>(read_integer(value, name, kLeast, kMost));
    } else {
      into = static_cast<T>(read_number(value, name));
    }
  }
  static Value write(T number) { return convkit_new_number(static_cast<double>(number)); }
};

template <>
struct Convert<std::string> {
  static void read(Value value, Name name, std::string& into) { into = read_text(value, name); }
  static Value write(const std::string& text) { return new_text(text); }
};

template <class Class>
inline constexpr HandleType kHandleType = {
    Convert<Class>::kExpected,
    [](const void* object) -> void* { return new Class(*static_cast<const Class*>(object)); },
    [](void* object) noexcept { delete static_cast<Class*>(object); }};

/// `undefined` and `null` are `Tensor{}`. Each tensor written is a new JavaScript handle.
template <>
struct Convert<Tensor> {
  static constexpr const char* kExpected = "a Tensor";
  static void read(Value value, Name name, Tensor& into);
  static Value write(const Tensor& tensor);
};

template <>
struct Convert<Dims> {
  static void read(Value value, Name name, Dims& into);
  static Value write(const Dims& dims);
};

template <class T>
struct Convert<std::optional<T>> {
  static void read(Value value, Name name, std::optional<T>& into) {
    if (kind_of(value) != Kind::absent) Convert<T>::read(value, name, into.emplace());
  }
};

/// An array, or for a vector of bytes a `Uint8Array`.
template <class T>
struct Convert<std::vector<T>> {
  static constexpr bool kBytes = std::same_as<T, std::uint8_t>;

  static void read(Value value, Name name, std::vector<T>& into) {
    into.clear();
    if constexpr (kBytes) {
      read_bytes(value, name, [&](std::size_t size) -> void* {
        into.resize(size);
        return into.data();
      });
    } else {
      read_items(value, name,
                 [&](Value each) { Convert<T>::read(each, name, into.emplace_back()); });
    }
  }
  static Value write(const std::vector<T>& items) {
    if constexpr (kBytes) {
      return convkit_new_bytes(items.data(), items.size());
    } else {
      const Value array = new_array({});
      for (const T& each : items) append(array, to_js(each));
      return array;
    }
  }
};

template <class T, std::size_t kSize>
struct Convert<std::array<T, kSize>> {
  static void read(Value value, Name name, std::array<T, kSize>& into) {
    const auto items = from_js<std::vector<T>>(value, name);
    if (items.size() != kSize)
      mismatch(value, name, detail::format("an array of {} numbers", {kSize}));
    std::ranges::copy(items, into.begin());
  }
};

/// A plain object.
template <class T, class Less>
struct Convert<std::map<std::string, T, Less>> {
  static void read(Value value, Name name, std::map<std::string, T, Less>& into) {
    read_entries(value, name, [&](std::string& key, Value each, Name label) {
      const auto [entry, added] = into.try_emplace(std::move(key));
      // Every lone surrogate becomes U+FFFD.
      if (!added) detail::fail("two names are both '{}' in UTF-8", {entry->first});
      Convert<T>::read(each, label, entry->second);
    });
  }
  static Value write(const std::map<std::string, T, Less>& named) {
    const Value keys = new_array({});
    const Value values = new_array({});
    for (const auto& [key, each] : named) {
      append(keys, new_text(key));
      append(values, to_js(each));
    }
    return new_object(keys, values);
  }
};

/// A user's function. It may throw, and may call convkit. Like any `Value`, it must not be kept
/// beyond the call that was given it.
template <class Result, class... Args>
struct Convert<std::function<Result(Args...)>> {
  static void read(Value value, Name name, std::function<Result(Args...)>& into) {
    into = [function = read_function(value, name)](Args... arguments) {
      [[maybe_unused]] const Value result = call_back(function, {to_js(arguments)...});
      if constexpr (!std::is_void_v<Result>) return from_js<Result>(result, {"its result"});
    };
  }
};

template <class Enum>
struct ConvertEnum {
  static void read(Value value, Name name, Enum& into) {
    into = static_cast<Enum>(read_choice(value, name, Convert<Enum>::kChoices));
  }
  static Value write(Enum choice) {
    return new_choice(Convert<Enum>::kChoices, static_cast<int>(choice));
  }
};

/// `Convert<Struct>` has the fields' names in `kFields`. `kReaders` and `visit` have the fields in
/// that order.
template <class Struct>
struct ConvertStruct {
  static void read(Value value, Name name, Struct& into) {
    read_fields(value, name, Convert<Struct>::kFields, Convert<Struct>::template kReaders<Struct>,
                &into);
  }
  static Value write(const Struct& object) {
    return Convert<Struct>::visit(object, [](const auto&... fields) {
      return new_object(Convert<Struct>::kFields, {to_js(fields)...});
    });
  }
};

/// A call works on its own copy of the C++ handle, so a callback may dispose of JavaScript's.
template <class Class>
struct ConvertHandle {
  static void read(Value value, Name name, Class& into) {
    into = *static_cast<Class*>(read_handle(value, name, kHandleType<Class>));
  }
  static Value write(const Class& handle) {
    return convkit_new_resource(&kHandleType<Class>, new Class(handle));
  }
};

#define CONVKIT_FIELD(Struct, field) {offsetof(Struct, field), &read_into<decltype(Struct::field)>}

/// Spells an enum's values in order: `CONVKIT_ENUM(Activation, ", relu, relu6")`. An empty name is
/// a default that JavaScript gets by leaving the option out.
#define CONVKIT_ENUM(Enum, choices)                    \
  template <>                                          \
  struct Convert<Enum> : ConvertEnum<Enum> {           \
    static constexpr const char* kChoices = (choices); \
  }

/// A copyable class that JavaScript holds in a `Handle`: `CONVKIT_HANDLE(Model, "a Model")`.
#define CONVKIT_HANDLE(Class, expected)                  \
  template <>                                            \
  struct Convert<Class> : ConvertHandle<Class> {         \
    static constexpr const char* kExpected = (expected); \
  }

}  // namespace convkit::bindings

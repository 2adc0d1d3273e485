#include "value.h"

#include <climits>
#include <cmath>

#include "core/fail.h"
#include "core/platform.h"

namespace convkit::bindings {
namespace {

using detail::fail;

/// The functions of js/src/runtime/bridge.ts that take and give values.
enum class Bridge {
  describe,
  quote,
  unknown_option,
  fields,
  keys,
  values,
  bytes,
  out,
  null,
  boolean,
  array,
  append,
  zip,
  call_back,
};
constexpr const char* kBridge =
    "describe, quote, unknown_option, fields, keys, values, bytes, out, null, boolean, array, "
    "append, zip, call_back";

Value bridge(Bridge function, Value first = {}, Value second = {}) {
  return convkit_bridge(kBridge, static_cast<int>(function), first, second);
}

/// `source` is a string or a `Uint8Array`.
void copy_bytes(Value source, detail::FunctionRef<void*(std::size_t)> reserve) {
  const double length = convkit_byte_length(source);
  if (length > static_cast<double>(PTRDIFF_MAX)) {
    fail(ErrorCode::out_of_memory, "{} bytes are over 2 GB", {length});
  }
  const auto size = static_cast<std::size_t>(length);
  convkit_copy_bytes(source, reserve(size), size);
}

std::string text_of(Value string) {
  std::string text;
  copy_bytes(string, [&](std::size_t size) -> void* {
    text.resize(size);
    return text.data();
  });
  return text;
}

/// A name with an index of -1 is a key from the user, and `list` is its text.
std::string spell(Name name) {
  return name.index < 0 ? detail::format("'{}'", {name.list})
                        : text_of(new_choice(name.list, name.index));
}

}  // namespace

Kind kind_of(Value value) { return convkit_kind(value); }

void mismatch(Value value, Name name, std::string_view expected) {
  fail("{} must be {}, got {}", {spell(name), expected, text_of(bridge(Bridge::describe, value))});
}

bool read_boolean(Value value, Name name) {
  if (kind_of(value) != Kind::boolean) mismatch(value, name, "true or false");
  return convkit_number(value) != 0;
}

double read_number(Value value, Name name) {
  if (kind_of(value) != Kind::number) mismatch(value, name, "a number");
  return convkit_number(value);
}

std::int64_t read_integer(Value value, Name name, double least, double most) {
  const double number = kind_of(value) == Kind::number ? convkit_number(value) : NAN;
  if (number != std::floor(number) || std::isinf(number)) mismatch(value, name, "a whole number");
  if (number < least || number > most) {
    mismatch(value, name,
             number < least ? detail::format("at least {}", {static_cast<std::int64_t>(least)})
                            : detail::format("at most {}", {static_cast<std::int64_t>(most)}));
  }
  return static_cast<std::int64_t>(number);
}

std::string read_text(Value value, Name name) {
  if (kind_of(value) != Kind::string) mismatch(value, name, "a string");
  return text_of(value);
}

int read_choice(Value value, Name name, const char* choices) {
  const int index = convkit_index_of(value, choices);
  if (index < 0) mismatch(value, name, text_of(bridge(Bridge::quote, convkit_names(choices))));
  return index;
}

void read_bytes(Value value, Name name, detail::FunctionRef<void*(std::size_t)> reserve) {
  if (kind_of(value) != Kind::bytes) mismatch(value, name, "a Uint8Array or an ArrayBuffer");
  copy_bytes(bridge(Bridge::bytes, value), reserve);
}

void read_items(Value array, Name name, detail::FunctionRef<void(const Value&)> each) {
  if (kind_of(array) != Kind::array) mismatch(array, name, "an array");
  const double length = convkit_length(array);
  if (length > INT_MAX) mismatch(array, name, "a shorter array");
  for (int i = 0; i < length; ++i) each(item(array, i));
}

void read_entries(Value object, Name name,
                  detail::FunctionRef<void(std::string&, const Value&, Name)> each) {
  if (kind_of(object) != Kind::object) mismatch(object, name, "a plain object");
  const Value values = bridge(Bridge::values, object);
  int index = 0;
  read_items(bridge(Bridge::keys, object), name, [&](Value string) {
    std::string key = text_of(string);
    const std::string label = key;
    each(key, item(values, index++), {label.c_str(), -1});
  });
}

void* read_handle(Value value, Name name, const HandleType& type) {
  void* object = convkit_object(value, &type);
  if (object == nullptr) mismatch(value, name, type.expected);
  if (object == &type)
    fail(ErrorCode::disposed, "{} has been disposed, by dispose() or at the end of a scope",
         {spell(name)});
  return object;
}

Value read_function(Value value, Name name) {
  if (kind_of(value) != Kind::function) mismatch(value, name, "a function");
  return value;
}

void read_fields(Value options, Name name, const char* names, std::span<const Field> fields,
                 void* object) {
  const Kind kind = kind_of(options);
  if (kind == Kind::absent) return;
  if (kind != Kind::object) mismatch(options, name, "a plain object");
  const Value known = convkit_names(names);
  // `given` is the first unknown key, or else alternates between a field's index and its value.
  const Value given = bridge(Bridge::fields, options, known);
  if (kind_of(given) == Kind::string) {
    fail("{}", {text_of(bridge(Bridge::unknown_option, given, known))});
  }
  const double length = convkit_length(given);
  for (int i = 0; i < length; i += 2) {
    const auto last = static_cast<double>(fields.size()) - 1;
    const auto index = static_cast<int>(read_integer(item(given, i), name, 0, last));
    const Field& field = fields[static_cast<std::size_t>(index)];
    field.read(item(given, i + 1), {names, index}, static_cast<std::byte*>(object) + field.offset);
  }
}

Value item(Value array, int index) { return convkit_item(array, index); }

Value out_of(Value options) { return bridge(Bridge::out, options); }

Value new_null() { return bridge(Bridge::null); }

Value new_boolean(bool flag) { return bridge(Bridge::boolean, convkit_new_number(flag ? 1 : 0)); }

Value new_text(std::string_view text) { return convkit_new_text(text.data(), text.size()); }

Value new_choice(const char* choices, int index) { return item(convkit_names(choices), index); }

Value new_array(std::initializer_list<Value> items) {
  const Value array = bridge(Bridge::array);
  for (const Value each : items) append(array, each);
  return array;
}

void append(Value array, Value item) { bridge(Bridge::append, array, item); }

Value new_object(const char* names, std::initializer_list<Value> values) {
  return new_object(convkit_names(names), new_array(values));
}

Value new_object(Value keys, Value values) { return bridge(Bridge::zip, keys, values); }

Value call_back(Value function, std::initializer_list<Value> arguments) {
  // Each level keeps frames on wasm's stack of 1 MB, whose end nothing else guards.
  constexpr int kDeepestCallbacks = 16;
  static thread_local int depth = 0;
  if (depth == kDeepestCallbacks) {
    fail(ErrorCode::unsupported, "callbacks that call convkit may nest {} deep", {depth});
  }
  const detail::CallName suspended(nullptr);
  const detail::platform::FloatMode with_denormals(false);
  const Value list = new_array(arguments);
  ++depth;
  // What the function throws comes back as an absent result, and not as an exception.
  const Value result = bridge(Bridge::call_back, function, list);
  --depth;
  if (kind_of(result) == Kind::absent) throw Pending{};
  return item(result, 0);
}

}  // namespace convkit::bindings

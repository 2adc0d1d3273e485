#include "value.h"

#include <cmath>

#include "core/fail.h"

namespace convkit::wasm {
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
  text,
  append,
  zip,
  call_back,
};
constexpr const char* kBridge =
    "describe, quote, unknown_option, fields, keys, values, bytes, text, append, zip, call_back";

Value bridge(Bridge function, const Value& first, const Value& second = Value()) {
  return Value::take_ownership(
      convkit_bridge(kBridge, static_cast<int>(function), first.as_handle(), second.as_handle()));
}

Value names_in(const char* list) { return Value::take_ownership(convkit_names(list)); }

double length_of(const Value& array) { return convkit_length(array.as_handle()); }

void copy_bytes(const Value& source, detail::FunctionRef<void*(std::size_t)> reserve) {
  const Value bytes = bridge(Bridge::bytes, source);
  const double size = length_of(bytes);
  if (size > PTRDIFF_MAX) fail(ErrorCode::out_of_memory, "{} bytes are over 2 GB", {size});
  convkit_copy_bytes(bytes.as_handle(), reserve(static_cast<std::size_t>(size)));
}

std::string text_of(const Value& string) {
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

Kind kind_of(const Value& value) { return convkit_kind(value.as_handle()); }

void mismatch(const Value& value, Name name, std::string_view expected) {
  fail("{} must be {}, got {}", {spell(name), expected, text_of(bridge(Bridge::describe, value))});
}

bool read_boolean(const Value& value, Name name) {
  if (kind_of(value) != Kind::boolean) mismatch(value, name, "true or false");
  return value.isTrue();
}

double read_number(const Value& value, Name name) {
  if (kind_of(value) != Kind::number) mismatch(value, name, "a number");
  return convkit_number(value.as_handle());
}

std::int64_t read_integer(const Value& value, Name name, double least, double most) {
  const double number = kind_of(value) == Kind::number ? convkit_number(value.as_handle()) : NAN;
  if (number != std::floor(number) || std::isinf(number)) mismatch(value, name, "a whole number");
  if (number < least || number > most) {
    mismatch(value, name,
             number < least ? detail::format("at least {}", {static_cast<std::int64_t>(least)})
                            : detail::format("at most {}", {static_cast<std::int64_t>(most)}));
  }
  return static_cast<std::int64_t>(number);
}

std::string read_text(const Value& value, Name name) {
  if (kind_of(value) != Kind::string) mismatch(value, name, "a string");
  return text_of(value);
}

int read_choice(const Value& value, Name name, const char* choices) {
  const int index = convkit_index_of(value.as_handle(), choices);
  if (index < 0) mismatch(value, name, text_of(bridge(Bridge::quote, names_in(choices))));
  return index;
}

void read_bytes(const Value& value, Name name, detail::FunctionRef<void*(std::size_t)> reserve) {
  if (kind_of(value) != Kind::bytes) mismatch(value, name, "a Uint8Array or an ArrayBuffer");
  copy_bytes(value, reserve);
}

void read_items(const Value& array, Name name, detail::FunctionRef<void(const Value&)> each) {
  if (kind_of(array) != Kind::array) mismatch(array, name, "an array");
  const double length = length_of(array);
  for (int i = 0; i < length; ++i) each(item(array, i));
}

void read_entries(const Value& object, Name name,
                  detail::FunctionRef<void(std::string&, const Value&, Name)> each) {
  if (kind_of(object) != Kind::object) mismatch(object, name, "a plain object");
  const Value values = bridge(Bridge::values, object);
  int index = 0;
  read_items(bridge(Bridge::keys, object), name, [&](const Value& string) {
    std::string key = text_of(string);
    const std::string label = key;
    each(key, item(values, index++), {label.c_str(), -1});
  });
}

void* read_handle(const Value& value, Name name, const HandleType& type, const char* expected) {
  void* pointer = convkit_pointer(value.as_handle(), &type);
  if (pointer == nullptr) mismatch(value, name, expected);
  if (pointer == &type)
    fail(ErrorCode::disposed, "{} has been disposed, by dispose() or at the end of a scope",
         {spell(name)});
  return pointer;
}

Value read_function(const Value& value, Name name) {
  if (kind_of(value) != Kind::function) mismatch(value, name, "a function");
  return value;
}

void read_fields(const Value& options, Name name, const char* names,
                 std::initializer_list<Target> fields) {
  const Kind kind = kind_of(options);
  if (kind == Kind::absent) return;
  if (kind != Kind::object) mismatch(options, name, "a plain object");
  const Value known = names_in(names);
  // `given` is the first unknown key, or else alternates between a field's index and its value.
  const Value given = bridge(Bridge::fields, options, known);
  if (kind_of(given) == Kind::string) {
    fail("{}", {text_of(bridge(Bridge::unknown_option, given, known))});
  }
  const double length = length_of(given);
  for (int i = 0; i < length; i += 2) {
    const int index = static_cast<int>(convkit_number(item(given, i).as_handle()));
    const Target& field = fields.begin()[index];
    field.read(item(given, i + 1), {names, index}, field.object);
  }
}

Value item(const Value& array, int index) {
  return Value::take_ownership(convkit_item(array.as_handle(), index));
}

Value new_text(std::string_view text) {
  return bridge(Bridge::text, Value::take_ownership(convkit_new_bytes(text.data(), text.size())));
}

Value new_choice(const char* choices, int index) {
  return Value::take_ownership(convkit_name(choices, index));
}

Value new_array(std::initializer_list<Value> items) {
  Value array = Value::array();
  for (const Value& each : items) append(array, each);
  return array;
}

void append(const Value& array, const Value& item) { bridge(Bridge::append, array, item); }

Value new_object(const char* names, std::initializer_list<Value> values) {
  return new_object(names_in(names), new_array(values));
}

Value new_object(const Value& keys, const Value& values) {
  return bridge(Bridge::zip, keys, values);
}

Value call_back(const Value& function, std::initializer_list<Value> arguments) {
  const detail::CallName suspended(nullptr);
  const Value result = bridge(Bridge::call_back, function, new_array(arguments));
  if (result.isUndefined()) throw Pending{};
  return item(result, 0);
}

}  // namespace convkit::wasm

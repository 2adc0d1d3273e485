// Reads JavaScript values into C++ and makes new ones. All checks of a value's type are here, out
// of line, so that the templates of convert.h stay a few instructions each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "backend.h"
#include "core/function_ref.h"

namespace convkit::bindings {

/// An argument's or option's name, as an index into a list. It is spelled out only for a message.
struct Name {
  const char* list;
  int index = 0;
};

Kind kind_of(Value value);
/// Throws `invalid_argument`: "<name> must be <expected>, got <value>".
[[noreturn]] void mismatch(Value value, Name name, std::string_view expected);

bool read_boolean(Value value, Name name);
double read_number(Value value, Name name);
std::int64_t read_integer(Value value, Name name, double least, double most);
std::string read_text(Value value, Name name);
/// Returns the index of a string in `choices`.
int read_choice(Value value, Name name, const char* choices);
/// Copies a `Uint8Array` or an `ArrayBuffer` to where `reserve(size)` says.
void read_bytes(Value value, Name name, detail::FunctionRef<void*(std::size_t)> reserve);
void read_items(Value array, Name name, detail::FunctionRef<void(const Value&)> each);
/// Visits a plain object; `each` gets a key and the value.
void read_entries(Value object, Name name,
                  detail::FunctionRef<void(std::string&, const Value&, Name)> each);
/// Returns the object that a handle of `type` owns.
void* read_handle(Value value, Name name, const HandleType& type);
/// Checks that `value` is a function.
Value read_function(Value value, Name name);

/// A field of a struct, with the function that fills it.
struct Field {
  std::size_t offset;
  void (*read)(Value value, Name name, void* object);
};

/// Fills the `fields` of `object` that the options give, and refuses a key that is not in `names`.
void read_fields(Value options, Name name, const char* names, std::span<const Field> fields,
                 void* object);

Value item(Value array, int index);
/// The option `out` of an options object.
Value out_of(Value options);
Value new_null();
Value new_boolean(bool flag);
Value new_text(std::string_view text);
Value new_choice(const char* choices, int index);
Value new_array(std::initializer_list<Value> items);
void append(Value array, Value item);
/// A plain object of these `names`, less those whose value is undefined.
Value new_object(const char* names, std::initializer_list<Value> values);
/// A plain object, from an array of keys and an array of values.
Value new_object(Value keys, Value values);

/// Calls a user's function. If that throws, `Pending` ends the running call with the same error.
Value call_back(Value function, std::initializer_list<Value> arguments);

}  // namespace convkit::bindings

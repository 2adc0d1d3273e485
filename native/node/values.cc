// Defines the functions on values of js/bindings/backend.h with Node-API. It trusts nothing that
// JavaScript returns, since a program can replace the built-in functions that the bridge uses.
#include "values.h"

#include <algorithm>
#include <array>
#include <concepts>
#include <cstring>
#include <exception>

#include "convkit/dims.h"
#include "core/fail.h"
#include "instance.h"

namespace convkit::bindings {
namespace {

/// Calls a function of Node-API whose last parameter receives its result.
template <class Result = napi_value, class Function, class... Arguments>
Result get(Function function, Arguments... arguments) {
  Result result{};
  check(function(instance().env, arguments..., &result));
  return result;
}

napi_valuetype type_of(Value value) { return get<napi_valuetype>(napi_typeof, to_napi(value)); }

napi_value referent(napi_ref reference) { return get(napi_get_reference_value, reference); }

napi_value bridge_function(const char* name) {
  return get(napi_get_named_property, referent(instance().bridge), name);
}

Value apply(napi_value function, std::span<const napi_value> arguments) {
  return from_napi(
      get(napi_call_function, to_napi({}), function, arguments.size(), arguments.data()));
}

template <std::same_as<Value>... Values>
Value apply(napi_value function, Values... values) {
  return apply(function, std::span<const napi_value>(std::array{to_napi(values)...}));
}

std::size_t utf8_length(Value string) {
  return get<std::size_t>(napi_get_value_string_utf8, to_napi(string), nullptr, 0U);
}

std::string utf8_of(Value string) {
  std::string text(utf8_length(string), '\0');
  get<std::size_t>(napi_get_value_string_utf8, to_napi(string), text.data(), text.size() + 1);
  return text;
}

NameList& names_of(const char* list) {
  auto& lists = instance().lists;
  if (const auto found = lists.find(list); found != lists.end()) return found->second;
  const Value array = apply(bridge_function("split"), convkit_new_text(list, std::strlen(list)));
  NameList read;
  const auto count = std::ranges::count(std::string_view(list), ',') + 1;
  for (int i = 0; i < count; ++i) read.names.push_back(utf8_of(convkit_item(array, i)));
  read.functions.resize(read.names.size());
  read.array = get<napi_ref>(napi_create_reference, to_napi(array), 1U);
  return lists.try_emplace(list, std::move(read)).first->second;
}

napi_value listed_function(const char* list, int index) {
  NameList& names = names_of(list);
  napi_ref& function = names.functions[static_cast<std::size_t>(index)];
  if (function == nullptr) {
    const std::string& name = names.names[static_cast<std::size_t>(index)];
    function = get<napi_ref>(napi_create_reference, bridge_function(name.c_str()), 1U);
  }
  return referent(function);
}

/// The functions of the bridge that only a back end calls; js/src/host/addon.ts adds to them.
enum class Own { fail, kind_of, address_of, new_resource, new_tensor, new_bytes };
constexpr const char* kOwn = "fail, kind_of, address_of, new_resource, new_tensor, new_bytes";

template <class... Values>
Value call_own(Own function, Values... values) {
  return apply(listed_function(kOwn, static_cast<int>(function)), values...);
}

Value number_of(const HandleType& type) {
  return convkit_new_number(instance().handles.number_of(type));
}

/// `make` gets the address of `object`, and returns its handle.
template <class Make>
Value hand_over(const HandleType& type, void* object, const Make& make) {
  const Address address = instance().handles.add(type, object);
  try {
    return make(convkit_new_number(address));
  } catch (...) {
    instance().handles.release(address);
    throw;
  }
}

std::size_t element_bytes(napi_typedarray_type type) {
  switch (type) {
    case napi_int16_array:
    case napi_uint16_array:
      return 2;
    case napi_int32_array:
    case napi_uint32_array:
    case napi_float32_array:
      return 4;
    case napi_float64_array:
    case napi_bigint64_array:
    case napi_biguint64_array:
      return 8;
    default:  // Later versions of Node add types, none of which is smaller.
      return 1;
  }
}

}  // namespace

void check(napi_status status) {
  if (status == napi_ok) return;
  bool has_thrown = status == napi_pending_exception;
  if (!has_thrown) napi_is_exception_pending(instance().env, &has_thrown);
  if (has_thrown) throw Pending{};
  detail::fail("a value is not of the kind that it claims to be (Node-API status {})",
               {static_cast<int>(status)});
}

napi_value to_napi(Value value) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return value != Value() ? reinterpret_cast<napi_value>(value) : get(napi_get_undefined);
}

std::span<std::byte> bytes_of(Value typed_array) {
  napi_typedarray_type type = napi_uint8_array;
  std::size_t length = 0;
  void* data = nullptr;
  check(napi_get_typedarray_info(instance().env, to_napi(typed_array), &type, &length, &data,
                                 nullptr, nullptr));
  return {static_cast<std::byte*>(data), length * element_bytes(type)};
}

void convkit_fail(const char* code, const char* message) {
  try {
    call_own(Own::fail, convkit_new_text(code, std::strlen(code)),
             convkit_new_text(message, std::strlen(message)));
  } catch (const std::exception&) {
    napi_throw_error(instance().env, code, message);
  } catch (const Pending&) {  // NOLINT(bugprone-empty-catch)
  }
}

Kind convkit_kind(Value value) {
  switch (type_of(value)) {
    case napi_undefined:
    case napi_null:
      return Kind::absent;
    case napi_number:
      return Kind::number;
    default:
      return static_cast<Kind>(
          get<int>(napi_get_value_int32, to_napi(call_own(Own::kind_of, value))));
  }
}

double convkit_number(Value value) {
  const napi_valuetype type = type_of(value);
  if (type == napi_bigint) {
    std::int64_t whole = 0;
    get<bool>(napi_get_value_bigint_int64, to_napi(value), &whole);
    return static_cast<double>(whole);
  }
  napi_value number = to_napi(value);
  if (type != napi_number) number = get(napi_coerce_to_number, number);
  return get<double>(napi_get_value_double, number);
}

double convkit_length(Value array) {
  if (get<bool>(napi_is_array, to_napi(array))) {
    return get<std::uint32_t>(napi_get_array_length, to_napi(array));
  }
  return convkit_number(from_napi(get(napi_get_named_property, to_napi(array), "length")));
}

Value convkit_item(Value array, int index) {
  return from_napi(get(napi_get_element, to_napi(array), static_cast<std::uint32_t>(index)));
}

Value convkit_names(const char* list) { return from_napi(referent(names_of(list).array)); }

int convkit_index_of(Value value, const char* list) {
  if (type_of(value) != napi_string) return -1;
  const std::string text = utf8_of(value);
  const std::vector<std::string>& names = names_of(list).names;
  const auto found = std::ranges::find(names, text);
  return text.empty() || found == names.end() ? -1 : static_cast<int>(found - names.begin());
}

Value convkit_bridge(const char* list, int index, Value first, Value second) {
  return apply(listed_function(list, index), first, second);
}

void* convkit_object(Value value, const HandleType* type) {
  const Value found = call_own(Own::address_of, value, number_of(*type));
  if (type_of(found) == napi_undefined) return const_cast<HandleType*>(type);
  const auto address = get<Address>(napi_get_value_uint32, to_napi(found));
  return address != 0 ? object_at(address, *type) : nullptr;
}

Value convkit_new_resource(const HandleType* type, void* object) {
  return hand_over(*type, object, [&](Value address) {
    return call_own(Own::new_resource, number_of(*type), address);
  });
}

Value convkit_new_tensor(const HandleType* type, void* object, int dtype, const double* shape,
                         int rank) {
  return hand_over(*type, object, [&](Value address) {
    std::array<napi_value, 3 + Dims::kCapacity> arguments = {
        to_napi(number_of(*type)), to_napi(address), to_napi(convkit_new_number(dtype))};
    std::transform(shape, shape + rank, arguments.begin() + 3,
                   [](double size) { return to_napi(convkit_new_number(size)); });
    return apply(listed_function(kOwn, static_cast<int>(Own::new_tensor)),
                 std::span<const napi_value>(arguments).first(3 + static_cast<std::size_t>(rank)));
  });
}

Value convkit_new_number(double number) { return from_napi(get(napi_create_double, number)); }

Value convkit_new_text(const char* text, std::size_t size) {
  return from_napi(get(napi_create_string_utf8, size > 0 ? text : "", size));
}

Value convkit_new_bytes(const void* data, std::size_t size) {
  // Where memory is short, JavaScript throws, but `napi_create_arraybuffer` ends the process.
  const Value array = call_own(Own::new_bytes, convkit_new_number(static_cast<double>(size)));
  const std::span<std::byte> bytes = bytes_of(array);
  std::copy_n(static_cast<const std::byte*>(data), std::min(size, bytes.size()), bytes.data());
  return array;
}

double convkit_byte_length(Value source) {
  return static_cast<double>(type_of(source) == napi_string ? utf8_length(source)
                                                            : bytes_of(source).size());
}

void convkit_copy_bytes(Value source, void* into, std::size_t size) {
  if (type_of(source) == napi_string) {
    utf8_of(source).copy(static_cast<char*>(into), size);
  } else {
    const std::span<std::byte> bytes = bytes_of(source);
    std::copy_n(bytes.data(), std::min(size, bytes.size()), static_cast<std::byte*>(into));
  }
}

}  // namespace convkit::bindings

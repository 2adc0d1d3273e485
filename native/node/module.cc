// The addon's entry point, and the functions that js/src/host/addon.ts calls.
#include <node_api.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <new>

#include "binder.h"
#include "core/fail.h"
#include "entries.h"
#include "instance.h"
#include "value.h"
#include "values.h"

namespace convkit::bindings {
namespace {

using Arguments = std::array<Value, 3>;

std::uint32_t whole(Value value) {
  std::uint32_t number = 0;
  check(napi_get_value_uint32(instance().env, to_napi(value), &number));
  return number;
}

/// Lets the garbage collector count the engine's memory, so that dropped handles are collected
/// soon.
void report_heap(Instance& self) {
  constexpr detail::Index kStep = 1 << 20;
  const detail::Index change = self.heap.bytes - self.reported_bytes;
  if (std::abs(change) < kStep) return;
  std::int64_t total = 0;
  if (napi_adjust_external_memory(self.env, change, &total) == napi_ok)
    self.reported_bytes += change;
}

template <Value (*kBody)(const Arguments&)>
napi_value entry(napi_env env, napi_callback_info info) {
  std::array<napi_value, std::tuple_size_v<Arguments>> given = {};
  std::size_t count = given.size();
  void* data = nullptr;
  if (napi_get_cb_info(env, info, &count, given.data(), nullptr, &data) != napi_ok) return nullptr;
  Instance& self = *static_cast<Instance*>(data);
  const Entered entered(self);
  Arguments arguments = {};
  std::ranges::transform(given, arguments.begin(), from_napi);
  napi_value result = nullptr;
  guard("call", [&] { result = to_napi(kBody(arguments)); });
  report_heap(self);
  return result;
}

/// Takes the bridge and `maxHeap`, and returns the names of the functions.
Value start(const Arguments& arguments) {
  Instance& self = instance();
  if (self.bridge != nullptr) detail::fail("the addon has been started already");
  check(napi_create_reference(self.env, to_napi(arguments[0]), 1, &self.bridge));
  check(napi_get_value_int64(self.env, to_napi(arguments[1]), &self.heap.limit));
  const Value names = new_array({});
  for (const Definition& each : definitions) {
    const bool is_method = each.owner.type != nullptr;
    append(names,
           new_text(is_method ? detail::format("{}.{}", {each.owner.name, each.name}) : each.name));
  }
  return names;
}

/// Takes an index into those names, and an array of arguments that starts with a method's object.
Value call_function(const Arguments& arguments) {
  const Definition& definition = definitions.at(whole(arguments[0]));
  const int first = definition.owner.type != nullptr ? 1 : 0;
  const void* self = nullptr;
  if (first == 1) {
    self = read_self(definition.name, definition.owner, item(arguments[1], 0));
    if (self == nullptr) return {};
  }
  return call(definition, self, [&](int place) { return item(arguments[1], first + place); });
}

Value call_prepared(const Arguments& arguments) {
  return run_prepared(whole(arguments[0]), whole(arguments[1]), whole(arguments[2]));
}

/// Takes a model, a stream and a `Uint32Array` of operands.
Value call_run_into(const Arguments& arguments) {
  std::array<Address, kMostRunOperands> operands = {};
  const std::span<std::byte> given = bytes_of(arguments[2]);
  std::copy_n(given.data(), std::min(given.size(), sizeof operands),
              reinterpret_cast<std::byte*>(operands.data()));
  return run_into(whole(arguments[0]), whole(arguments[1]), operands.data());
}

/// Copies between a tensor and a typed array, and returns whether the tensor is contiguous.
/// JavaScript never gets a view of the engine's memory, which it could keep beyond the tensor.
template <bool kWriting>
Value copy(const Arguments& arguments) {
  const auto elements = dense_elements(whole(arguments[0]), kWriting);
  if (elements) {
    const std::span<std::byte> array = bytes_of(arguments[1]);
    if (array.size() != elements->size()) {
      detail::fail("{}: the array has {} bytes, but the tensor has {}",
                   {kWriting ? "write" : "data", array.size(), elements->size()});
    }
    std::ranges::copy(kWriting ? array : *elements, (kWriting ? *elements : array).begin());
  }
  napi_value result = nullptr;
  check(napi_get_boolean(instance().env, elements.has_value(), &result));
  return from_napi(result);
}

Value release(const Arguments& arguments) {
  instance().handles.release(whole(arguments[0]));
  return {};
}

Value heap_bytes(const Arguments& /*arguments*/) {
  return convkit_new_number(static_cast<double>(instance().heap.peak));
}

napi_value load(napi_env env, napi_value exports) {
  auto* self = new Instance{.env = env};
  // When the JavaScript thread ends, this frees its objects and joins its engine's threads.
  const auto destroy = [](napi_env /*env*/, void* data, void* /*hint*/) {
    delete static_cast<Instance*>(data);
  };
  if (napi_set_instance_data(env, self, destroy, nullptr) != napi_ok) {
    delete self;
    return nullptr;
  }
  const auto method = [&](const char* name, napi_callback callback) {
    return napi_property_descriptor{.utf8name = name, .method = callback, .data = self};
  };
  const std::array methods = {
      method("start", entry<start>),
      method("call", entry<call_function>),
      method("runPrepared", entry<call_prepared>),
      method("runInto", entry<call_run_into>),
      method("read", entry<copy<false>>),
      method("write", entry<copy<true>>),
      method("release", entry<release>),
      method("heapBytes", entry<heap_bytes>),
  };
  napi_define_properties(env, exports, methods.size(), methods.data());
  return exports;
}

}  // namespace
}  // namespace convkit::bindings

NAPI_MODULE_INIT() { return convkit::bindings::load(env, exports); }

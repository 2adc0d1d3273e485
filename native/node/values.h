// Node-API's values, as the bindings' `Value`.
#pragma once

#include <node_api.h>

#include <cstddef>
#include <span>

#include "backend.h"

namespace convkit::bindings {

/// Throws `Pending` if JavaScript has thrown or its thread is ending, and fails on any other error.
void check(napi_status status);

inline Value from_napi(napi_value value) { return Value{reinterpret_cast<std::uintptr_t>(value)}; }
napi_value to_napi(Value value);

/// The memory of a typed array. It is valid only until JavaScript runs again.
std::span<std::byte> bytes_of(Value typed_array);

}  // namespace convkit::bindings

// JSON text, which the platform decodes and encodes. native/ and wasm/ each define these.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/function_ref.h"

namespace convkit::detail::platform {

/// A value, the start of an array or object, or the key of the value that follows.
struct JsonToken {
  /// wasm/glue/json.js has the same order.
  enum class Type : std::uint8_t { key, text, number, array, object, other };

  Type type = Type::other;
  /// How many arrays and objects hold it.
  int depth = 0;
  double number = 0;
  std::string_view text = {};
};

/// Visits the tokens down to `depth`. False if `text` is not JSON in UTF-8.
bool read_json(std::string_view text, int depth, FunctionRef<void(const JsonToken&)> visit);

/// `text` as a JSON string, or empty if it is not UTF-8.
std::string quote_json(std::string_view text);

}  // namespace convkit::detail::platform

// JSON through the host's own, by way of wasm/glue/json.js.
#include "train/json.h"

#include <array>
#include <cstddef>

extern "C" {
/// Starts on the tokens of `text` down to `depth`, or with a depth of -1 on one token: `text`
/// quoted. False if it is not UTF-8, or not JSON.
bool convkit_json_start(const char* text, std::size_t size, int depth);
/// Sets the type, depth and number of the next token, and the bytes in its text. False at the end.
bool convkit_json_next(double* fields);
/// Copies that text.
void convkit_json_text(char* into);
}

namespace convkit::detail::platform {

bool read_json(std::string_view text, int depth, FunctionRef<void(const JsonToken&)> visit) {
  if (!convkit_json_start(text.data(), text.size(), depth)) return false;
  std::string own;
  for (std::array<double, 4> fields = {}; convkit_json_next(fields.data());) {
    own.resize(static_cast<std::size_t>(fields[3]));
    convkit_json_text(own.data());
    visit({static_cast<JsonToken::Type>(fields[0]), static_cast<int>(fields[1]), fields[2], own});
  }
  return true;
}

std::string quote_json(std::string_view text) {
  std::string quoted;
  read_json(text, -1, [&](const JsonToken& token) { quoted = token.text; });
  return quoted;
}

}  // namespace convkit::detail::platform

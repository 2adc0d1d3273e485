// Reads and writes JSON with the host's `JSON` object, through wasm/glue/json.js.
#include "train/json.h"

#include <array>
#include <cstddef>

extern "C" {
/// Prepares the tokens of `text`, down to `depth`. With a depth of -1 it prepares a single token,
/// which is `text` in quotes. Returns false if the text is not UTF-8 or not JSON.
bool convkit_json_start(const char* text, std::size_t size, int depth);
/// Writes the next token's type, depth, number and text length in bytes. Returns false at the end.
bool convkit_json_next(double* fields);
/// Copies the text of the current token.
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

// The parts of messages about a file.
#include <algorithm>

#include "core/fail.h"
#include "graph/onnx/file.h"

namespace convkit::detail::graph {

std::string printable(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  std::string result(text.substr(0, kLongest));
  for (char& character : result) {
    if (static_cast<unsigned char>(character) < ' ' || character == '\x7F') character = '?';
  }
  if (text.size() > kLongest) result += "...";
  return result;
}

void Refusals::add(std::string what) {
  constexpr std::size_t kMost = 300;  // More than ONNX has operators.
  if (std::ranges::find(list_, what) != list_.end()) return;
  more_ = list_.size() == kMost;
  if (!more_) list_.push_back(std::move(what));
}

void Refusals::fail_if_any() const {
  if (list_.empty()) return;
  std::string text;
  for (const std::string& item : list_) text += format("{}{}", {text.empty() ? "" : "; ", item});
  fail(ErrorCode::unsupported, "the model needs what convkit lacks: {}{}",
       {text, more_ ? "; and more" : ""});
}

}  // namespace convkit::detail::graph

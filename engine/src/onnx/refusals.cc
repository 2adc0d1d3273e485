// Messages about a file: what it lacks, and what it is if it is no model.
#include <algorithm>

#include "core/fail.h"
#include "onnx/file.h"

namespace convkit::detail::onnx {

void refuse_other_formats(std::string_view bytes) {
  const auto refuse = [](const char* what) {
    fail(ErrorCode::bad_model, "this is not an ONNX model but {}", {what});
  };
  const auto has_at = [&](std::size_t offset, std::string_view mark) {
    return bytes.size() >= offset && bytes.substr(offset).starts_with(mark);
  };
  if (bytes.empty()) refuse("an empty file");
  if (has_at(0, "version https://git-lfs")) refuse("a Git LFS pointer; run git lfs pull");
  // MediaPipe puts zeros in front, to align the files within.
  if (has_at(bytes.find_first_not_of('\0'), "PK\3\4")) {
    refuse("a zip archive, such as a PyTorch checkpoint, a Keras model or a MediaPipe .task");
  }
  if (has_at(0, "\x1f\x8b")) refuse("a gzip archive; unpack it");
  if (has_at(0, "GGUF")) refuse("a GGUF file");
  if (has_at(4, "ORTM"))
    refuse("an .ort file, ONNX Runtime's own format; use the .onnx file that it was made from");
  if (has_at(4, "TFL3")) refuse("a TensorFlow Lite file (.tflite); convert it with tf2onnx");
  // Eight bytes of length, of which the upper half is 0, and then a JSON object.
  if (has_at(4, std::string_view("\0\0\0\0{", 5))) {
    refuse("a safetensors file, which holds weights and no network; read it with loadTensors");
  }
  const std::size_t first = bytes.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (first == std::string_view::npos) return;
  if (bytes[first] == '<') refuse("an HTML or XML page, such as a server's error page");
  if (bytes[first] == '{') refuse("JSON text");
}

void Refusals::add(std::string what) {
  constexpr std::size_t kMost = 300;  // More than ONNX has operators.
  if (what.empty() || std::ranges::find(list_, what) != list_.end()) return;
  more_ = list_.size() == kMost;
  if (!more_) list_.push_back(std::move(what));
}

void Refusals::add(const StoredWeight& weight) {
  if (weight.is_damaged) fail(ErrorCode::bad_model, "{}", {weight.refusal});
  add(weight.refusal);
}

void Refusals::fail_if_any() const {
  if (list_.empty()) return;
  std::string text;
  for (const std::string& item : list_) text += format("{}{}", {text.empty() ? "" : "; ", item});
  fail(ErrorCode::unsupported, "the model needs what convkit lacks: {}{}",
       {text, more_ ? "; and more" : ""});
}

}  // namespace convkit::detail::onnx

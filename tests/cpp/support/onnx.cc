#include "support/onnx.h"

#include <array>
#include <cctype>
#include <cstdlib>
#include <fstream>
#include <protozero/pbf_writer.hpp>

#include "core/view.h"

namespace convkit::test {
namespace {

/// ONNX's number for each `DType`.
constexpr std::array<std::int64_t, 11> kTypeCodes = {1, 11, 10, 16, 2, 6, 7, 9, 3, 5, 4};

/// It splits nothing between braces.
std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> words(1);
  int depth = 0;
  for (const char letter : text) {
    depth += static_cast<int>(letter == '{') - static_cast<int>(letter == '}');
    if (letter == separator && depth == 0) {
      words.emplace_back();
    } else {
      words.back() += letter;
    }
  }
  std::erase(words, "");
  return words;
}

/// What stands between the brackets of `word`, or all of it.
std::vector<std::string> items(const std::string& word) {
  const std::size_t open = word.find('[');
  if (open == std::string::npos) return {word};
  return split(word.substr(open + 1, word.size() - open - 2), ',');
}

bool is_number(const std::string& word) {
  if (word.empty()) return false;
  return word[0] == '[' || std::isdigit(word[word.size() > 1 && word[0] == '-' ? 1 : 0]) != 0;
}

Dims sizes_of(const std::string& word) {
  Dims sizes;
  for (const std::string& item : items(word)) sizes.push_back(std::stoll(item));
  return sizes;
}

std::string value_info(const std::string& word) {
  const std::vector<std::string> head = split(word.substr(0, word.find('[')), ':');
  std::int64_t code = head.size() > 1 && is_number(head[1]) ? std::stoll(head[1]) : 1;
  for (std::size_t i = 0; i < kTypeCodes.size() && head.size() > 1; ++i) {
    if (head[1] == to_string(static_cast<DType>(i))) code = kTypeCodes[i];
  }
  std::string type = field(1, code);
  if (word.back() == ']') {
    std::string shape;
    for (const std::string& item : items(word)) {
      shape += field(1, is_number(item) ? field(1, std::stoll(item)) : field(2, item));
    }
    type += field(2, shape);
  }
  return field(1, head[0]) + field(2, field(1, type));
}

std::string plain_attribute(const std::string& name, const std::string& value) {
  std::string proto = field(1, name);
  if (!is_number(value)) return proto + field(4, value) + field(20, 3);
  if (std::isalpha(value[1]) != 0) {
    for (const std::string& item : items(value)) proto += field(9, item);
    return proto + field(20, 8);
  }
  const bool real = value.find('.') != std::string::npos;
  const std::uint32_t tag = (real ? 2U : 3U) + (value[0] == '[' ? 5U : 0U);
  for (const std::string& item : items(value)) {
    if (real) {
      protozero::pbf_writer(proto).add_float(tag, std::stof(item));
    } else {
      proto += field(tag, std::stoll(item));
    }
  }
  return proto + field(20, tag - 1);
}

}  // namespace

std::string field(std::uint32_t tag, const std::string& bytes) {
  std::string text;
  protozero::pbf_writer(text).add_bytes(tag, bytes);
  return text;
}

std::string field(std::uint32_t tag, std::int64_t number) {
  std::string text;
  protozero::pbf_writer(text).add_int64(tag, number);
  return text;
}

std::string tensor_header(const std::string& name, DType dtype, const Shape& shape) {
  std::string proto = field(8, name) + field(2, kTypeCodes[static_cast<std::size_t>(dtype)]);
  for (const std::int64_t size : shape) proto += field(1, size);
  return proto;
}

std::string tensor_proto(const std::string& name, const Tensor& tensor) {
  const Tensor dense = tensor.contiguous();
  const auto bytes = static_cast<std::size_t>(dense.size() * detail::element_size(dense.dtype()));
  const auto* data = static_cast<const char*>(dense.data<const void>());
  return tensor_header(name, dense.dtype(), dense.shape()) +
         field(9, bytes == 0 ? std::string() : std::string(data, bytes));
}

std::string external_tensor(const std::string& name, const Shape& shape,
                            const std::string& location, const std::string& offset) {
  return tensor_header(name, DType::float32, shape) +
         field(13, field(1, "location") + field(2, location)) +
         field(13, field(1, "offset") + field(2, offset)) + field(14, 1);
}

Onnx::Onnx(const std::string& signature, const std::string& nodes, std::int64_t opset,
           DType weights)
    : opset_(opset), weights_(weights) {
  for (const std::string& text : split(nodes, ';')) {
    const std::string proto = node(text);  // It may add initializers.
    if (!proto.empty()) graph_ += field(1, proto);
  }
  std::uint32_t tag = 11;
  for (const std::string& word : split(signature, ' ')) {
    if (word == "->") {
      tag = 12;
    } else {
      graph_ += field(tag, value_info(word));
    }
  }
}

Onnx& Onnx::append(const std::string& fields) {
  graph_ += fields;
  return *this;
}

Onnx& Onnx::function(const std::string& name, const std::string& signature,
                     const std::string& nodes) {
  const std::size_t dot = name.rfind('.');
  std::string proto = field(1, name.substr(dot + 1)) + field(10, name.substr(0, dot));
  std::uint32_t tag = 4;
  for (const std::string& word : split(signature, ' ')) {
    if (word == "->") {
      tag = 5;
    } else {
      proto += field(tag, word);
    }
  }
  for (const std::string& text : split(nodes, ';')) proto += field(7, node(text));
  functions_ += field(25, proto);
  return *this;
}

std::string Onnx::attribute(const std::string& name, const std::string& value) const {
  if (value.starts_with('@')) return field(1, name) + field(21, value.substr(1));
  if (!value.starts_with('{')) return plain_attribute(name, value);
  const std::size_t bar = value.find('|');
  const Onnx body(value.substr(1, bar - 1), value.substr(bar + 1, value.size() - bar - 2), opset_,
                  weights_);
  return field(1, name) + field(6, body.graph_) + field(20, 5);
}

std::string Onnx::node(const std::string& text) {
  const std::vector<std::string> words = split(text, ' ');
  if (words.empty()) return "";
  std::string proto;
  std::size_t i = 0;
  for (; words[i] != "="; ++i) proto += field(2, words[i] == "-" ? "" : words[i]);
  const std::string& op = words[++i];
  const std::size_t dot = op.rfind('.');
  proto += field(4, op.substr(dot + 1));
  if (dot != std::string::npos) proto += field(7, op.substr(0, dot));
  while (++i < words.size()) {
    const std::size_t equals = words[i].find('=');
    proto += equals == std::string::npos
                 ? field(1, argument(words[i]))
                 : field(5, attribute(words[i].substr(0, equals), words[i].substr(equals + 1)));
  }
  return proto;
}

std::string Onnx::argument(const std::string& word) {
  if (word == "-") return "";
  Tensor constant;
  if (word.starts_with("W[") || word.starts_with("P[")) {
    constant = random_tensor(random_, sizes_of(word), weights_, word[0] == 'W' ? -1 : 0.5, 1);
  } else if (is_number(word)) {
    const std::vector<std::string> list = items(word);
    const Shape shape = word[0] == '[' ? Shape{std::ssize(list)} : Shape{};
    std::vector<double> reals;
    std::vector<std::int64_t> integers;
    for (const std::string& item : list) {
      reals.push_back(std::stod(item));
      integers.push_back(std::stoll(item));
    }
    const bool real = word.find('.') != std::string::npos;
    constant = real ? tensor(reals, shape, weights_) : tensor(integers, shape);
  } else {
    return word;
  }
  std::string name = "constant" + std::to_string(constants_++);
  initializer(tensor_proto(name, constant));
  return name;
}

Bytes Onnx::bytes() const {
  const std::string file = field(1, 8) + field(7, graph_) + field(8, field(2, opset_)) + functions_;
  const char* seeds = std::getenv("CONVKIT_FUZZ_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  if (seeds != nullptr && file.size() < 4096) {
    const std::string name = std::to_string(std::hash<std::string>()(file));
    std::ofstream(seeds + ("/" + name), std::ios::binary) << file;
  }
  return {file.begin(), file.end()};
}

Model Onnx::load(Context& context) const { return load_model(bytes(), {}, context); }

NamedTensors random_inputs(const Model& model, std::int64_t dynamic) {
  Random random(2);
  NamedTensors inputs;
  for (const TensorInfo& info : model.inputs()) {
    Shape shape;
    for (const TensorInfo::Axis& axis : info.shape) {
      shape.push_back(axis.size < 0 ? dynamic : axis.size);
    }
    inputs[info.name] = random_tensor(random, shape, info.dtype, -3, 3);
  }
  return inputs;
}

}  // namespace convkit::test

// Writes new weights into a copy of an ONNX file. All else stays byte for byte, so that fields
// which convkit does not read survive. Field numbers are those of onnx.proto.
#include <map>
#include <protozero/pbf_writer.hpp>

#include "core/copy.h"
#include "core/fail.h"
#include "core/tensor_state.h"
#include "graph/onnx/wire.h"
#include "train/weights.h"

namespace convkit::detail::graph {
namespace {

/// The messages on the way from the file to a tensor.
enum class Level : std::uint8_t { model, graph, node, attribute, tensor };

/// A message is at most this long, by protobuf's own limit.
constexpr Index kLongestFile = (Index{1} << 31) - 1;

void add_bytes(std::string& message, std::uint32_t tag, std::string_view bytes) {
  protozero::pbf_writer(message).add_bytes(tag, bytes.data(), bytes.size());
}

void add_integer(std::string& message, std::uint32_t tag, Index value) {
  protozero::pbf_writer(message).add_int64(tag, value);
}

class Writer {
 public:
  Writer(Engine& engine, const File& file, const std::vector<const Weight*>& changed)
      : engine_(engine), file_(file) {
    Index bytes = 0;
    const auto add = [&](const Weight& weight) {
      const bool added = weight.end == 0
                             ? copies_.emplace(file.names[weight.name].text, &weight).second
                             : places_.emplace(weight.begin, &weight).second;
      if (added) bytes += weight.tensor.size() * element_size(weight.stored);
    };
    for (const Weight* weight : changed) add(*weight);
    for (const Weight& weight : file.weights) {
      if (weight.end == 0 || !weight.location.empty()) add(weight);
    }
    check_length(bytes);
  }

  /// Calls itself once for each level at most.
  std::string rewritten(std::string_view message, Level level) {
    std::string result;
    const char* copied = message.data();
    each_field(message, [&](const Field& field) {
      const std::optional<Level> inner = level_of(field, level);
      if (!inner) return;
      std::string content;
      if (*inner == Level::tensor) {
        const auto found =
            places_.find(static_cast<std::size_t>(field.payload.data() - file_.source.data()));
        if (found == places_.end()) return;
        content = tensor(*found->second, name_in(field.payload, kTensorName));
      } else if (const Weight* copy =
                     *inner == Level::node ? copy_made_by(field.payload) : nullptr) {
        content = constant(*copy);
      } else {
        content = rewritten(field.payload, *inner);
      }
      // The field's key stays, and its old length goes: a varint, in which only the last byte lacks
      // the high bit, as does that of the key.
      const char* key_end = field.payload.data() - 1;
      while ((key_end[-1] & 0x80) != 0) --key_end;
      result.append(copied, key_end);
      check_length(std::ssize(result) + std::ssize(content));
      protozero::write_varint(std::back_inserter(result), content.size());
      result += content;
      copied = field.payload.data() + field.payload.size();
    });
    return std::move(result.append(copied, message.data() + message.size()));
  }

 private:
  enum : std::uint8_t { kNodeOutput = 2, kTensorName = 8 };

  static void check_length(Index bytes) {
    if (bytes < kLongestFile - 16) return;
    fail(ErrorCode::unsupported, "an ONNX file holds 2 GB at most; use saveTensors");
  }

  static std::optional<Level> level_of(const Field& field, Level outer) {
    enum : std::uint8_t { kGraph = 7, kNode = 1, kInitializer = 5, kAttribute = 5, kTensor = 5 };
    if (field.wire != Field::Wire::bytes) return std::nullopt;
    if (outer == Level::model && field.tag == kGraph) return Level::graph;
    if (outer == Level::graph && field.tag == kNode) return Level::node;
    if (outer == Level::graph && field.tag == kInitializer) return Level::tensor;
    if (outer == Level::node && field.tag == kAttribute) return Level::attribute;
    if (outer == Level::attribute && field.tag == kTensor) return Level::tensor;
    return std::nullopt;
  }

  static std::string_view name_in(std::string_view message, std::uint32_t tag) {
    std::string_view name;
    each_field(message, [&](const Field& field) {
      if (field.tag == tag) name = field.payload;
    });
    return name;
  }

  [[nodiscard]] const Weight* copy_made_by(std::string_view node) const {
    const auto found = copies_.find(name_in(node, kNodeOutput));
    return found == copies_.end() ? nullptr : found->second;
  }

  std::string tensor(const Weight& weight, std::string_view name) {
    enum : std::uint8_t { kDims = 1, kDataType = 2, kRawData = 9 };
    // ONNX's numbers, in the order of `DType`.
    constexpr std::uint8_t kTypes[] = {1, 11, 10, 16, 2, 6, 7, 9};
    std::string message;
    for (const Index size : weight.shape) add_integer(message, kDims, size);
    add_integer(message, kDataType, kTypes[static_cast<int>(weight.stored)]);
    if (!name.empty()) add_bytes(message, kTensorName, name);
    const Tensor stored = copy_of(engine_, view_of(weight.tensor), weight.stored);
    add_bytes(message, kRawData,
              {static_cast<const char*>(stored.data<const void>()),
               static_cast<std::size_t>(stored.size() * element_size(weight.stored))});
    return message;
  }

  /// A `Constant` node, in place of the `Identity` that named a copy.
  std::string constant(const Weight& weight) {
    enum : std::uint8_t { kOperator = 4, kAttribute = 5, kName = 1, kTensor = 5, kType = 20 };
    std::string attribute;
    add_bytes(attribute, kName, "value");
    add_bytes(attribute, kTensor, tensor(weight, {}));
    add_integer(attribute, kType, static_cast<Index>(Attribute::Type::tensor));
    std::string node;
    add_bytes(node, kNodeOutput, file_.names[weight.name].text);
    add_bytes(node, kOperator, "Constant");
    add_bytes(node, kAttribute, attribute);
    return node;
  }

  Engine& engine_;
  const File& file_;
  /// The weights to write, by where they begin in the file, or for copies by name.
  std::map<std::size_t, const Weight*> places_;
  std::map<std::string_view, const Weight*> copies_;
};

}  // namespace

std::vector<std::uint8_t> write_file(Engine& engine, const File& file,
                                     const std::vector<const Weight*>& changed) {
  const std::string bytes = Writer(engine, file, changed).rewritten(file.source, Level::model);
  return {bytes.begin(), bytes.end()};
}

}  // namespace convkit::detail::graph

// Field numbers are those of onnx.proto.
#include "onnx/write.h"

#include "core/copy.h"
#include "core/tensor_state.h"
#include "onnx/wire.h"

namespace convkit::detail::onnx {
namespace {

std::string node_message(const File& file, const Node& node) {
  enum : std::uint8_t { kInput = 1, kOutput, kName, kOperator, kAttribute, kMetadata = 9 };
  enum : std::uint8_t { kKey = 1, kValue = 2 };
  std::string message;
  for (const Id name : node.inputs)
    add_bytes(message, kInput, name != kNone ? file.names[name].text : "");
  for (const Id name : node.outputs) add_bytes(message, kOutput, file.names[name].text);
  add_bytes(message, kName, node.origin.name);
  add_bytes(message, kOperator, node.origin.op);
  for (const Attribute& each : node.attributes)
    add_bytes(message, kAttribute, attribute_message(each));
  if (node.algorithm == Algorithm::automatic) return message;
  std::string entry;
  add_bytes(entry, kKey, kAlgorithmKey);
  add_bytes(entry, kValue, kAlgorithmNames[static_cast<std::size_t>(node.algorithm)]);
  add_bytes(message, kMetadata, entry);
  return message;
}

}  // namespace

std::string attribute_message(const Attribute& attribute) {
  enum : std::uint8_t { kName = 1, kType = 20 };
  // The field of each type follows that type's number.
  const auto tag = static_cast<std::uint32_t>(attribute.type) + 1;
  std::string message;
  for (const Index value : attribute.integers) add_integer(message, tag, value);
  for (const double value : attribute.reals) add_float(message, tag, static_cast<float>(value));
  for (const std::string& value : attribute.texts) add_bytes(message, tag, value);
  add_bytes(message, kName, attribute.name);
  add_integer(message, kType, static_cast<Index>(attribute.type));
  return message;
}

std::string raw_data(Engine& engine, const Tensor& tensor, DType stored, unsigned bits) {
  const Index bytes = checked_mul(tensor.size(), element_size(stored));
  check_file_length(bytes);
  const Tensor dense = copy_of(engine, view_of(tensor), stored);
  const std::string_view whole(reinterpret_cast<const char*>(view_of(dense).data),
                               static_cast<std::size_t>(bytes));
  if (bits == 0) return std::string(whole);
  std::string packed((whole.size() * bits + 7) / 8, '\0');
  for (std::size_t i = 0; i < whole.size(); ++i) {
    const unsigned field = static_cast<unsigned char>(whole[i]) & ((1U << bits) - 1);
    char& byte = packed[i / (8 / bits)];
    byte = static_cast<char>(static_cast<unsigned char>(byte) | field << (i * bits % 8));
  }
  return packed;
}

std::string tensor_message(Engine& engine, const Tensor& tensor, DType stored,
                           std::string_view name, unsigned bits) {
  enum : std::uint8_t { kDims = 1, kRawData = 9, kUint4 = 21, kUint2 = 25 };
  std::string message;
  for (const Index size : tensor.shape()) add_integer(message, kDims, size);
  const Index packed_type = (bits == 4 ? kUint4 : kUint2) + (stored == DType::int8 ? 1 : 0);
  add_integer(message, kDataType, bits != 0 ? packed_type : type_code(stored));
  if (!name.empty()) add_bytes(message, kTensorName, name);
  add_bytes(message, kRawData, raw_data(engine, tensor, stored, bits));
  return message;
}

std::string value_info_message(const TensorInfo& info) {
  enum : std::uint8_t { kName = 1, kType = 2, kTensorType = 1, kElementType = 1, kShape = 2 };
  enum : std::uint8_t { kDim = 1, kValue = 1, kParam = 2 };
  std::string shape;
  for (const TensorInfo::Axis& axis : info.shape) {
    std::string dim;
    if (axis.size >= 0) add_integer(dim, kValue, axis.size);
    if (axis.size < 0 && axis.name != "?") add_bytes(dim, kParam, axis.name);
    add_bytes(shape, kDim, dim);
  }
  std::string tensor;
  add_integer(tensor, kElementType, type_code(info.dtype));
  if (info.has_shape) add_bytes(tensor, kShape, shape);
  std::string type;
  add_bytes(type, kTensorType, tensor);
  std::string message;
  add_bytes(message, kName, info.name);
  add_bytes(message, kType, type);
  return message;
}

std::string traced_model_message(Engine& engine, const File& file, const NewTypes& new_types) {
  enum : std::uint8_t { kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12 };
  enum : std::uint8_t { kIrVersion = 1, kProducer = 2, kGraph = 7, kOpset = 8, kVersion = 2 };
  std::string graph;
  bool has_metadata = false;
  for (const Node& node : file.traced_nodes) {
    add_bytes(graph, kNode, node_message(file, node));
    has_metadata = has_metadata || node.algorithm != Algorithm::automatic;
  }
  add_bytes(graph, kName, "traced");
  for (const StoredWeight& weight : file.stored_weights) {
    const DType type = new_types.contains(&weight) ? new_types.at(&weight) : weight.stored;
    const std::string tensor =
        tensor_message(engine, weight.tensor, type, file.names[weight.name].text);
    check_file_length(std::ssize(graph) + std::ssize(tensor));
    add_bytes(graph, kInitializer, tensor);
  }
  for (const TensorInfo& input : file.inputs) add_bytes(graph, kInput, value_info_message(input));
  for (const TensorInfo& output : file.outputs)
    add_bytes(graph, kOutput, value_info_message(output));

  std::string opset;
  add_integer(opset, kVersion, kExportedOpset);
  std::string message;
  // It is the oldest version of the format that has all that the nodes use.
  add_integer(message, kIrVersion, has_metadata ? 10 : 9);
  add_bytes(message, kProducer, "convkit");
  add_bytes(message, kGraph, graph);
  add_bytes(message, kOpset, opset);
  return message;
}

void check_file_length(Index bytes) {
  constexpr Index kLongestFile = (Index{1} << 31) - 1;
  if (bytes < kLongestFile - 16) return;
  fail(ErrorCode::unsupported, "an ONNX file holds 2 GB at most; use saveTensors");
}

}  // namespace convkit::detail::onnx

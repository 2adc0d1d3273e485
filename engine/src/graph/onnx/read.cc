// The messages of an ONNX file, from ModelProto down. Field numbers are those of onnx.proto.
#include <algorithm>
#include <bit>
#include <map>

#include "core/fail.h"
#include "graph/onnx/file.h"
#include "graph/onnx/wire.h"
#include "graph/operators/definition.h"

namespace convkit::detail::graph {
namespace {

bool is_default_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

/// Names what people most often have in place of a model.
void refuse_other_formats(std::string_view bytes) {
  const auto refuse = [](const char* what) {
    fail(ErrorCode::bad_model, "this is not an ONNX model but {}", {what});
  };
  if (bytes.empty()) refuse("an empty file");
  if (bytes.starts_with("version https://git-lfs")) refuse("a Git LFS pointer; run git lfs pull");
  if (bytes.starts_with("PK\3\4")) refuse("a zip archive, such as a PyTorch checkpoint");
  if (bytes.starts_with("\x1f\x8b")) refuse("a gzip archive; unpack it");
  const std::size_t first = bytes.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (first == std::string_view::npos) return;
  if (bytes[first] == '<') refuse("an HTML or XML page, such as a server's error page");
  if (bytes[first] == '{') refuse("JSON text");
}

class Reader {
 public:
  Reader(Engine& engine, std::string_view bytes) : engine_(engine), bytes_(bytes) {}

  File read() {
    enum : std::uint8_t { kGraph = 7, kOpsetImport = 8 };
    std::string_view graph;
    each_field(bytes_, [&](const Field& field) {
      if (field.tag == kGraph) graph = field.bytes();
      if (field.tag == kOpsetImport) read_opset(field.bytes());
    });
    if (graph.empty()) fail(ErrorCode::bad_model, "the file has no graph: it is not an ONNX model");
    if (file_.opset > 0 && (file_.opset < kFirstOpset || file_.opset > kLastOpset)) {
      refusals_.add(format("opset {} (it reads {} to {})", {file_.opset, kFirstOpset, kLastOpset}));
    }
    read_graph(graph);
    refusals_.fail_if_any();
    if (file_.opset <= 0) fail(ErrorCode::bad_model, "the file names no opset: it is cut short");
    file_.bytes = std::ssize(bytes_);
    link(file_);
    return std::move(file_);
  }

 private:
  Id intern(std::string_view name) {
    if (name.empty()) return kNone;
    const auto [place, added] = ids_.try_emplace(name, static_cast<Id>(file_.names.size()));
    if (added) file_.names.push_back({std::string(name)});
    return place->second;
  }

  void read_opset(std::string_view message) {
    enum : std::uint8_t { kDomain = 1, kVersion = 2 };
    std::string_view domain;
    Index version = 0;
    each_field(message, [&](const Field& field) {
      if (field.tag == kDomain) domain = field.bytes();
      if (field.tag == kVersion) version = field.integer();
    });
    if (is_default_domain(domain)) file_.opset = version;
  }

  void read_graph(std::string_view message) {
    enum : std::uint8_t { kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12, kSparse = 15 };
    // Initializers get the first ids, which tells them from true inputs.
    each_field(message, [&](const Field& field) {
      if (field.tag == kSparse) refusals_.add("sparse initializers");
      if (field.tag != kInitializer) return;
      std::string_view name;
      file_.weights.push_back(read_weight(engine_, bytes_, field.bytes(), name, refusals_));
      file_.weights.back().name = intern(name);
    });
    const std::size_t initializers = file_.names.size();
    each_field(message, [&](const Field& field) {
      if (field.tag == kNode) read_node(field.bytes());
      if (field.tag != kInput && field.tag != kOutput) return;
      const bool input = field.tag == kInput;
      std::string_view name;
      std::string_view type;
      each_field(field.bytes(), [&](const Field& part) {
        if (part.tag <= 2) (part.tag == 1 ? name : type) = part.bytes();
      });
      const Id id = intern(name);
      if (id == kNone) fail(ErrorCode::bad_model, "an input or output has no name");
      if (input && id < initializers) return;
      TensorInfo info{.name = std::string(name)};
      if (!read_type(type, info) && input) {
        fail(ErrorCode::bad_model, "input '{}' has no type", {printable(name)});
      }
      (input ? file_.inputs : file_.outputs).push_back(std::move(info));
      (input ? file_.input_names : file_.output_names).push_back(id);
    });
  }

  /// Whether the message gives a type at all.
  bool read_type(std::string_view message, TensorInfo& info) {
    enum : std::uint8_t { kTensorType = 1, kDenotation = 6, kElementType = 1, kShape = 2 };
    bool typed = false;
    each_field(message, [&](const Field& kind) {
      if (kind.tag == kTensorType) {
        each_field(kind.bytes(), [&](const Field& field) {
          if (field.tag == kShape) read_shape(field.bytes(), info);
          if (field.tag != kElementType || field.integer() == 0) return;
          info.dtype = type_of(field.integer(), refusals_).value_or(DType::float32);
          typed = true;
        });
      } else if (kind.tag != kDenotation) {
        refusals_.add("inputs or outputs that are not plain tensors");
        typed = true;
      }
    });
    return typed;
  }

  void read_shape(std::string_view message, TensorInfo& info) {
    enum : std::uint8_t { kDim = 1, kValue = 1, kParam = 2 };
    info.has_shape = true;
    each_field(message, [&](const Field& dim) {
      if (dim.tag != kDim) return;
      TensorInfo::Axis axis;
      each_field(dim.bytes(), [&](const Field& field) {
        if (field.tag == kValue) axis.size = std::max<Index>(field.integer(), -1);
        if (field.tag == kParam) axis.name = field.bytes();
      });
      if (axis.size < 0 && axis.name.empty()) axis.name = "?";
      if (info.shape.size() == Dims::kCapacity) {
        refusals_.add("tensors of more than 8 axes");
      } else {
        info.shape.push_back(std::move(axis));
      }
    });
  }

  void read_node(std::string_view message) {
    enum : std::uint8_t { kInput = 1, kOutput, kName, kOperator, kAttribute, kDomain = 7 };
    Node node;
    std::string_view op;
    std::string_view domain;
    each_field(message, [&](const Field& field) {
      if (field.tag == kInput) node.inputs.push_back(intern(field.bytes()));
      if (field.tag == kOutput) node.outputs.push_back(intern(field.bytes()));
      if (field.tag == kName) node.name = field.bytes();
      if (field.tag == kOperator) op = field.bytes();
      if (field.tag == kDomain) domain = field.bytes();
      if (field.tag == kAttribute) node.attributes.push_back(read_attribute(field.bytes()));
    });
    if (op.empty()) fail(ErrorCode::bad_model, "a node has no operator");
    const Id result = node.outputs.empty() ? kNone : node.outputs[0];
    if (node.name.empty() && result != kNone) node.name = file_.names[result].text;
    if (!is_default_domain(domain)) {
      refusals_.add(format("the operator {}.{}", {printable(domain), printable(op)}));
      return;
    }
    node.definition = find_operator(op);
    if (op == "Loop") {
      const std::vector<std::string_view> lists = strided_loop_inputs(message);
      if (lists.empty() || node.inputs.size() != 4) {
        node.definition = nullptr;
      } else {
        for (const std::string_view name : lists) node.inputs.push_back(intern(name));
        node.attributes.clear();
      }
    }
    if (node.definition == nullptr) {
      refusals_.add(format("the operator {}", {printable(op)}));
      return;
    }
    // The operators of older opsets have other inputs: their nodes are refused, not damaged.
    if (file_.opset >= kFirstOpset) check_node(node, refusals_);
    const Attribute* value = node.attribute("value");
    if (op == "Constant" && value != nullptr && value->type == Attribute::Type::tensor &&
        node.attributes.size() == 1 && value->integers.size() == 1) {
      file_.weights[static_cast<std::size_t>(value->integers[0])].name = result;
    } else {
      file_.nodes.push_back(std::move(node));
    }
  }

  Attribute read_attribute(std::string_view message) {
    // But for `kType`, the field of each type follows that type's number.
    enum : std::uint8_t { kName = 1, kReal, kInteger, kText, kTensor, kReals = 7, kIntegers };
    constexpr std::uint32_t kType = 20;
    using Type = Attribute::Type;
    Attribute attribute;
    each_field(message, [&](const Field& field) {
      if (field.tag == kName) attribute.name = field.bytes();
      if (field.tag == kType) attribute.type = static_cast<Type>(field.integer() & 0xFF);
      if (field.tag > kName && field.tag <= kIntegers && attribute.type == Type{}) {
        attribute.type = static_cast<Type>(field.tag - 1);
      }
    });
    if (attribute.name.empty()) fail(ErrorCode::bad_model, "an attribute has no name");
    each_field(message, [&](const Field& field) {
      if (field.tag != static_cast<std::uint32_t>(attribute.type) + 1) return;
      if (field.tag == kText) attribute.text = field.bytes();
      if (field.tag == kReal || field.tag == kReals) {
        field.each_number(4, [&](std::uint64_t bits) {
          attribute.reals.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
        });
      }
      if (field.tag == kInteger || field.tag == kIntegers) {
        field.each_number(
            0, [&](std::uint64_t bits) { attribute.integers.push_back(static_cast<Index>(bits)); });
      }
      if (field.tag == kTensor) {
        std::string_view name;
        attribute.integers.push_back(std::ssize(file_.weights));
        file_.weights.push_back(read_weight(engine_, bytes_, field.bytes(), name, refusals_));
      }
    });
    // A writer may leave out a number that is 0.
    if (attribute.type == Type::real) attribute.reals.resize(1);
    if (attribute.type == Type::integer) attribute.integers.resize(1);
    return attribute;
  }

  Engine& engine_;
  std::string_view bytes_;
  File file_;
  Refusals refusals_;
  std::map<std::string_view, Id> ids_;
};

}  // namespace

const Attribute* Node::attribute(std::string_view wanted) const {
  for (const Attribute& attribute : attributes) {
    if (attribute.name == wanted) return &attribute;
  }
  return nullptr;
}

File read_file(Engine& engine, std::string_view bytes) {
  refuse_other_formats(bytes);
  return Reader(engine, bytes).read();
}

}  // namespace convkit::detail::graph

// Field numbers are those of onnx.proto.
#include "onnx/quantize/editable_model.h"

#include <algorithm>
#include <bit>
#include <set>

#include "core/copy.h"
#include "onnx/wire.h"
#include "onnx/write.h"

namespace convkit::detail::onnx {
namespace {

enum ModelField : std::uint8_t { kIrVersion = 1, kMainGraph = 7, kOpsetImport, kFunctions = 25 };
enum OpsetField : std::uint8_t { kOpsetDomain = 1, kOpsetVersion };
enum GraphField : std::uint8_t { kNode = 1, kInitializer = 5, kInput = 11, kOutput, kValueInfo };
enum NodeField : std::uint8_t {
  kReads = 1,
  kWrites,
  kNodeName,
  kOperator,
  kAttribute,
  kDomain = 7
};
enum AttributeField : std::uint8_t {
  kName = 1,
  kReal,
  kInteger,
  kText,
  kBody = 6,
  kReals,
  kIntegers
};

/// The first opset that has all the quantised operators.
constexpr Index kQuantizedOpset = 11;

bool is_standard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

EditableNode read_node(std::string_view message) {
  EditableNode node;
  each_field(message, [&](const Field& field) {
    if (field.tag == kReads) node.inputs.emplace_back(field.bytes());
    if (field.tag == kWrites) node.outputs.emplace_back(field.bytes());
    if (field.tag == kNodeName) node.name = field.bytes();
    if (field.tag == kAttribute)
      node.attributes[std::string(text_in(field.bytes(), kName))] = field.bytes();
    if (field.tag > kAttribute) node.rest += field.whole;
  });
  const std::string_view domain = text_in(message, kDomain);
  if (!is_standard(domain)) node.op.append(domain).append(":");
  node.op += text_in(message, kOperator);
  return node;
}

std::string node_message(const EditableNode& node) {
  std::string message;
  for (const std::string& name : node.inputs) add_bytes(message, kReads, name);
  for (const std::string& name : node.outputs) add_bytes(message, kWrites, name);
  if (!node.name.empty()) add_bytes(message, kNodeName, node.name);
  const std::string_view domain = text_in(node.rest, kDomain);
  add_bytes(message, kOperator, node.op.substr(is_standard(domain) ? 0 : domain.size() + 1));
  for (const auto& [name, attribute] : node.attributes) add_bytes(message, kAttribute, attribute);
  return message + node.rest;
}

}  // namespace

std::string EditableNode::input(std::size_t place) const {
  return place < inputs.size() ? inputs[place] : "";
}

std::vector<double> EditableNode::numbers(const char* attribute) const {
  std::vector<double> list;
  const auto found = attributes.find(attribute);
  each_field(
      found != attributes.end() ? found->second : std::string_view(), [&](const Field& field) {
        const bool is_real = field.tag == kReal || field.tag == kReals;
        if (!is_real && field.tag != kInteger && field.tag != kIntegers) return;
        field.each_number(is_real ? 4 : 0, [&](std::uint64_t bits) {
          list.push_back(is_real ? double{std::bit_cast<float>(static_cast<std::uint32_t>(bits))}
                                 : static_cast<double>(static_cast<Index>(bits)));
        });
      });
  return list;
}

double EditableNode::number(const char* attribute, double otherwise) const {
  const std::vector<double> list = numbers(attribute);
  return !list.empty() ? list[0] : attributes.contains(attribute) ? 0 : otherwise;
}

void EditableNode::set(const Attribute& attribute) {
  attributes[attribute.name] = attribute_message(attribute);
}

void EditableNode::for_each_read(FunctionRef<void(std::string_view)> visit) const {
  for (const std::string& each : inputs) visit(each);
  for (const auto& [key, attribute] : attributes) {
    const std::string_view body = text_in(attribute, kBody);
    each_message(body, kNode, [&](std::string_view node) { read_node(node).for_each_read(visit); });
    each_message(body, kOutput, [&](std::string_view info) { visit(text_in(info, kName)); });
  }
}

EditableModel::EditableModel(Engine& engine, std::string bytes)
    : engine(engine), bytes_(std::move(bytes)), suffix_("/int8.") {
  while (bytes_.find(suffix_) != std::string::npos) suffix_ += "8.";
  each_message(bytes_, kOpsetImport, [&](std::string_view entry) {
    each_field(is_standard(text_in(entry, kOpsetDomain)) ? entry : "", [&](const Field& field) {
      if (field.tag == kOpsetVersion) opset = field.integer();
    });
  });
  const std::string_view graph = text_in(bytes_, kMainGraph);
  each_message(graph, kNode, [&](std::string_view node) { nodes.push_back(read_node(node)); });
  each_message(graph, kOutput,
               [&](std::string_view info) { outputs.emplace_back(text_in(info, kName)); });
  if (opset >= kQuantizedOpset) return;
  for (EditableNode& node : nodes) upgrade(node);
  opset = kQuantizedOpset;
}

// These are all the operators whose form has changed from opset 7 to 11.
void EditableModel::upgrade(EditableNode& node) {
  const auto has_body = [](const auto& entry) { return !text_in(entry.second, kBody).empty(); };
  if (std::ranges::any_of(node.attributes, has_body) || !text_in(bytes_, kFunctions).empty()) {
    fail(ErrorCode::unsupported,
         "a model with branches, loops or functions needs opset 11 or later, but has {}", {opset});
  }
  const auto move_to_input = [&](const char* name, DType dtype, bool is_scalar = false) {
    const std::vector<double> list = node.numbers(name);
    const Shape shape = is_scalar ? Shape() : Shape{std::ssize(list)};
    node.inputs.push_back(list.empty() ? "" : add_constant(name, list, shape, dtype));
    node.attributes.erase(name);
  };
  if (node.op == "BatchNormalization") node.attributes.erase("spatial");
  if (node.op == "Scatter") node.op = "ScatterElements";
  if (node.op == "TopK" && opset < 10) move_to_input("k", DType::int64);
  if (node.op == "Slice" && opset < 10) {
    for (const char* name : {"starts", "ends", "axes"}) move_to_input(name, DType::int64);
  }
  if (node.op == "Clip") {
    for (const char* name : {"min", "max"}) move_to_input(name, DType::float32, true);
  }
  if (node.op == "Pad") {
    move_to_input("pads", DType::int64);
    move_to_input("value", DType::float32, true);
  }
  if (node.op == "Upsample" || node.op == "Resize") {
    if (node.inputs.size() == 1) move_to_input("scales", DType::float32);
    node.op = "Resize";
    node.inputs.insert(node.inputs.begin() + 1, add_constant("roi", {}, {0}, DType::float32));
    node.set({"coordinate_transformation_mode", Attribute::Type::text, {}, {}, {"asymmetric"}});
    node.set({"nearest_mode", Attribute::Type::text, {}, {}, {"floor"}});
  }
  while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();
}

std::string EditableModel::new_name(std::string_view stem) {
  return std::string(stem) + suffix_ + format("{}", {++names_});
}

std::string EditableModel::add_constant(std::string_view stem, const Tensor& tensor) {
  std::string name = new_name(stem);
  added_[name] = tensor_message(engine, tensor, tensor.dtype(), name);
  return name;
}

std::string EditableModel::add_constant(std::string_view stem, std::span<const double> numbers,
                                        const Shape& shape, DType dtype) {
  const View list = View::dense(const_cast<double*>(numbers.data()), DType::float64, shape);
  return add_constant(stem, copy_of(engine, list, dtype));
}

std::string EditableModel::with_nodes(const std::vector<EditableNode>& list,
                                      const std::vector<std::string>& scalars) const {
  std::map<std::string_view, Id> producers;
  for (Id i = 0; i < list.size(); ++i) {
    for (const std::string& name : list[i].outputs) producers[name] = i;
  }
  producers.erase("");
  std::set<std::string, std::less<>> read;
  const auto note = [&](std::string_view name, std::vector<Id>& needed) {
    read.emplace(name);
    if (const auto found = producers.find(name); found != producers.end())
      needed.push_back(found->second);
  };
  std::vector<Id> roots;
  for (const std::string& name : scalars.empty() ? outputs : scalars) note(name, roots);
  const graph::Order order =
      graph::dependency_order(list.size(), roots, [&](Id node, std::vector<Id>& needed) {
        list[node].for_each_read([&](std::string_view name) { note(name, needed); });
      });

  const std::string_view old = text_in(bytes_, kMainGraph);
  std::string graph;
  for (const Id index : order.items) add_bytes(graph, kNode, node_message(list[index]));
  for (const auto& [name, tensor] : added_) {
    if (read.contains(name)) add_bytes(graph, kInitializer, tensor);
  }
  std::set<std::string_view> initializers;
  each_message(old, kInitializer,
               [&](std::string_view tensor) { initializers.insert(text_in(tensor, kTensorName)); });
  each_field(old, [&](const Field& field) {
    const bool is_dropped =
        field.tag == kNode || field.tag == kValueInfo ||
        (field.tag == kOutput && !scalars.empty()) ||
        (field.tag == kInitializer && !read.contains(text_in(field.bytes(), kTensorName))) ||
        (field.tag == kInput && initializers.contains(text_in(field.bytes(), kName)));
    if (!is_dropped) graph += field.whole;
  });
  for (const std::string& name : scalars)
    add_bytes(graph, kOutput, value_info_message({name, DType::float32, {}, true}));

  std::string model;
  Index version = 6;  // It is the version of the format that came with opset 11.
  each_field(bytes_, [&](const Field& field) {
    if (field.tag == kIrVersion) version = std::max<Index>(version, field.integer());
    const bool is_ours =
        field.tag == kOpsetImport && is_standard(text_in(field.bytes(), kOpsetDomain));
    if (field.tag != kIrVersion && field.tag != kMainGraph && !is_ours) model += field.whole;
  });
  std::string entry;
  add_integer(entry, kOpsetVersion, opset);
  std::string head;
  add_integer(head, kIrVersion, version);
  add_bytes(head, kOpsetImport, entry);
  check_file_length(std::ssize(graph) + std::ssize(model));
  add_bytes(head, kMainGraph, graph);
  return std::move(head.append(model));
}

}  // namespace convkit::detail::onnx

// An ONNX model whose main graph can be edited node by node. All else stays byte for byte.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "onnx/file.h"

namespace convkit::detail::onnx {

struct EditableNode {
  /// With its domain in front, unless that is the standard one.
  std::string op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// AttributeProtos, by name.
  std::map<std::string, std::string> attributes = {};
  std::string name = {};
  /// The node's other fields.
  std::string rest = {};

  /// An empty name for one that is left out.
  [[nodiscard]] std::string input(std::size_t place) const;
  /// The numbers of an attribute, which are none if the node lacks it.
  [[nodiscard]] std::vector<double> numbers(const char* attribute) const;
  [[nodiscard]] double number(const char* attribute, double otherwise) const;
  void set(const Attribute& attribute);
  /// Visits its inputs, and all the names that its bodies read.
  void for_each_read(FunctionRef<void(std::string_view)> visit) const;
};

class EditableModel {
 public:
  /// `bytes` must be a file that `read_file` has accepted. The opset becomes at least 11.
  EditableModel(Engine& engine, std::string bytes);
  EditableModel(const EditableModel&) = delete;
  EditableModel& operator=(const EditableModel&) = delete;

  /// A name that the model does not have yet, which starts with `stem`.
  std::string new_name(std::string_view stem);
  /// Adds an initializer, and returns its name.
  std::string add_constant(std::string_view stem, const Tensor& tensor);
  std::string add_constant(std::string_view stem, std::span<const double> numbers,
                           const Shape& shape, DType dtype);

  /// The model with these nodes, less all that its outputs do not need. Any `scalars` name float32
  /// values that replace those outputs.
  [[nodiscard]] std::string with_nodes(const std::vector<EditableNode>& list,
                                       const std::vector<std::string>& scalars = {}) const;

  Engine& engine;
  Index opset = 0;
  std::vector<EditableNode> nodes;
  std::vector<std::string> outputs;

 private:
  void upgrade(EditableNode& node);

  std::string bytes_;
  std::string suffix_;
  Index names_ = 0;
  /// TensorProtos, by name.
  std::map<std::string, std::string> added_;
};

}  // namespace convkit::detail::onnx

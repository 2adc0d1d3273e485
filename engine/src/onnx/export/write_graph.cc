// Field numbers are those of onnx.proto.
#include "onnx/export/write_graph.h"

#include <algorithm>
#include <array>
#include <limits>
#include <set>

#include "core/tensor_state.h"
#include "onnx/wire.h"
#include "onnx/write.h"
#include "primitives/eager.h"

namespace convkit::detail::onnx {
namespace {

class GraphWriter {
 public:
  GraphWriter(Engine& engine, const FittedDrafts& fitted)
      : b_(engine),
        drafts_(fitted.drafts),
        draft_(drafts_.draft),
        formulas_(fitted.formulas),
        names_(draft_.wires.size()) {}

  std::string write(std::span<const TensorInfo> inputs) {
    enum : std::uint8_t { kName = 2, kInput = 11, kOutput = 12 };
    // Inputs and outputs get their names as they are, and weights then have the first choice.
    for (Id wire = 0; wire < names_.size(); ++wire) {
      const Draft::Wire& own = draft_.wires[wire];
      if (own.name.empty() || own.constant) continue;
      if (!taken_.insert(own.name).second) {
        fail("'{}' names both an input and an output", {printable(own.name)});
      }
      names_[wire] = own.name;
    }
    for (const TensorInfo& input : inputs) add_bytes(graph_, kInput, value_info_message(input));
    for (const Draft::Node& node : draft_.nodes) write(node);
    for (const Id wire : draft_.outputs) {
      add_bytes(graph_, kOutput, value_info_message(output_info(wire, inputs)));
    }
    add_bytes(graph_, kName, "traced");
    return std::move(graph_);
  }

 private:
  [[nodiscard]] TensorInfo output_info(Id wire, std::span<const TensorInfo> inputs) const {
    TensorInfo info = {names_[wire], draft_.wires[wire].type.dtype, {}, true};
    for (const Samples& size : drafts_.wires[wire].axes) {
      info.shape.push_back(varies(size) ? TensorInfo::Axis{-1, "?"} : TensorInfo::Axis{size[0]});
      for (std::size_t i = 0; i < inputs.size() && varies(size); ++i) {
        for (std::size_t axis = 0; axis < inputs[i].shape.size(); ++axis) {
          if (drafts_.wires[i].axes[axis] == size) info.shape.back() = inputs[i].shape[axis];
        }
      }
    }
    return info;
  }

  /// `wanted` if it is free, or else `stem` with a number.
  std::string new_name(std::string wanted, const std::string& stem) {
    while (wanted.empty() || !taken_.insert(wanted).second) {
      wanted = stem + '_' + std::to_string(++count_);
    }
    return wanted;
  }

  std::string initializer(const Tensor& tensor, const std::string& wanted = {}) {
    enum : std::uint8_t { kInitializer = 5 };
    std::string name = new_name(wanted, wanted.empty() ? "constant" : wanted);
    const std::string message = tensor_message(b_.engine(), view_of(tensor), tensor.dtype(), name);
    check_file_length(std::ssize(graph_) + std::ssize(message));
    add_bytes(graph_, kInitializer, message);
    return name;
  }

  std::string numbers(std::span<const Index> list) {
    return initializer(b_.integer_list(list, {std::ssize(list)}));
  }
  std::string number(Index value) { return numbers({&value, 1}); }
  std::string scalar(Index value) { return initializer(b_.integer_list({&value, 1}, {})); }

  void add_node(const char* op, std::span<const std::string> inputs,
                std::span<const std::string> outputs, const Attributes& attributes) {
    enum : std::uint8_t { kNode = 1, kInput = 1, kOutput = 2, kName = 3, kOperator = 4 };
    std::string node = attributes.fields;
    for (const std::string& name : inputs) add_bytes(node, kInput, name);
    for (const std::string& name : outputs) add_bytes(node, kOutput, name);
    add_bytes(node, kName, outputs[0]);
    add_bytes(node, kOperator, op);
    add_bytes(graph_, kNode, node);
  }

  /// A node that the draft does not have.
  std::string helper(const char* op, const std::vector<std::string>& inputs,
                     const Attributes& attributes = {}) {
    std::string name = new_name({}, op);
    add_node(op, inputs, {&name, 1}, attributes);
    return name;
  }

  /// A vector of one element.
  std::string computed(const SizeFormula& formula) {
    using Op = SizeFormula::Op;
    std::vector<std::string> operands;
    for (const SizeFormula& operand : formula.operands) operands.push_back(computed(operand));
    switch (formula.op) {
      case Op::number:
        return number(formula.values[0]);
      case Op::size: {
        const auto axis = static_cast<Index>(formula.axis);
        return helper("Shape", {names_[formula.wire]},
                      Attributes().integer("start", axis).integer("end", axis + 1));
      }
      case Op::add:
        return helper("Add", operands);
      case Op::sub:
        return helper("Sub", operands);
      case Op::mul:
        return helper("Mul", operands);
      case Op::min:
        return helper("Min", operands);
      case Op::max:
        return helper("Max", operands);
      case Op::quotient:
        // Div rounds towards 0, and Mod has the sign of the divisor.
        return helper("Div", {helper("Sub", {operands[0], helper("Mod", operands)}), operands[1]});
      case Op::lookup:
        break;
    }
    const std::string place = helper("Mod", {operands[0], number(std::ssize(formula.table))});
    return helper("Gather", {numbers(formula.table), place});
  }

  std::string size_list(const std::vector<SizeFormula>& sizes) {
    std::vector<Index> fixed;
    for (const SizeFormula& size : sizes) {
      if (size.op == SizeFormula::Op::number) fixed.push_back(size.values[0]);
    }
    if (fixed.size() == sizes.size()) return numbers(fixed);
    std::vector<std::string> pieces;
    pieces.reserve(sizes.size());
    for (const SizeFormula& size : sizes) pieces.push_back(computed(size));
    return helper("Concat", pieces, Attributes().integer("axis", 0));
  }

  const std::string& name_of(Id wire) {
    std::string& name = names_[wire];
    if (!name.empty()) return name;
    const Draft::Wire& own = draft_.wires[wire];
    const auto found = formulas_.find(wire);
    if (found == formulas_.end()) return name = initializer(own.constant, own.name);
    const std::string list = size_list(found->second);
    if (!drafts_.wires[wire].is_fill) return name = list;
    return name = helper("Expand", {initializer(corner_of(b_.engine(), own.constant)), list});
  }

  /// The axes along which a Pad repeats its input more than once, which ONNX Runtime gets wrong. A
  /// mirror counts only at the example's size, since a stream can follow a Pad but not a Gather.
  [[nodiscard]] Dims overlong_axes(const Draft::Node& node) const {
    const bool mirrors = has_mode(node, "reflect");
    if (!mirrors && !has_mode(node, "wrap")) return {};
    const std::vector<Samples>& sizes = drafts_.wires[node.inputs[0]].axes;
    const std::vector<Samples>& pads = drafts_.wires[node.inputs[1]].entries;
    Dims axes;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      for (std::size_t i = 0; i < (mirrors ? 1 : sizes[axis].size()); ++i) {
        const auto [less, more] = std::minmax(pads[axis][i], pads[sizes.size() + axis][i]);
        if (more <= 0 || more <= sizes[axis][i] + std::min<Index>(less, 0) - (mirrors ? 1 : 0))
          continue;
        axes.push_back(static_cast<Index>(axis));
        break;
      }
    }
    return axes;
  }

  static bool has_mode(const Draft::Node& node, const char* mode) {
    return node.op == std::string_view("Pad") &&
           node.attributes.fields == Attributes().text("mode", mode).fields;
  }

  /// Writes a Pad that only crops along `axes`, and then pads each of those with a Gather.
  std::string gathered_pad(const Draft::Node& node, const Dims& axes) {
    const std::string pads = name_of(node.inputs[1]);
    const Index rank = std::ssize(draft_.wires[node.inputs[0]].type.shape);
    std::vector<Index> most(static_cast<std::size_t>(2 * rank), std::numeric_limits<int>::max());
    for (const Index axis : axes)
      most[static_cast<std::size_t>(axis)] = most[static_cast<std::size_t>(rank + axis)] = 0;
    std::string y = helper("Pad", {name_of(node.inputs[0]), helper("Min", {pads, numbers(most)})},
                           node.attributes);
    const std::string added = helper("Max", {pads, number(0)});
    for (const Index axis : axes) {
      const std::string size = helper("Gather", {helper("Shape", {y}), scalar(axis)});
      const std::string first = helper("Neg", {helper("Gather", {added, scalar(axis)})});
      const std::string end = helper("Add", {size, helper("Gather", {added, scalar(rank + axis)})});
      std::string places = helper("Range", {first, end, scalar(1)});
      if (has_mode(node, "reflect")) {
        const std::string twice = helper("Mul", {helper("Sub", {size, scalar(1)}), scalar(2)});
        const std::string period = helper("Max", {twice, scalar(1)});
        places = helper("Mod", {places, period});
        places = helper("Min", {places, helper("Sub", {period, places})});
      } else {
        places = helper("Mod", {places, size});
      }
      y = helper("Gather", {y, places}, Attributes().integer("axis", axis));
    }
    return y;
  }

  void write(const Draft::Node& node) {
    if (drafts_.does_nothing(node)) {
      names_[node.outputs[0]] = name_of(node.inputs[0]);
      return;
    }
    std::vector<std::string> outputs;
    for (const Id wire : node.outputs) {
      if (names_[wire].empty()) names_[wire] = new_name({}, node.op);
      outputs.push_back(names_[wire]);
    }
    if (const Dims axes = overlong_axes(node); !axes.empty())
      return add_node("Identity", std::array{gathered_pad(node, axes)}, outputs, {});
    std::vector<std::string> inputs;
    inputs.reserve(node.inputs.size());
    for (const Id wire : node.inputs) inputs.push_back(wire != kNone ? name_of(wire) : "");
    add_node(node.op, inputs, outputs, node.attributes);
  }

  Eager b_;
  const Drafts& drafts_;
  const Draft& draft_;
  const Drafts::Formulas& formulas_;
  std::string graph_;
  /// The name of each wire, once it has one.
  std::vector<std::string> names_;
  std::set<std::string> taken_;
  int count_ = 0;
};

}  // namespace

std::string write_drafts(Engine& engine, const FittedDrafts& fitted,
                         std::span<const TensorInfo> inputs) {
  enum : std::uint8_t { kIrVersion = 1, kProducer = 2, kGraph = 7, kOpset = 8, kVersion = 2 };
  std::string opset;
  add_integer(opset, kVersion, kExportedOpset);
  std::string model;
  add_integer(model, kIrVersion, fitted.drafts.draft.ir_version);
  add_bytes(model, kProducer, "convkit");
  add_bytes(model, kGraph, GraphWriter(engine, fitted).write(inputs));
  add_bytes(model, kOpset, opset);
  return model;
}

}  // namespace convkit::detail::onnx

#include "onnx/export/build_network.h"

#include <algorithm>
#include <array>
#include <limits>
#include <set>

#include "core/copy.h"
#include "core/tensor_state.h"
#include "onnx/operators/definition.h"
#include "primitives/eager.h"

namespace convkit::detail::onnx {
namespace {

class NetworkBuilder {
 public:
  NetworkBuilder(Engine& engine, const FittedDrafts& fitted)
      : b_(engine),
        drafts_(fitted.drafts),
        draft_(drafts_.draft),
        formulas_(fitted.formulas),
        names_(draft_.wires.size(), kNone) {}

  File build(std::span<const TensorInfo> inputs) {
    // Inputs and outputs get their names as they are, and weights then have the first choice.
    for (Id wire = 0; wire < names_.size(); ++wire) {
      const ExportGraph::Wire& own = draft_.wires[wire];
      if (own.name.empty() || own.constant) continue;
      if (taken_.contains(own.name)) {
        fail("'{}' names both an input and an output", {printable(own.name)});
      }
      names_[wire] = new_name(own.name, {});
    }
    file_.inputs.assign(inputs.begin(), inputs.end());
    file_.graph.inputs.assign(names_.begin(), names_.begin() + std::ssize(inputs));
    for (const ExportGraph::Node& node : draft_.nodes) write(node);
    for (const Id wire : draft_.outputs) {
      file_.graph.outputs.push_back(names_[wire]);
      file_.outputs.push_back(output_info(wire, inputs));
      file_.typed_outputs.push_back(true);
    }
    file_.seed = static_cast<Id>(file_.names.size());
    file_.names.emplace_back();
    file_.is_trainable = true;
    file_.traced_nodes = file_.graph.nodes;
    Refusals refusals;
    link(file_, refusals);
    refusals.fail_if_any();
    return std::move(file_);
  }

 private:
  [[nodiscard]] TensorInfo output_info(Id wire, std::span<const TensorInfo> inputs) const {
    TensorInfo info = {draft_.wires[wire].name, draft_.wires[wire].type.dtype, {}, true};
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
  Id new_name(std::string wanted, const std::string& stem) {
    while (wanted.empty() || !taken_.insert(wanted).second) {
      wanted = stem + '_' + std::to_string(++count_);
    }
    file_.names.push_back({wanted, true});
    return static_cast<Id>(file_.names.size() - 1);
  }

  Id initializer(const Tensor& tensor, const std::string& wanted = {}) {
    const Id name = new_name(wanted, wanted.empty() ? "constant" : wanted);
    const DType dtype = tensor.dtype();
    file_.stored_weights.push_back(
        {.tensor = copy_of(b_.engine(), view_of(tensor), held_type(dtype)),
         .shape = tensor.shape(),
         .stored = dtype,
         .name = name});
    file_.bytes += tensor.size() * element_size(dtype);
    return name;
  }

  Id numbers(std::span<const Index> list) {
    return initializer(b_.integer_list(list, {std::ssize(list)}));
  }
  Id number(Index value) { return numbers({&value, 1}); }
  Id scalar(Index value) { return initializer(b_.integer_list({&value, 1}, {})); }

  void add_node(const char* op, std::span<const Id> inputs, std::span<const Id> outputs,
                const Attributes& attributes) {
    for (const Id name : outputs) file_.values.push_back(file_.names[name].text);
    file_.graph.nodes.push_back({.origin = {file_.names[outputs[0]].text, op},
                                 .definition = find_operator(op),
                                 .version = kExportedOpset,
                                 .serial = static_cast<Id>(file_.graph.nodes.size()),
                                 .inputs = {inputs.begin(), inputs.end()},
                                 .outputs = {outputs.begin(), outputs.end()},
                                 .attributes = attributes.list,
                                 .algorithm = attributes.algorithm});
  }

  /// A node that the draft does not have.
  Id helper(const char* op, const std::vector<Id>& inputs, const Attributes& attributes = {}) {
    Id name = new_name({}, op);
    add_node(op, inputs, {&name, 1}, attributes);
    return name;
  }

  /// A vector of one element.
  Id computed(const SizeFormula& formula) {
    using Op = SizeFormula::Op;
    std::vector<Id> operands;
    operands.reserve(formula.operands.size());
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
    const Id place = helper("Mod", {operands[0], number(std::ssize(formula.table))});
    return helper("Gather", {numbers(formula.table), place});
  }

  Id size_list(const std::vector<SizeFormula>& sizes) {
    std::vector<Index> fixed;
    for (const SizeFormula& size : sizes) {
      if (size.op == SizeFormula::Op::number) fixed.push_back(size.values[0]);
    }
    if (fixed.size() == sizes.size()) return numbers(fixed);
    std::vector<Id> pieces;
    pieces.reserve(sizes.size());
    for (const SizeFormula& size : sizes) pieces.push_back(computed(size));
    return helper("Concat", pieces, Attributes().integer("axis", 0));
  }

  Id name_of(Id wire) {
    Id& name = names_[wire];
    if (name != kNone) return name;
    const ExportGraph::Wire& own = draft_.wires[wire];
    const auto found = formulas_.find(wire);
    if (found == formulas_.end()) return name = initializer(own.constant, own.name);
    const Id list = size_list(found->second);
    if (!drafts_.wires[wire].is_fill) return name = list;
    return name = helper("Expand", {initializer(corner_of(b_.engine(), own.constant)), list});
  }

  /// The axes along which a Pad repeats its input more than once, which ONNX Runtime gets wrong. A
  /// mirror counts only at the example's size, since a stream can follow a Pad but not a Gather.
  [[nodiscard]] Dims overlong_axes(const ExportGraph::Node& node) const {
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

  static bool has_mode(const ExportGraph::Node& node, const char* mode) {
    return node.op == std::string_view("Pad") && node.attributes == Attributes().text("mode", mode);
  }

  /// Writes a Pad that only crops along `axes`, and then pads each of those with a Gather.
  Id gathered_pad(const ExportGraph::Node& node, const Dims& axes) {
    const Id pads = name_of(node.inputs[1]);
    const Index rank = std::ssize(draft_.wires[node.inputs[0]].type.shape);
    std::vector<Index> most(static_cast<std::size_t>(2 * rank), std::numeric_limits<int>::max());
    for (const Index axis : axes)
      most[static_cast<std::size_t>(axis)] = most[static_cast<std::size_t>(rank + axis)] = 0;
    Id y = helper("Pad", {name_of(node.inputs[0]), helper("Min", {pads, numbers(most)})},
                  node.attributes);
    const Id added = helper("Max", {pads, number(0)});
    for (const Index axis : axes) {
      const Id size = helper("Gather", {helper("Shape", {y}), scalar(axis)});
      const Id first = helper("Neg", {helper("Gather", {added, scalar(axis)})});
      const Id end = helper("Add", {size, helper("Gather", {added, scalar(rank + axis)})});
      Id places = helper("Range", {first, end, scalar(1)});
      if (has_mode(node, "reflect")) {
        const Id twice = helper("Mul", {helper("Sub", {size, scalar(1)}), scalar(2)});
        const Id period = helper("Max", {twice, scalar(1)});
        places = helper("Mod", {places, period});
        places = helper("Min", {places, helper("Sub", {period, places})});
      } else {
        places = helper("Mod", {places, size});
      }
      y = helper("Gather", {y, places}, Attributes().integer("axis", axis));
    }
    return y;
  }

  void write(const ExportGraph::Node& node) {
    if (drafts_.does_nothing(node)) {
      names_[node.outputs[0]] = name_of(node.inputs[0]);
      return;
    }
    std::vector<Id> outputs;
    for (const Id wire : node.outputs) {
      if (names_[wire] == kNone) names_[wire] = new_name({}, node.op);
      outputs.push_back(names_[wire]);
    }
    if (const Dims axes = overlong_axes(node); !axes.empty())
      return add_node("Identity", std::array{gathered_pad(node, axes)}, outputs, {});
    std::vector<Id> inputs;
    inputs.reserve(node.inputs.size());
    for (const Id wire : node.inputs) inputs.push_back(wire != kNone ? name_of(wire) : kNone);
    add_node(node.op, inputs, outputs, node.attributes);
  }

  Eager b_;
  const Drafts& drafts_;
  const ExportGraph& draft_;
  const Drafts::Formulas& formulas_;
  File file_;
  /// The name of each wire, once it has one.
  std::vector<Id> names_;
  std::set<std::string> taken_;
  int count_ = 0;
};

}  // namespace

File build_network(Engine& engine, const FittedDrafts& fitted, std::span<const TensorInfo> inputs) {
  return NetworkBuilder(engine, fitted).build(inputs);
}

}  // namespace convkit::detail::onnx

#include "onnx/quantize/layers.h"

#include <algorithm>

#include "core/copy.h"
#include "core/tensor_state.h"
#include "model/lowering.h"
#include "model/operator.h"
#include "primitives/eager.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

/// The values that follow from a model's weights alone. One that is quantised is an empty tensor.
std::map<std::string, Tensor> constants_of(const EditableModel& model) {
  File file = read_file(model.engine, {model.with_nodes(model.nodes)}, {});
  file.finish(model.engine);
  Constants constants(file);
  Eager b(model.engine);
  Lowering lowering(b, file, constants, ErrorCode::bad_model);
  const auto is_constant = [&](Id name) {
    return name == kNone || constants.get(name) || constants.quantized(name) != nullptr;
  };
  for (const Node& node : file.graph.nodes) {
    if (node.definition->behaviour == Behaviour::ordinary &&
        std::ranges::all_of(node.inputs, is_constant)) {
      lowering.lower(node);
    }
  }
  std::map<std::string, Tensor> named;
  for (Id name = 0; name < file.names.size(); ++name) {
    if (file.names[name].is_public && is_constant(name))
      named[file.names[name].text] = constants.get(name);
  }
  return named;
}

class Finder {
 public:
  Finder(const EditableModel& model, FloatLayers& found)
      : model_(model), found_(found), b_(model.engine), constants_(constants_of(model)) {
    for (const auto& [name, tensor] : constants_) found.constants.insert(name);
    for (const std::string& name : model.outputs) readers_[name] = kNone;
    for (std::size_t i = 0; i < model.nodes.size(); ++i) {
      model.nodes[i].for_each_read([&](std::string_view name) {
        const auto [entry, is_first] = readers_.try_emplace(std::string(name), i);
        if (!is_first) entry->second = kNone;
      });
    }
  }

  std::optional<FloatLayer> layer_of(const EditableNode& node) {
    const bool is_convolution = node.op == "Conv" || node.op == "ConvTranspose";
    if (!is_convolution && node.op != "MatMul" && node.op != "Gemm") return {};
    FloatLayer layer = {floats(node.input(1)), node.op == "Conv" ? 0U : 1U, floats(node.input(2)),
                        node.outputs[0]};
    if (!layer.weight || layer.is_convolution() != is_convolution ||
        layer.weight.shape().size() < 2 || (!layer.bias && !node.input(2).empty()) ||
        constants_.contains(node.input(0)) || node.number("transA", 0) != 0) {
      return {};
    }
    if (node.op == "Gemm") {
      if (node.number("transB", 0) != 0) layer.weight = b_.permute(layer.weight, {1, 0});
      layer.weight = b_.map(Op::mul, layer.weight, node.number("alpha", 1));
      if (layer.bias) layer.bias = b_.map(Op::mul, layer.bias, node.number("beta", 1));
    }
    if (!is_convolution) return layer;
    // One scale serves several groups of a transposed weight, so nothing folds into that.
    if (node.op == "Conv" || node.number("group", 1) == 1) {
      if (layer.bias && layer.bias.size() != layer.weight.shape()[layer.axis]) return {};
      while (fold_next(layer)) {
      }
    }
    note_rectifier(layer);
    return layer;
  }

 private:
  /// A finite float32 constant with elements, or an empty tensor.
  Tensor floats(const std::string& name) const {
    const auto found = constants_.find(name);
    const Tensor tensor = found != constants_.end() ? found->second : Tensor();
    const bool fits = tensor && tensor.dtype() == DType::float32 && tensor.size() > 0 &&
                      all_finite(b_.engine(), view_of(tensor));
    return fits ? tensor : Tensor();
  }

  /// The node that alone reads `name`, or null.
  const EditableNode* sole_reader(const std::string& name) const {
    const auto found = readers_.find(name);
    const bool is_sole =
        found != readers_.end() && found->second != kNone && !found_.kept.contains(found->second);
    return is_sole ? &model_.nodes[found->second] : nullptr;
  }

  bool fold_next(FloatLayer& layer) {
    const EditableNode* node = sole_reader(layer.output);
    if (node == nullptr || node->outputs.size() != 1) return false;
    const std::size_t rank = layer.weight.shape().size();
    const Shape channels = {layer.weight.shape()[layer.axis]};
    Tensor factor = b_.filled(1, DType::float32, channels);
    Tensor term = b_.filled(0, DType::float32, channels);
    const Tensor bias = layer.bias ? layer.bias : term;
    if (node->op == "BatchNormalization" && node->number("training_mode", 0) == 0) {
      const std::array lists = {floats(node->input(1)), floats(node->input(2)),
                                floats(node->input(3)), floats(node->input(4))};
      const auto fits = [&](const Tensor& list) { return list && list.shape() == channels; };
      if (!std::ranges::all_of(lists, fits)) return false;
      const auto& [scale, shift, mean, variance] = lists;
      const Tensor spread = b_.map(Op::add, variance, node->number("epsilon", 1e-5));
      factor = b_.map(Op::div, scale, b_.map(Op::sqrt, spread));
      term = b_.map(Op::sub, shift, b_.map(Op::mul, mean, factor));
    } else if (node->op == "Add" || node->op == "Mul") {
      const Tensor other = floats(node->input(node->inputs[0] == layer.output ? 1 : 0));
      if (!other || other.shape().size() > rank) return false;
      const Shape shape = joined(repeated(rank - other.shape().size(), 1), other.shape());
      if (other.size() != shape[1] || (shape[1] != 1 && shape[1] != channels[0])) return false;
      (node->op == "Add" ? term : factor) = b_.broadcast(b_.reshape(other, {shape[1]}), channels);
    } else {
      return false;
    }
    if (!all_finite(b_.engine(), view_of(factor))) return false;
    const Shape along = joined(channels, repeated(rank - 1 - layer.axis, 1));
    layer.weight = b_.map(Op::mul, layer.weight, b_.reshape(factor, along));
    layer.bias = b_.map(Op::mul_add, bias, factor, term);
    layer.output = node->outputs[0];
    found_.folded.insert(static_cast<std::size_t>(node - model_.nodes.data()));
    return true;
  }

  void note_rectifier(FloatLayer& layer) {
    const EditableNode* node = sole_reader(layer.output);
    if (node == nullptr) return;
    const auto bound = [&](std::size_t place) {
      const Tensor tensor = floats(node->input(place));
      return tensor ? b_.reals(tensor)[0] : -1;
    };
    if (node->op == "Relu" || (node->op == "Clip" && bound(1) == 0 && bound(2) >= 1))
      layer.rectified = node->outputs[0];
  }

  const EditableModel& model_;
  FloatLayers& found_;
  Eager b_;
  std::map<std::string, Tensor> constants_;
  /// The place of the one node that reads a value, or `kNone` where there are more readers.
  std::map<std::string, std::size_t> readers_;
};

}  // namespace

FloatLayers::FloatLayers(const EditableModel& model, std::span<const std::string> keep_float) {
  for (const std::string& name : keep_float) {
    const auto found = std::ranges::find_if(model.nodes, [&](const EditableNode& node) {
      return node.name == name || (!node.outputs.empty() && node.outputs[0] == name);
    });
    if (found == model.nodes.end() || name.empty())
      fail("keepFloat names '{}', which is no node of the main graph", {printable(name)});
    kept.insert(static_cast<std::size_t>(found - model.nodes.begin()));
  }
  Finder finder(model, *this);
  for (std::size_t i = 0; i < model.nodes.size(); ++i) {
    for (const std::string& name : model.nodes[i].outputs) {
      if (!constants.contains(name)) producers[name] = i;
    }
    if (kept.contains(i)) continue;
    if (std::optional<FloatLayer> layer = finder.layer_of(model.nodes[i]))
      layers.emplace(i, *std::move(layer));
  }
  if (layers.empty()) {
    fail(ErrorCode::unsupported,
         "the main graph has no convolution or matrix product with float weights left to quantise");
  }
}

}  // namespace convkit::detail::onnx

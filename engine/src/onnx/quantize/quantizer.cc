#include "onnx/quantize/quantizer.h"

#include <algorithm>
#include <cmath>

#include "primitives/eager.h"
#include "primitives/quantize.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

bool is_one_of(const std::string& op, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, op) > 0;
}

/// The names of a quantised tensor's parts.
struct Parts {
  std::string integers;
  std::string scale;
  std::string zero_point;
  /// The scale, where it is known.
  double step = 0;
};

}  // namespace

/// Writes the nodes of the quantised model. Their order does not matter.
class Quantizer::Writer {
 public:
  explicit Writer(Quantizer& owner)
      : owner_(owner), model_(owner.model_), b_(model_.engine), is_static_(owner.has_observed_) {}

  std::vector<EditableNode> write() {
    const FloatLayers& found = owner_.found_;
    for (const auto& [place, layer] : found.layers) {
      if (is_static_ && model_.nodes[place].op == "Conv") convolved_.insert(result_of(layer));
    }
    for (std::size_t place = 0; place < model_.nodes.size(); ++place) {
      EditableNode node = model_.nodes[place];
      if (const auto layer = found.layers.find(place); layer != found.layers.end()) {
        if (node.name.empty()) node.name = node.outputs[0];
        node.rest.clear();
        write_layer(std::move(node), layer->second);
        continue;
      }
      // Those that a layer has taken in are left out.
      if (found.folded.contains(place) ||
          (!node.outputs.empty() && convolved_.contains(node.outputs[0])))
        continue;
      for (std::string& input : node.inputs) {
        const auto activation = owner_.activations_.find(input);
        const bool is_shared =
            activation != owner_.activations_.end() && activation->second.is_shared;
        if (is_static_ && is_shared && !found.kept.contains(place)) input = dequantized(input);
      }
      nodes_.push_back(std::move(node));
    }
    return std::move(nodes_);
  }

 private:
  /// Appends a node, and returns the name of its result.
  std::string node(const char* op, std::vector<std::string> inputs, std::string output = {}) {
    if (output.empty()) output = model_.new_name(op);
    nodes_.push_back({op, std::move(inputs), {output}});
    return output;
  }

  std::string scalar(const std::string& stem, double value, DType dtype) {
    return model_.add_constant(stem, {&value, 1}, {}, dtype);
  }

  static const std::string& result_of(const FloatLayer& layer) {
    return layer.rectified.empty() ? layer.output : layer.rectified;
  }

  const Parts& quantized(const std::string& name) {
    if (const auto found = parts_.find(name); found != parts_.end()) return found->second;
    Parts& parts = parts_[name] = {model_.new_name(name)};
    if (!is_static_) {
      parts.scale = model_.new_name("scale");
      parts.zero_point = model_.new_name("zero_point");
      nodes_.push_back(
          {"DynamicQuantizeLinear", {name}, {parts.integers, parts.scale, parts.zero_point}});
      return parts;
    }
    const Activation* range = &owner_.activations_.at(name);
    while (!range->selects.empty()) range = &owner_.activations_.at(range->selects);
    const double width = range->high - range->low;
    parts.step = static_cast<float>((width > 1e-20 ? width : 1) / 255);
    parts.scale = scalar("scale", parts.step, DType::float32);
    parts.zero_point = scalar("zero_point", std::nearbyint(-range->low / parts.step), DType::uint8);
    if (!convolved_.contains(name))
      node("QuantizeLinear", {name, parts.scale, parts.zero_point}, parts.integers);
    return parts;
  }

  /// ONNX Runtime joins an operator with the `DequantizeLinear` before it only if nothing else
  /// reads that, so each reader gets its own.
  std::string dequantized(const std::string& name, std::string output = {}) {
    const Parts& parts = quantized(name);
    return node("DequantizeLinear", {parts.integers, parts.scale, parts.zero_point},
                std::move(output));
  }

  /// Without VNNI, x86 adds two neighbouring products in 16 bits. ONNX Runtime lets that saturate,
  /// which put a digit network's logits 24% off. So the sum of two such weights must fit int8 too.
  Tensor largest_pairs(const FloatLayer& layer) {
    const std::size_t rank = layer.weight.shape().size();
    const Index outputs = layer.weight.shape()[layer.axis];
    const Index terms = layer.weight.size() / outputs;
    const Dims order = rank > 2 ? channels_last_axes(rank, Layout::channels_first) : Dims{1, 0};
    const Tensor rows = b_.reshape(b_.permute(layer.weight, order), {outputs, terms});
    const Tensor sums =
        b_.map(Op::add, b_.slice(rows, 1, 0, terms / 2, 2), b_.slice(rows, 1, 1, terms / 2, 2));
    return b_.reduce(Reduction::max, b_.map(Op::abs, sums), 2);
  }

  /// The scales of a weight, with its rank. They are large enough for the bias to fit int32.
  Tensor scales_of(const FloatLayer& layer, bool per_channel, double bias_step) {
    Tensor largest = b_.reduce(Reduction::max, b_.map(Op::abs, layer.weight),
                               per_channel ? ~(1U << layer.axis) : ~0U);
    const bool is_transposed = layer.is_convolution() && layer.axis == 1;
    if (!is_transposed && layer.weight.shape()[1 - layer.axis] > 1)
      largest = b_.map(Op::max, largest, b_.reshape(largest_pairs(layer), largest.shape()));
    Tensor scales = b_.map(Op::max, b_.map(Op::div, largest, 127.0), 1e-12);
    if (!layer.bias || bias_step == 0) return scales;
    const Tensor least = b_.map(Op::div, b_.map(Op::abs, layer.bias), bias_step * 0x1p29);
    return b_.map(Op::max, scales, b_.reshape(least, scales.shape()));
  }

  std::string levels(const FloatLayer& layer, const Tensor& scales, DType dtype) {
    const Tensor zero_point = b_.filled(dtype == DType::uint8 ? 128 : 0, dtype, {});
    return model_.add_constant("weight",
                               b_.apply(Quantize(dtype, 8), {layer.weight, scales, zero_point}));
  }

  std::string list(const char* stem, const Tensor& tensor, std::size_t ones = 0) {
    return model_.add_constant(stem,
                               b_.reshape(tensor, joined({tensor.size()}, repeated(ones, 1))));
  }

  void write_layer(EditableNode given, const FloatLayer& layer) {
    if (given.op == "ConvTranspose") return write_transposed(std::move(given), layer);
    if (given.op != "Conv" || !is_static_) return write_sums(std::move(given), layer);
    const Parts& x = quantized(given.inputs[0]);
    const Parts& y = quantized(result_of(layer));
    const Tensor scales = scales_of(layer, true, x.step);
    given.op = "QLinearConv";
    given.inputs = {x.integers,
                    x.scale,
                    x.zero_point,
                    levels(layer, scales, DType::int8),
                    list("scale", scales),
                    list("zero_point", b_.filled(0, DType::int8, {scales.size()})),
                    y.scale,
                    y.zero_point};
    if (layer.bias) {
      const Tensor units = b_.map(Op::mul, b_.reshape(scales, {scales.size()}), x.step);
      const Tensor counts = b_.map(Op::round, b_.map(Op::div, layer.bias, units));
      given.inputs.push_back(list("bias", b_.cast(counts, DType::int32)));
    }
    given.outputs = {y.integers};
    nodes_.push_back(std::move(given));
    dequantized(result_of(layer), result_of(layer));
  }

  /// ONNX has no transposed convolution of integers, and before opset 13 no scale for each channel.
  void write_transposed(EditableNode given, const FloatLayer& layer) {
    const bool per_channel = model_.opset >= 13;
    const Tensor scales = scales_of(layer, per_channel, 0);
    const Shape shape = per_channel ? Shape{scales.size()} : Shape();
    given.inputs = {dequantized(given.inputs[0])};
    given.inputs.push_back(node(
        "DequantizeLinear", {levels(layer, scales, DType::int8),
                             model_.add_constant("scale", b_.reshape(scales, shape)),
                             model_.add_constant("zero_point", b_.filled(0, DType::int8, shape))}));
    if (layer.bias) given.inputs.push_back(list("bias", layer.bias));
    given.outputs = {layer.output};
    nodes_.push_back(std::move(given));
  }

  /// The int32 sums are scaled to floats, so the result loses nothing to a second rounding.
  void write_sums(EditableNode given, const FloatLayer& layer) {
    const Parts& x = quantized(given.inputs[0]);
    const Tensor scales = scales_of(layer, true, 0);
    const std::size_t axes = layer.weight.shape().size() - 2;
    // Most releases of ONNX Runtime convolve uint8 with uint8 alone.
    const DType dtype = layer.is_convolution() ? DType::uint8 : DType::int8;
    given.op = layer.is_convolution() ? "ConvInteger" : "MatMulInteger";
    if (!layer.is_convolution()) given.attributes.clear();
    given.inputs = {x.integers, levels(layer, scales, dtype), x.zero_point,
                    scalar("zero_point", dtype == DType::uint8 ? 128 : 0, dtype)};
    given.outputs = {model_.new_name("sums")};
    const std::string sums = node("Cast", given.outputs);
    nodes_.back().set({"to", Attribute::Type::integer, {type_code(DType::float32)}});
    nodes_.push_back(std::move(given));
    const std::string units = node("Mul", {x.scale, list("scale", scales, axes)});
    const std::string scaled = node("Mul", {sums, units}, layer.bias ? "" : layer.output);
    if (!layer.bias) return;
    node("Add",
         {scaled,
          axes > 0 ? list("bias", layer.bias, axes) : model_.add_constant("bias", layer.bias)},
         layer.output);
  }

  Quantizer& owner_;
  EditableModel& model_;
  Eager b_;
  bool is_static_;
  std::vector<EditableNode> nodes_;
  std::map<std::string, Parts> parts_;
  /// The values that a convolution gives as integers.
  std::set<std::string> convolved_;
};

Quantizer::Quantizer(Engine& engine, std::string bytes, const QuantizeOptions& options)
    : model_(engine, std::move(bytes)), found_(model_, options.keep_float) {
  for (const auto& [place, layer] : found_.layers) {
    const EditableNode& node = model_.nodes[place];
    activations_.try_emplace(node.inputs[0]);
    if (node.op == "Conv")
      activations_[layer.rectified.empty() ? layer.output : layer.rectified].is_shared = true;
  }
  for (const auto& [place, layer] : found_.layers) {
    if (layer.is_convolution()) share(model_.nodes[place].inputs[0]);
  }
}

// A convolution's input is 8-bit, and so are the pools, sums and concatenations that lead to it.
void Quantizer::share(const std::string& input) {
  const auto producer = [&](const std::string& name) -> const EditableNode* {
    const auto found = found_.producers.find(name);
    const bool is_open = found != found_.producers.end() && !found_.kept.contains(found->second);
    return is_open ? &model_.nodes[found->second] : nullptr;
  };
  for (std::vector<std::string> names = {input}; !names.empty();) {
    const std::string name = std::move(names.back());
    names.pop_back();
    Activation& activation = activations_[name];
    const EditableNode* node = producer(name);
    if (std::exchange(activation.is_shared, true) || node == nullptr) continue;
    const bool is_rectified = is_one_of(node->op, {"Relu", "Clip"});
    if (is_rectified) node = producer(node->inputs[0]);
    if (node == nullptr) continue;
    const bool selects = !is_rectified && is_one_of(node->op, {"MaxPool", "Reshape", "Transpose"});
    const bool joins = is_one_of(node->op, {"Add", "Concat"});
    if (!selects && !joins && !is_one_of(node->op, {"AveragePool", "GlobalAveragePool", "Resize"}))
      continue;
    const std::span data(node->inputs.data(), joins ? node->inputs.size() : 1);
    const auto stays_float = [&](const std::string& each) {
      return found_.constants.contains(each) ||
             (found_.producers.contains(each) && producer(each) == nullptr);
    };
    if (std::ranges::any_of(data, stays_float)) continue;
    if (selects) activation.selects = data[0];
    names.insert(names.end(), data.begin(), data.end());
  }
}

std::string Quantizer::calibration_model() {
  std::vector<EditableNode> nodes = model_.nodes;
  std::vector<std::string> outputs;
  for (auto& [name, activation] : activations_) {
    const auto reduce = [&](const char* op, const std::string& value) {
      nodes.push_back({op, {value}, {outputs.emplace_back(model_.new_name(op))}});
      nodes.back().set({"keepdims", Attribute::Type::integer, {0}});
      return outputs.back();
    };
    activation.low_name = reduce("ReduceMin", name);
    activation.high_name = reduce("ReduceMax", name);
  }
  return model_.with_nodes(nodes, outputs);
}

void Quantizer::observe(const NamedTensors& outputs) {
  Eager b(model_.engine);
  for (auto& [name, activation] : activations_) {
    activation.low = std::min(b.reals(outputs.at(activation.low_name))[0], activation.low);
    activation.high = std::max(b.reals(outputs.at(activation.high_name))[0], activation.high);
    if (!std::isfinite(activation.high - activation.low))
      fail("a sample gives '{}' a NaN or an infinity, so it has no range", {printable(name)});
  }
  has_observed_ = true;
}

std::string Quantizer::quantized_model() { return model_.with_nodes(Writer(*this).write()); }

}  // namespace convkit::detail::onnx

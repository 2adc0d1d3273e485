// The rules that keep a tensor 8-bit between layers. Each `Quantize` looks at what it quantises. It
// becomes the end of an integer layer or a table, or it moves up past what only selects elements.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/copy.h"
#include "core/tensor_state.h"
#include "graph/passes/integers.h"
#include "primitives/elementwise.h"
#include "primitives/gather.h"
#include "primitives/pad.h"
#include "primitives/prepared.h"
#include "primitives/reduce.h"

namespace convkit::detail::graph {
namespace {

using Op = ElementOp;
using Result = Requantize::Result;

/// The most nodes that the search above one node visits, which keeps planning linear.
constexpr int kMostVisits = 64;

/// Whether each element of the result of `node` is one of its data, or a constant pad.
bool selects(const Node& node) {
  const QuantizedRule rule = node.primitive->quantized();
  const bool pads =
      node.primitive->as<Pad>() != nullptr && (node.inputs.size() == 1 || !node.inputs[1]);
  return pads || rule == QuantizedRule::selects || rule == QuantizedRule::rearranges;
}

/// How many of the first inputs of such a node are its data.
std::size_t data_count(const Node& node) {
  return node.primitive->quantized() == QuantizedRule::rearranges ? node.inputs.size() : 1;
}

/// Applies such a node to integers, with `outside` for the value of a pad.
Value select(Graph& g, const Node& node, Inputs inputs, double outside) {
  const auto* old = node.primitive->as<Pad>();
  if (old == nullptr) return name_after(g, g.apply(*node.primitive, inputs), node, {});
  Pad pad = *old;
  pad.value = outside;
  return name_after(g, g.apply(pad, inputs), node, {});
}

/// Each integer of an 8-bit type, at the place of its bits.
Value all_bytes(const Graph& g, DType dtype) {
  std::array<std::uint8_t, 256> bytes = {};
  std::iota(bytes.begin(), bytes.end(), 0);
  return copy_of(g.engine(), View::dense(bytes.data(), dtype, {256}), dtype);
}

/// An element-wise function of one 8-bit tensor, as its value for each of `all_bytes`.
struct Table {
  Value source;
  Value values;
};

class Requantizer {
 public:
  Requantizer(Graph& g, const Node& quantize, int visits = kMostVisits)
      : g_(g), node_(quantize), visits_left_(visits) {}

  /// `x` as the integers of `to`.
  Value quantized(const Value& x, Quantization to) {
    const Node* node = g_.producer(x);
    if (node == nullptr || x.size() == 0 || --visits_left_ < 0) return plainly(x, to);
    if (const std::optional<Table> table = table_of(x)) return looked_up(*table, to, *node);
    if (g_.uses(x) != 1) return plainly(x, to);
    if (const std::optional<Clamp> clamp = clamp_of(node)) {
      to.clamp(*clamp);
      taken_.push_back(node);
      return quantized(node->inputs[0], to);
    }
    if (selects(*node)) return selected(*node, to);
    for (const auto attempt : {&Requantizer::convolved, &Requantizer::pooled, &Requantizer::added,
                               &Requantizer::mapped}) {
      if (Value y = (this->*attempt)(*node, to)) return y;
    }
    return plainly(x, to);
  }

 private:
  Value plainly(const Value& x, const Quantization& to) {
    Quantize primitive(to.dtype, 8);
    primitive.low = to.low;
    primitive.high = to.high;
    g_.set_origin(node_.origin);
    return g_.apply(primitive, {x, node_.inputs[1], node_.inputs[2]});
  }

  /// Names a new layer after `head` and after the functions that it has taken in.
  Value named(Value y, const Node& head, const Node* next = nullptr) {
    y = next != nullptr ? name_after(g_, y, head, {next}) : name_after(g_, y, head, {});
    for (; !taken_.empty() && g_.producer(y) != nullptr; taken_.pop_back())
      name_after(g_, y, Node(*g_.producer(y)), {taken_.back()});
    return y;
  }

  std::optional<Table> table_of(const Value& x) {
    const Node* node = g_.producer(x);
    if (node == nullptr || --table_visits_left_ < 0) return {};
    std::vector<Value> inputs = node->inputs;
    Value source;
    if (node->primitive->as<Dequantize>() != nullptr) {
      if (!quantization_of(g_, node)) return {};
      const bool is_looked_up = g_.made_by<LookUp>(inputs[0]) != nullptr;
      source = is_looked_up ? g_.producer(inputs[0])->inputs[0] : inputs[0];
      inputs[0] = is_looked_up ? g_.producer(inputs[0])->inputs[1] : all_bytes(g_, source.dtype());
      for (const std::size_t i : {1U, 2U}) inputs[i] = g_.reshape(inputs[i], {});
      return Table{source, g_.apply(*node->primitive, inputs)};
    }
    if (node->primitive->as<Elementwise>() == nullptr) return {};
    for (Value& input : inputs) {
      if (!input) continue;
      if (g_.is_constant(input) && input.size() == 1) {
        input = g_.reshape(input, {});
        continue;
      }
      const std::optional<Table> table = table_of(input);
      if (!table || (source && !is_same(source, table->source))) return {};
      source = table->source;
      input = table->values;
    }
    if (!source || source.shape() != x.shape()) return {};
    return Table{source, g_.apply(*node->primitive, inputs)};
  }

  Value looked_up(const Table& table, const Quantization& to, const Node& node) {
    const Value entries = g_.reshape(plainly(table.values, to), {256});
    if (same_elements(g_.engine(), entries, all_bytes(g_, table.source.dtype())))
      return table.source;
    return named(g_.apply(LookUp(to), {table.source, entries}), node);
  }

  Value selected(const Node& node, const Quantization& to) {
    std::vector<Value> inputs = node.inputs;
    taken_.clear();
    for (std::size_t i = 0; i < data_count(node); ++i) {
      // Each piece of a concatenation has a search of its own.
      inputs[i] = data_count(node) > 1 && visits_left_ > 0
                      ? Requantizer(g_, node_, visits_left_ / 2).quantized(inputs[i], to)
                      : quantized(inputs[i], to);
    }
    const auto* pad = node.primitive->as<Pad>();
    const Value outside = g_.filled(pad != nullptr ? pad->value : 0, DType::float32, {});
    return select(g_, node, inputs, g_.reals(plainly(outside, to))[0]);
  }

  /// An int32 bias was dequantised with the scale of the sums, and so goes back into them.
  void split_bias(std::vector<Value>& inputs) {
    const Value& input_scale = inputs[IntegerConv::kInputScale];
    const Value& scales = inputs[IntegerConv::kScales];
    Value& biases = inputs[IntegerConv::kBiases];
    if (!biases || !scales || !input_scale || !g_.is_constant(input_scale)) return;
    const Value units = g_.map(Op::mul, scales, g_.reshape(input_scale, {}));
    const Value counts = g_.map(Op::round, g_.map(Op::div, biases, units));
    const Value error = g_.map(Op::abs, g_.map(Op::sub, g_.map(Op::mul, counts, units), biases));
    const Value bound = g_.map(Op::mul, g_.map(Op::abs, biases), 0x1p-21);
    const Value is_whole = g_.map(Op::bit_and, g_.map(Op::less_equal, error, bound),
                                  g_.map(Op::less, g_.map(Op::abs, counts), 0x1p30));
    inputs[IntegerConv::kOffsets] = g_.cast(g_.map(Op::where, is_whole, counts, 0.0), DType::int32);
    biases = g_.map(Op::where, is_whole, Operand(0.0), Operand(biases));
  }

  Value convolved(const Node& node, const Quantization& to) {
    const IntegerConv* open = open_integer_convolution(g_, node.outputs[0]);
    if (open == nullptr) return {};
    IntegerConv conv = *open;
    conv.result = Result::bytes;
    conv.first = to;
    std::vector<Value> inputs = node.inputs;
    split_bias(inputs);
    return named(g_.apply(conv, inputs), node);
  }

  /// The parameters of the `Dequantize` that makes `x`, if one does.
  std::optional<Quantization> dequantized(const Value& x) const {
    if (g_.made_by<Dequantize>(x) == nullptr || x.size() == 0) return {};
    return quantization_of(g_, g_.producer(x));
  }

  Value pooled(const Node& node, const Quantization& to) {
    const Value& x = node.inputs[0];
    std::optional<Pool> pool;
    if (const auto* own = node.primitive->as<Pool>()) pool = *own;
    // The length of a stream is not known, so there a mean stays one, and is refused by name.
    const auto* mean = g_.keeps_crops ? nullptr : node.primitive->as<Reduce>();
    const std::size_t rank = x ? x.shape().size() : 0;
    if (mean != nullptr && mean->reduction == Reduction::mean && mean->keep_dims && rank >= 3 &&
        rank <= kAxes + 2 && (mean->axes & ((1U << rank) - 1)) == (1U << rank) - 4) {
      pool = Pool({.kind = Pooling::Kind::average}, Layout::channels_first, {part(x.shape(), 2)});
    }
    const std::optional<Quantization> from = dequantized(x);
    if (!pool || !from || pool->pooling.kind > Pooling::Kind::average) return {};
    return named(g_.apply(IntegerPool(*pool, *from, to), {g_.producer(x)->inputs[0]}), node);
  }

  /// A residual add becomes the second rounding of the convolution that gives one of its terms.
  Value added(const Node& node, const Quantization& to) {
    const std::optional<SingleStep> step = single_step(&node);
    if (!step || step->op != Op::add) return {};
    std::array<Value, 2> terms = {step->x, step->b.tensor()};
    const auto is_open = [&](const Value& term) {
      const std::optional<Quantization> from = dequantized(term);
      if (!from || term.shape() != node.outputs[0].shape() || g_.uses(term) != 1) return false;
      const Value& bytes = g_.producer(term)->inputs[0];
      const auto* conv = g_.made_by<IntegerConv>(bytes);
      return conv != nullptr && g_.uses(bytes) == 1 && conv->result == Result::bytes &&
             conv->first.scale == from->scale && conv->first.zero_point == from->zero_point;
    };
    if (!is_open(terms[0])) std::swap(terms[0], terms[1]);
    const std::optional<Quantization> other = dequantized(terms[1]);
    if (!is_open(terms[0]) || !other || terms[1].shape() != terms[0].shape()) return {};
    const Node& layer = *g_.producer(g_.producer(terms[0])->inputs[0]);
    IntegerConv conv = *layer.primitive->as<IntegerConv>();
    conv.result = Result::added;
    conv.second = to;
    conv.other = *other;
    std::vector<Value> inputs = layer.inputs;
    inputs[IntegerConv::kOther] = g_.producer(terms[1])->inputs[0];
    return named(g_.apply(conv, inputs), layer, &node);
  }

  /// Any other function of a dequantised tensor passes over its bytes once, tile by tile.
  Value mapped(const Node& node, const Quantization& to) {
    std::optional<SingleStep> step = single_step(&node);
    if (!step) return {};
    const auto is_main = [&](const Value& x) {
      return dequantized(x) && x.shape() == node.outputs[0].shape();
    };
    if (!is_main(step->x)) {
      const Value other = step->b.tensor();
      step->b = std::exchange(step->x, other);
      step->swapped = !step->swapped;
    }
    if (!is_main(step->x)) return {};
    const Quantization from = *dequantized(step->x);
    if (const Value& other = step->b.tensor();
        other && (step->op == Op::add || step->op == Op::mul)) {
      const std::optional<Quantization> second = dequantized(other);
      return named(g_.apply(IntegerArithmetic(step->op, from, second, to),
                            {g_.producer(step->x)->inputs[0],
                             second ? g_.producer(other)->inputs[0] : other}),
                   node);
    }
    const MapStep steps[] = {
        {Op::sub, static_cast<double>(from.zero_point)},
        {Op::mul, double{from.scale}},
        static_cast<const MapStep&>(*step),
        {Op::quantize, double{to.scale}, static_cast<double>(to.zero_point)},
        {Op::clamp, static_cast<double>(to.low), static_cast<double>(to.high)}};
    return named(g_.map_chain(g_.producer(step->x)->inputs[0], steps, to.dtype), node);
  }

  Graph& g_;
  const Node& node_;
  int visits_left_;
  int table_visits_left_ = kMostVisits;
  /// The clamps that have narrowed the range, the last in the graph first.
  std::vector<const Node*> taken_;
};

/// The second rounding that gives the same bytes as a table does after `first`, if one does.
std::optional<Quantization> as_rescaling(Graph& g, const Quantization& first, const Node& look_up) {
  const Quantization& to = look_up.primitive->as<LookUp>()->target;
  const std::vector<Index> entries = g.integers(look_up.inputs[1]);
  const ByteRounding rounding = to.rounding();
  for (int byte = first.low; byte <= first.high; ++byte) {
    const float level = static_cast<float>(byte - first.zero_point) * (first.scale / to.scale);
    const float rounded = std::nearbyint(std::clamp(level, rounding.low, rounding.high));
    if (entries[static_cast<std::uint8_t>(byte)] != static_cast<int>(rounded) + to.zero_point)
      return {};
  }
  return to;
}

}  // namespace

std::optional<Quantization> quantization_of(const Graph& g, const Node* node) {
  const auto [x, scale, zero_point] = parts_of(*node);
  const DType dtype = zero_point.dtype();
  if (!is_8_bit(dtype) || scale.size() != 1 || zero_point.size() != 1 || !g.is_constant(scale) ||
      !g.is_constant(zero_point)) {
    return {};
  }
  const float step = first_element(view_of(scale));
  if (!std::isnormal(step) || step < 0) return {};
  const auto* own = node->primitive->as<Quantize>();
  const Quantize range = own != nullptr ? *own : Quantize(dtype, 8);
  return Quantization{dtype, step, static_cast<int>(first_element(view_of(zero_point))),
                      static_cast<int>(range.low), static_cast<int>(range.high)};
}

std::optional<Quantized> integers_behind(Graph& g, const Value& x) {
  std::vector<const Node*> path = {g.producer(x)};
  while (path.back() != nullptr && std::ssize(path) < kMostVisits && selects(*path.back()) &&
         data_count(*path.back()) == 1) {
    path.push_back(g.producer(path.back()->inputs[0]));
  }
  if (path.back() == nullptr || path.back()->primitive->as<Dequantize>() == nullptr) return {};
  Quantized parts = parts_of(*path.back());
  if (!is_8_bit(parts.x.dtype()) || parts.scale.size() != 1 || parts.zero_point.size() != 1)
    return {};
  for (path.pop_back(); !path.empty(); path.pop_back()) {
    const auto* pad = path.back()->primitive->as<Pad>();
    if (pad != nullptr && (pad->value != 0 || !g.is_constant(parts.zero_point))) return {};
    std::vector<Value> inputs = path.back()->inputs;
    inputs[0] = parts.x;
    parts.x = select(g, *path.back(), inputs, pad != nullptr ? g.reals(parts.zero_point)[0] : 0);
  }
  return parts;
}

Value requantize(Graph& g, const Node& node) {
  const std::optional<Quantization> to = quantization_of(g, &node);
  return to ? Requantizer(g, node).quantized(node.inputs[0], *to) : Value();
}

Value fuse_tables(Graph& g, const Node& node) {
  if (node.primitive->as<LookUp>() == nullptr) return {};
  const Value& x = node.inputs[0];
  const auto* old = g.made_by<IntegerConv>(x);
  if (old == nullptr || g.uses(x) != 1) return {};
  const Node& layer = *g.producer(x);
  IntegerConv conv = *old;
  std::vector<Value> inputs = layer.inputs;
  if (inputs[IntegerConv::kTable]) return {};
  const std::optional<Quantization> second =
      conv.result == Result::bytes ? as_rescaling(g, conv.first, node) : std::nullopt;
  if (second) {
    conv.result = Result::added;
    conv.second = *second;
  } else {
    inputs[IntegerConv::kTable] = node.inputs[1];
  }
  return name_after(g, g.apply(conv, inputs), layer, {&node});
}

}  // namespace convkit::detail::graph

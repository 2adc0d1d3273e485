#include "primitives/normalize.h"

#include <algorithm>

#include "core/copy.h"
#include "math/moments.h"
#include "primitives/backward.h"
#include "primitives/checks.h"
#include "primitives/pool.h"
#include "primitives/post_ops.h"
#include "primitives/reach.h"

namespace convkit::detail {
namespace {

using Op = ElementOp;

/// For `x` with its axes in the primitive's `order`.
Grouping grouping_of(const Normalize& norm, const View& x) {
  if (norm.kind == Normalize::Kind::layer)
    return Grouping::by_layer(x, x.rank() - norm.axes.size());
  return norm.kind == Normalize::Kind::batch ? Grouping::by_channel(x)
                                             : Grouping::by_group(x, norm.groups);
}

Moments moments_in(const View& vector) {
  auto* values = reinterpret_cast<double*>(vector.data);
  return {values, values + vector.size() / 2};
}

/// Its inputs are `x`, the optional weight of each channel, the moments and `dy`. Its outputs are
/// the gradients of `x`, of the weight and of the bias; the first is empty without `of_input`.
struct NormalizeGradient final : PrimitiveOf<NormalizeGradient> {
  static constexpr char kName[] = "NormalizeGradient";
  NormalizeGradient(const Normalize& norm, bool measured, bool of_input)
      : norm(norm), measured(measured), of_input(of_input) {}

  [[nodiscard]] Types infer(Views inputs) const override {
    const View& x = inputs[0];
    const Shape channels = {grouping_of(norm, x.permuted(norm.order(x.rank()))).channels};
    return {{x.dtype, of_input ? x.shape : Shape{0}}, {x.dtype, channels}, {x.dtype, channels}};
  }
  void eval(Engine& engine, Views inputs, Views outputs) const override {
    if (inputs[0].size() == 0) {
      for (const std::size_t i : {1U, 2U}) fill(engine, outputs[i], 0);
      return;
    }
    const Dims order = norm.order(inputs[0].rank());
    const View x = inputs[0].permuted(order);
    standardize_backward(engine, grouping_of(norm, x),
                         {of_input ? outputs[0].permuted(order) : View(), outputs[1], outputs[2]},
                         inputs[3].permuted(order), x, moments_in(inputs[2]),
                         {inputs.or_none(1), {}, norm.epsilon}, measured);
  }
  void vjp(Backward& back) const override { back.refuse(); }
  [[nodiscard]] OperandSet in_place() const override { return operand_bit(3); }

  Normalize norm;
  /// Whether the moments are those of `x`, and so depend on it.
  bool measured;
  bool of_input;
};

/// A layer's weight has a number for each element of the layer, so it is applied apart.
Value layer_affine_gradients(Backward& back, const Normalize& norm, const Value& dy) {
  Builder& b = back.b;
  if (back.wants(Normalize::kBias)) {
    back.give(Normalize::kBias, b.sum_to(dy, *back.type(Normalize::kBias)));
  }
  const Value& weight = back.input(Normalize::kWeight);
  if (back.wants(Normalize::kWeight)) {
    const Value plain = b.apply(Normalize::layer(norm.axes, norm.epsilon), {back.input(0)});
    back.give(Normalize::kWeight,
              b.sum_to(b.map(Op::mul, dy, plain), *back.type(Normalize::kWeight)));
  }
  return weight && back.wants(0) ? b.map(Op::mul, dy, weight) : dy;
}

}  // namespace

Normalize Normalize::batch(Layout layout, double epsilon) {
  Normalize norm;
  norm.image_layout = layout;
  norm.epsilon = epsilon;
  return norm;
}

Normalize Normalize::group(Layout layout, Index groups, double epsilon) {
  Normalize norm = batch(layout, epsilon);
  norm.kind = Normalize::Kind::group;
  norm.groups = groups;
  return norm;
}

Normalize Normalize::layer(const Dims& axes, double epsilon) {
  Normalize norm = batch(Layout::channels_last, epsilon);
  norm.kind = Normalize::Kind::layer;
  norm.axes = axes;
  return norm;
}

Dims Normalize::order(std::size_t rank) const {
  if (kind != Normalize::Kind::layer) return channels_last_axes(rank, image_layout);
  return joined(without_axes(identity_axes(rank), axis_bits(axes)), axes);
}

void check_by_channel(Views inputs, std::size_t index, const char* name, Layout layout) {
  if (!inputs.has(index)) return;
  const View& x = inputs[0];
  const View& given = inputs.matching(index, name, x);
  const bool last = layout == Layout::channels_last;
  const Shape expected = {last ? x.shape.back() : x.shape[1]};
  if (given.shape == expected) return;
  const bool seems_first = last && given.size() == x.shape[1];
  fail("input {} has {} channels, so {} must be {}, got {}{}",
       {x.shape, expected[0], name, expected, given.shape,
        seems_first ? "; for PyTorch tensors pass layout: 'channelsFirst'" : ""});
}

Types Normalize::infer(Views inputs) const {
  const View& x = inputs.floating(kInput);
  if (kind != Normalize::Kind::layer && x.rank() < 2) {
    fail("the input must have a batch and a channel axis, got {}", {x.shape});
  }
  const View arranged = x.permuted(order(x.rank()));
  if (kind == Normalize::Kind::group && (groups < 1 || arranged.shape.back() % groups != 0)) {
    fail("groups is required and must divide the {} channels of the input {}, got {}",
         {arranged.shape.back(), x.shape, groups});
  }
  constexpr const char* kNames[] = {"input", "weight", "bias", "mean", "variance"};
  for (std::size_t i = kWeight; i <= kVariance; ++i) {
    if (kind != Normalize::Kind::layer) {
      check_by_channel(inputs, i, kNames[i], image_layout);
    } else if (inputs.has(i) &&
               broadcast_shapes(inputs.matching(i, kNames[i], x).shape, x.shape) != x.shape) {
      fail("{} {} does not broadcast to {}", {kNames[i], inputs[i].shape, x.shape});
    }
  }
  check_amount("epsilon", epsilon);
  if (inputs.has(kMean) != inputs.has(kVariance)) {
    fail("mean and variance go together; one is missing");
  }
  const Grouping grouping = grouping_of(*this, arranged);
  if (kind == Normalize::Kind::batch && !inputs.has(kMean) && x.size() > 0 &&
      grouping.population() == 1) {
    fail("training needs more than one value for each channel, got an input {}", {x.shape});
  }
  return {{x.dtype, x.shape}, {DType::float64, {x.size() > 0 ? 2 * grouping.count() : 0}}};
}

void Normalize::eval(Engine& engine, Views inputs, Views outputs) const {
  if (inputs[kInput].size() == 0) return;
  const Dims axis_order = order(inputs[kInput].rank());
  const View x = inputs[kInput].permuted(axis_order);
  const Grouping grouping = grouping_of(*this, x);
  const Moments moments = moments_in(outputs[1]);
  if (inputs.has(kMean)) {
    const Index count = grouping.count();
    copy(engine, outputs[1].sliced(0, 0, count), inputs[kMean]);
    copy(engine, outputs[1].sliced(0, count, count), inputs[kVariance]);
  } else {
    measure(engine, grouping, x, moments);
  }

  Affine affine = {.epsilon = epsilon};
  SmallVector<Step, kMaxSteps - 2> after;
  if (kind != Normalize::Kind::layer) {
    affine = {inputs.or_none(kWeight), inputs.or_none(kBias), epsilon};
  } else if (inputs.has(kWeight) || inputs.has(kBias)) {
    const auto term = [&](std::size_t index, double absent) {
      if (!inputs.has(index)) return Term(absent);
      return Term(inputs[index].broadcast(inputs[kInput].shape).permuted(axis_order));
    };
    after.push_back({Op::mul_add, term(kWeight, 1), term(kBias, 0)});
  }
  if (clamp != Clamp{}) after.push_back({Op::clamp, clamp.low, clamp.high});
  with_steps(post_ops, inputs, kPostOps, [&](std::span<Step> steps) {
    for (Step& step : steps) {
      for (Term* term : {&step.b, &step.c}) {
        if (term->is_view)
          term->view = term->view.broadcast(inputs[kInput].shape).permuted(axis_order);
      }
      after.push_back(step);
    }
  });
  standardize(engine, grouping, outputs[0].permuted(axis_order), x, moments, affine,
              {after.data(), after.size()});
}

Saved Normalize::saved(OperandSet /*wanted*/) const {
  return {operand_bit(kInput) | operand_bit(kWeight), clamp == Clamp{} ? 0b10U : 0b11U};
}

void Normalize::vjp(Backward& back) const {
  if (back.wants(kMean)) back.refuse("mean");
  if (back.wants(kVariance)) back.refuse("variance");
  if (!back.grad() || !post_ops.empty()) back.refuse();
  const bool is_layer = kind == Normalize::Kind::layer;
  Value dy = unclamped_gradient(back, clamp);
  if (is_layer) dy = layer_affine_gradients(back, *this, dy);
  if (is_layer && !back.wants(kInput)) return;
  back.b.donate(dy);
  Values gradients = back.b.apply_all(
      NormalizeGradient(*this, back.type(kMean) == nullptr, back.wants(kInput)),
      {back.input(kInput), is_layer ? Value() : back.input(kWeight), back.output(1), dy});
  dy = {};
  for (std::size_t i = 0; i < (is_layer ? 1 : 3); ++i) back.give(i, std::move(gradients[i]));
}

std::array<Value, 2> running_statistics(Builder& b, const Value& x, const Value& moments,
                                        const Value& mean, const Value& variance, double momentum) {
  if (x.size() == 0) return {mean, variance};
  const Index channels = mean.size();
  const Index population = x.size() / channels;
  const auto updated = [&](const Value& old, Index first, double share) {
    const MapStep steps[] = {{Op::mul, 1 - momentum},
                             {Op::add_product, b.slice(moments, 0, first, channels), share}};
    return b.map_chain(old, steps, old.dtype());
  };
  const double unbiased = static_cast<double>(population) / static_cast<double>(population - 1);
  return {updated(mean, 0, momentum), updated(variance, channels, momentum * unbiased)};
}

// A pool that slides along the channels averages the squares.
Value local_response_norm(Builder& b, const Value& x, Index size, double alpha, double beta,
                          double bias) {
  if (x.shape().size() < 2 || x.shape()[1] < 1 || size < 1 || size > kMaxExtent) {
    fail("size {} does not suit input {}", {size, x.shape()});
  }
  const Dims order = channels_last_axes(x.shape().size(), Layout::channels_first);
  const Value pixels = b.permute(x, order);
  const Index channels = x.shape()[1];
  const Pool average({.kind = Pooling::Kind::average, .count_padding = true}, Layout::channels_last,
                     {.kernel = {size}, .stride = 1, .padding = {{(size - 1) / 2, size / 2}}});
  const Value squares =
      b.reshape(b.map(Op::mul, pixels, pixels), {x.size() / channels, channels, 1});
  const Value means = b.reshape(b.apply(average, {squares}), pixels.shape());
  const Value logarithm = b.map(Op::log, b.map(Op::mul_add, means, alpha, bias));
  const Value factor = b.map(Op::exp, b.map(Op::mul, logarithm, -beta));
  return b.permute(b.map(Op::mul, factor, pixels), inverse_axes(order));
}

bool Normalize::reach(ReachFinder& rows) const {
  if (kind == Normalize::Kind::layer) return !rows.has(axis_bits(axes)) && rows.broadcasts();
  return kind == Normalize::Kind::group && rows.from == 0 && rows.first_alone();
}

}  // namespace convkit::detail

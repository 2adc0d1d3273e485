#include "primitives/conv.h"

#include "conv/volumes.h"
#include "core/tensor_state.h"
#include "primitives/backward.h"
#include "primitives/prepared.h"
#include "primitives/reach.h"

namespace convkit::detail {
namespace {

/// A convolution's weights, which the plans of all input sizes share.
class PackedFilter final : public Prepared, public Convolution {
 public:
  /// Packing waits for the first run.
  PackedFilter(const Conv& conv, Views inputs, std::shared_ptr<WeightBudget> budget = nullptr)
      : Convolution(conv.filter_of(inputs), conv.spec.algorithm, std::move(budget)),
        factors_(inputs.or_none(Conv::kFactors)) {
    prefers_xnnpack = conv.spec.prefers_xnnpack;
  }

 private:
  /// Multiplies any factors into a copy of the weight, which has the same order in memory.
  Filter filter_to_pack(Engine& engine, Buffer& memory) const override {
    Filter scaled = filter();
    if (factors_.data == nullptr) return scaled;
    View& weight = scaled.weight;
    memory = Buffer(weight.size() * element_size(weight.dtype));
    weight.data = memory.data();
    weight.foreign = false;
    const Dims order = memory_order(weight);
    Index stride = 1;
    for (std::size_t i = order.size(); i-- > 0;) {
      const auto axis = static_cast<std::size_t>(order[i]);
      weight.strides[axis] = stride;
      stride *= weight.shape[axis];
    }
    map(engine, weight, ElementOp::mul, filter().weight, factors_);
    return scaled;
  }

  View factors_;
};

void convolve(Engine& engine, const Conv& conv, const Convolution& convolution, Views inputs,
              const View& y) {
  const auto& [images, window, shape] = conv.geometry;
  const View from = images.image(inputs[Conv::kInput]);
  const View to = images.image(y);
  const auto run = [&](Epilogue epilogue) {
    convolution.run(engine, window, from, to, epilogue, conv.method ? &*conv.method : nullptr);
  };
  if (conv.post_ops.empty() || y.size() == 0) return run({});
  const bool stays_planar =
      is_planar(from) && is_planar(to) && convolution.keeps_planes(engine, window);
  if (!stays_planar && with_epilogue(engine, conv, inputs, run)) return;
  run({});
  with_steps(conv.post_ops, inputs, Conv::kPostOps,
             [&](std::span<Step> steps) { map(engine, y, y, steps); });
}

}  // namespace

bool with_epilogue(const Engine& engine, const Conv& conv, Views inputs,
                   FunctionRef<void(Epilogue)> use) {
  return with_epilogue(engine, conv.post_ops, conv.geometry, inputs[Conv::kWeight].dtype, inputs,
                       Conv::kPostOps, use);
}

Filter Conv::filter_of(Views inputs) const {
  const View& weight = inputs.required(kWeight, spec.weight_name);
  Filter filter = spec.check_weight(weight);
  if (adjoint_of) filter.weight = filter.weight.permuted({0, 1, 2, 3, 5, 4});
  if (inputs.has(kBias)) {
    filter.bias =
        bias_vector(inputs.matching(kBias, "bias", weight, spec.weight_name), outputs_of(filter));
  }
  filter.clamp = clamp;
  return filter;
}

Types Conv::resolve(Views inputs) {
  const View& x = inputs.floating(kInput);
  const Filter filter = adjoint_of ? spec.check_weight(inputs[kWeight]) : filter_of(inputs);
  const View& weight = inputs[kWeight];
  if (!adjoint_of) inputs.matching(kInput, "input", weight, spec.weight_name);
  spec.window = spec.window_for(weight.shape, filter);
  geometry = spec.resolve(adjoint_of ? *adjoint_of : x.shape, weight.shape, filter);
  if (adjoint_of) geometry = {geometry.images, geometry.window.adjoint(), *adjoint_of};
  return {{x.dtype, geometry.output}};
}

void Conv::eval(Engine& engine, Views inputs, Views outputs) const {
  if (packed) return convolve(engine, *this, *packed, inputs, outputs[0]);
  PackedFilter filter(*this, inputs);
  filter.runs_once = true;
  convolve(engine, *this, filter, inputs, outputs[0]);
}

std::shared_ptr<const Primitive> Conv::prepare(PreparedCache& cache, Inputs inputs) const {
  const Inputs constants = inputs.first(std::min<std::size_t>(inputs.size(), kPostOps)).subspan(1);
  if (!are_constants(constants)) return nullptr;
  Conv prepared = *this;
  // The passes may read one node's weight in another way at each size.
  const auto number = [](auto setting) { return static_cast<double>(static_cast<Index>(setting)); };
  prepared.packed = std::static_pointer_cast<const PackedFilter>(cache.find(
      *this, constants,
      {clamp.low, clamp.high, adjoint_of ? 1.0 : 0.0, number(spec.groups), number(spec.kind),
       number(spec.layout), number(spec.weight_layout), number(spec.algorithm)},
      [&] { return std::make_unique<PackedFilter>(*this, ViewsOf(inputs), cache.budget); }));
  if (spec.algorithm == Algorithm::automatic) {
    prepared.method =
        prepared.packed->choose(cache.engine(), geometry.window, geometry.images.batch());
  }
  return prepared.clone();
}

// Volumes of few channels stay planar, but not for training, whose gradients need adjacent
// channels.
LayoutRule Conv::layout(Views inputs) const {
  LayoutRule rule = geometry.images.rule();
  if (geometry.images.channels_first() && spec.algorithm == Algorithm::automatic &&
      inputs[kWeight].data != nullptr && wants_planes(filter_of(inputs), geometry.window)) {
    rule.channel_axis = geometry.output.size() - 1;
  }
  return rule;
}

double Conv::flops(Views inputs, const Shape& /*result*/) const {
  const Window& window = geometry.window;
  const Index pixels = window.transposed ? window.in_pixels() : window.out_pixels();
  return 2 * static_cast<double>(geometry.images.batch() * pixels) *
         static_cast<double>(inputs[kWeight].size());
}

Saved Conv::saved(OperandSet /*wanted*/) const {
  return {operand_bit(kInput) | operand_bit(kWeight) | operand_bit(kFactors),
          clamp == Clamp{} ? 0U : 1U};
}

void Conv::vjp(Backward& back) const {
  if (adjoint_of || !post_ops.empty()) back.refuse();
  Builder& b = back.b;
  const Value dy = unclamped_gradient(back, clamp);
  const Value& x = back.input(kInput);
  const Value& weight = back.input(kWeight);
  const ConvSpec same = for_gradients(spec);
  if (back.wants(kBias)) {
    back.give(kBias, conv_bias_gradient(b, geometry.images, dy, back.shape(kBias)));
  }
  if (back.wants(kWeight)) back.give(kWeight, conv_weight_gradient(b, same, dy, x, weight.shape()));
  if (back.wants(kInput)) {
    back.give(kInput, conv_input_gradient(b, same, dy, x.shape(), weight, back.input(kFactors)));
  }
}

bool Conv::reach(ReachFinder& rows) const {
  rows.note(clamp.low, post_ops);
  rows.reach.numbers.push_back(clamp.high);
  return rows.first_alone(kPostOps) && rows.slides(geometry) && rows.align(kPostOps);
}

void Conv::eval_band(Engine& engine, const Band& band, Views inputs, Views outputs) {
  method.reset();
  narrow_window(geometry, band, inputs, outputs);
  eval(engine, inputs, outputs);
}

}  // namespace convkit::detail

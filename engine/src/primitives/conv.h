// Convolutions over 1, 2 or 3 spatial axes, and their gradients.
#pragma once

#include "conv/convolution.h"
#include "primitives/conv_spec.h"
#include "primitives/post_ops.h"

namespace convkit::detail {

/// Convolves, adds the bias, clamps, and then applies `post_ops`.
struct Conv final : PrimitiveOf<Conv> {
  static constexpr char kName[] = "Conv";
  /// The inputs. `kFactors` is optional, broadcasts to `[groups, inputs, outputs]`, and multiplies
  /// the weight; a plan folds batch normalisation into it.
  enum : std::uint8_t { kInput, kWeight, kBias, kFactors, kPostOps };

  explicit Conv(const ConvSpec& spec, const Clamp& clamp = {}) : spec(spec), clamp(clamp) {}
  CONVKIT_RESOLVING_RULES(Conv);
  void eval_band(Engine& engine, const Band& band, Views inputs, Views outputs) override;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet wanted) const override;
  [[nodiscard]] LayoutRule layout(Views inputs) const override;
  [[nodiscard]] double flops(Views inputs, const Shape& result) const override;
  [[nodiscard]] std::shared_ptr<const Primitive> prepare(PreparedCache& cache,
                                                         Inputs inputs) const override;

  /// Checks the weight and the bias, and gives the filter.
  [[nodiscard]] Filter filter_of(Views inputs) const;

  ConvSpec spec;
  Clamp clamp;
  PostOps post_ops;
  /// With this, it is the adjoint of `spec` on an input of that shape: the input's gradient.
  std::optional<Shape> adjoint_of;
  /// `resolve` sets it.
  Geometry geometry;
  std::shared_ptr<const Convolution> packed;
  /// What `prepare` has chosen, if anything. It holds for the geometry of that time.
  std::optional<Method> method;
};

/// The `with_epilogue` of a convolution's post-ops.
bool with_epilogue(const Engine& engine, const Conv& conv, Views inputs,
                   FunctionRef<void(Epilogue)> use);

/// Convolutions that a plan runs band by band, each on the result of the one before. The inputs are
/// those of each convolution in turn, with all but the first one's `kInput` left out.
struct ConvChain final : PrimitiveOf<ConvChain> {
  static constexpr char kName[] = "ConvChain";
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] LayoutRule layout(Views) const override { return convs[0].geometry.images.rule(); }
  [[nodiscard]] double flops(Views inputs, const Shape& result) const override;
  [[nodiscard]] std::shared_ptr<const Primitive> prepare(PreparedCache& cache,
                                                         Inputs inputs) const override;

  /// Their weights are constants, and they have been inferred.
  std::vector<Conv> convs;
  /// The place of each one's first input, and then the number of inputs.
  std::array<std::size_t, kMostLinks + 1> firsts = {};
};

/// A depthwise convolution and then a 1×1 one, with the result between them in cache. Its inputs
/// are `x`, the two weights and an optional bias.
struct SeparableConv final : PrimitiveOf<SeparableConv> {
  static constexpr char kName[] = "SeparableConv";
  SeparableConv(const ConvSpec& spec, const Clamp& clamp) : spec(spec), clamp(clamp) {}
  CONVKIT_RESOLVING_RULES(SeparableConv);
  [[nodiscard]] Saved saved(OperandSet wanted) const override;
  [[nodiscard]] LayoutRule layout(Views) const override { return geometry.images.rule(); }

  /// Checks the weights and the bias, and gives the two filters.
  [[nodiscard]] std::array<Filter, 2> filters_of(Views inputs) const;
  [[nodiscard]] ConvSpec pointwise_spec() const;

  /// That of the depthwise step.
  ConvSpec spec;
  Clamp clamp;
  /// `resolve` sets it.
  Geometry geometry;
};

/// The gradients of a convolution without a clamp, each for the `dy` of a forward call that has
/// been checked. `factors` may be absent.
Value conv_input_gradient(Builder& b, const ConvSpec& spec, const Value& dy, const Shape& input,
                          const Value& weight, const Value& factors = {});
Value conv_weight_gradient(Builder& b, const ConvSpec& spec, const Value& dy, const Value& x,
                           const Shape& weight);
Value conv_bias_gradient(Builder& b, const ImageLayout& images, const Value& dy, const Shape& bias);

/// The gradients of `x`, `depthwise` and `pointwise`, or of those whose bits are set in `wanted`.
std::array<Value, 3> separable_gradients(Builder& b, const SeparableConv& conv, const Value& dy,
                                         Inputs inputs, OperandSet wanted);

/// `spec` with an algorithm that serves gradients, which a named one may not.
ConvSpec for_gradients(ConvSpec spec);

}  // namespace convkit::detail

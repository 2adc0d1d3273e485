// Convolutions over 1, 2 or 3 spatial axes, and their gradients.
#pragma once

#include "primitives/conv_spec.h"
#include "primitives/post_ops.h"

namespace convkit::detail {

class PackedFilter;

/// Convolves, adds the bias, clamps, and then applies `post_ops`.
struct Conv final : PrimitiveOf<Conv> {
  static constexpr char kName[] = "Conv";
  /// The inputs. `kFactors` is optional, broadcasts to `[groups, inputs, outputs]`, and multiplies
  /// the weight; a plan folds batch normalisation into it.
  enum : std::uint8_t { kInput, kWeight, kBias, kFactors, kPostOps };

  explicit Conv(const ConvSpec& spec, const Clamp& clamp = {}) : spec(spec), clamp(clamp) {}
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] Saved saved(OperandSet wanted) const override;
  [[nodiscard]] LayoutRule layout(Views) const override { return geometry.images.rule(); }
  [[nodiscard]] std::shared_ptr<const Primitive> prepare(PreparedCache& cache,
                                                         Inputs inputs) const override;

  /// Checks the weight and the bias, and gives the filter.
  [[nodiscard]] Filter filter_of(Views inputs) const;

  ConvSpec spec;
  Clamp clamp;
  PostOps post_ops;
  /// With this, it is the adjoint of `spec` on an input of that shape: the input's gradient.
  std::optional<Shape> adjoint_of;
  /// `infer` sets it.
  mutable Geometry geometry;
  std::shared_ptr<const PackedFilter> packed;
};

/// A depthwise convolution and then a 1×1 one, with the result between them in cache. Its inputs
/// are `x`, the two weights and an optional bias.
struct SeparableConv final : PrimitiveOf<SeparableConv> {
  static constexpr char kName[] = "SeparableConv";
  SeparableConv(const ConvSpec& spec, const Clamp& clamp) : spec(spec), clamp(clamp) {}
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] Saved saved(OperandSet wanted) const override;
  [[nodiscard]] LayoutRule layout(Views) const override { return geometry.images.rule(); }

  /// Checks the weights and the bias, and gives the two filters.
  [[nodiscard]] std::array<Filter, 2> filters_of(Views inputs) const;
  /// The geometry of the first step, with the output of the second.
  [[nodiscard]] Geometry resolve(Views inputs, const std::array<Filter, 2>& filters) const;
  [[nodiscard]] ConvSpec pointwise_spec() const;

  /// That of the depthwise step.
  ConvSpec spec;
  Clamp clamp;
  /// `infer` sets it.
  mutable Geometry geometry;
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

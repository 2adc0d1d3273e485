// What the operators with a sliding window share, the quantised and the fused ones too.
#pragma once

#include "onnx/operators/definition.h"
#include "primitives/pool.h"

namespace convkit::detail::onnx {

inline constexpr AttributeRule kStrides = attr::per_axis("strides");
inline constexpr AttributeRule kDilations = attr::per_axis("dilations");
inline constexpr AttributeRule kPads = attr::integers("pads");
inline constexpr AttributeRule kAutoPad =
    attr::choice("auto_pad", "NOTSET|VALID|SAME_UPPER|SAME_LOWER");
inline constexpr AttributeRule kKernelShape = attr::per_axis("kernel_shape");
inline constexpr AttributeRule kGroup = attr::integer("group");
inline constexpr AttributeRule kCeilMode = attr::flag("ceil_mode");

// These read the attributes above from the node.

/// The window over images of the shape `image`.
WindowSpec window_spec(const Call& call, const Shape& image, const Dims& kernel);
/// `bias` may be absent.
Value convolve(const Call& call, const Value& x, const Value& weight, const Value& bias,
               bool transposed = false);
Pool pool_of(const Call& call, Pooling::Kind kind, const Shape& input);

}  // namespace convkit::detail::onnx

// What the rules for quantised networks share.
#pragma once

#include "graph/passes/passes.h"
#include "primitives/integer_layers.h"
#include "primitives/quantized_weight.h"

namespace convkit::detail::graph {

inline Quantized parts_of(const Node& node) {
  return {node.inputs[0], node.inputs[1], node.inputs[2]};
}

/// The parameters of a `Quantize` or `Dequantize`, if they are one constant, positive scale and one
/// zero point of 8 bits.
std::optional<Quantization> quantization_of(const Graph& g, const Node* node);

/// The primitive of `x`, if that is an integer convolution that one node reads, with float results
/// to which it has applied nothing but scales and biases.
const IntegerConv* open_integer_convolution(const Graph& g, const Value& x);

/// The 8-bit tensor that `x` is dequantised from, with one scale and one zero point. It looks
/// through the operators that only select elements, and applies those to the integers.
std::optional<Quantized> integers_behind(Graph& g, const Value& x);

/// What the `Quantize` of `node` gives, computed from the integers before it where there are any.
Value requantize(Graph& g, const Node& node);

}  // namespace convkit::detail::graph

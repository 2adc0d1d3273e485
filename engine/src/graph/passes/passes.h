// The rewrites that make a graph fast. Each is a rule for one node, and stands on its own.
#pragma once

#include <array>
#include <optional>

#include "graph/graph.h"
#include "primitives/conv_spec.h"

namespace convkit::detail::graph {

/// Returns a value that can stand for the first output of `node`, or `Value{}`. The node's inputs
/// have been rewritten already. It may add nodes, and may update a node that only this one reads.
using Rule = Value (*)(Graph& g, const Node& node);

/// Joins products of quantised operands, and what follows them, into integer layers. It also keeps
/// a tensor 8-bit from one such layer to the next.
Value compute_in_integers(Graph& g, const Node& node);
/// Lets an integer convolution apply the table that follows it.
Value fuse_tables(Graph& g, const Node& node);
/// Spells in floats the weights and products that no integer layer has taken.
Value expand_weights(Graph& g, const Node& node);
/// Rounds in floats where the integers are only dequantised again.
Value round_in_floats(Graph& g, const Node& node);
/// Moves transposes below element-wise functions, where pairs of them cancel.
Value sink_transposes(Graph& g, const Node& node);
/// Recognises SiLU, hard swish, GELU and Mish that are spelled in pieces.
Value join_activations(Graph& g, const Node& node);
/// Turns a product with a constant matrix into a 1×1 convolution, whose weights are packed once.
Value convolve_dense_layers(Graph& g, const Node& node);
/// Turns zeros around a convolution's input into its own padding. A pool ignores its padding, so
/// zeros before one stay.
Value fold_padding(Graph& g, const Node& node);
/// Repeats each channel of the input of a depthwise layer that has several outputs for it.
Value repeat_for_multiplier(Graph& g, const Node& node);
/// Folds batch norm, and other constant factors and terms for each channel, into a convolution.
Value fold_affine(Graph& g, const Node& node);
/// Lets a convolution or a normalisation apply ReLU or Clip itself.
Value fuse_clamps(Graph& g, const Node& node);
/// Appends element-wise functions, such as a residual add, to the post-ops of what they read.
Value fuse_post_ops(Graph& g, const Node& node);

/// All the rules in their order. All but the last keep a graph differentiable.
inline constexpr std::array<Rule, 12> kRules = {
    compute_in_integers,   fuse_tables,      expand_weights,        round_in_floats,
    sink_transposes,       join_activations, convolve_dense_layers, fold_padding,
    repeat_for_multiplier, fold_affine,      fuse_clamps,           fuse_post_ops};

/// Joins light convolutions into chains that run band by band. It is for a graph that becomes a
/// plan, after all other rules.
Value chain_convolutions(Graph& g, const Node& node);

/// Joins the two products of attention, and the softmax between them. It is for such a graph too,
/// before all other rules.
Value fuse_attention(Graph& g, const Node& node);
/// Lets an integer convolution find the range by which its result is quantised. It is for such a
/// graph too.
Value fuse_ranges(Graph& g, const Node& node);

/// Applies `kRules` and those three.
void optimize_for_plan(Graph& g);

/// Applies each rule throughout the graph, in turn.
void apply_rules(Graph& g, std::span<const Rule> rules);

// What the rules share.

/// One element-wise function of `x`.
struct SingleStep : MapStep {
  Value x;
};
/// The function of a node that applies only one, and whose operands all have its float type.
std::optional<SingleStep> single_step(const Node* node);
/// Whether a node's inputs and its first output all have one float type.
bool has_one_float_type(const Node& node);
/// Whether `x` is a convolution that one node reads, and that applies nothing to its sums yet.
bool is_open_convolution(const Graph& g, const Value& x);
/// The bounds of a function that is ReLU, or a clip to constants.
std::optional<Clamp> clamp_of(const Node* node);
/// Whether `operand` is known, and the same for every pixel of a convolution's result.
bool is_per_channel(const Graph& g, const Geometry& geometry, const Operand& operand);
/// If `x` is padded with `value` on the spatial axes of a convolution, this gives `spec` that
/// padding too and returns what was padded. Otherwise it returns `x`.
Value without_padding(const Graph& g, const Value& x, double value, const Geometry& geometry,
                      ConvSpec& spec);
/// The weight that makes a convolution of a product with `matrix`, whose result is `y`. It is empty
/// if there is none.
Value dense_weight(Graph& g, const Value& matrix, const Value& y);
/// Names the node of `x`, which is new, after `head` and after the nodes that it has taken in.
Value name_after(Graph& g, Value x, const Node& head, std::initializer_list<const Node*> others);
/// Lets the node of `x` do the work of `next` too, as `primitive` on `inputs`. Returns `x`.
Value absorb(Graph& g, const Value& x, const Node& next, const Primitive& primitive, Inputs inputs);

}  // namespace convkit::detail::graph

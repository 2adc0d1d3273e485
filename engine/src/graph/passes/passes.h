// The rewrites that make a program fast. Each is a rule for one value, and stands on its own.
#pragma once

#include <array>

#include "graph/builder.h"

namespace convkit::detail::graph {

/// Returns a value that equals value `id`, whose operands have been rewritten, or else `id`. It
/// adds values and changes none.
using Rule = Id (*)(Builder& b, Id id);

/// Moves transposes below element-wise functions, where pairs of them cancel.
Id sink_transposes(Builder& b, Id id);
/// Recognises SiLU, hard swish, GELU and Mish that are spelled in pieces.
Id join_activations(Builder& b, Id id);
/// Turns a product with a constant matrix into a 1×1 convolution, whose weights are packed once.
Id convolve_dense_layers(Builder& b, Id id);
/// Turns zeros around a convolution's input into its own padding. A pool ignores its padding, so
/// zeros before one stay.
Id fold_padding(Builder& b, Id id);
/// Folds batch norm, and other constant factors and terms for each channel, into a convolution.
Id fold_affine(Builder& b, Id id);
/// Lets a convolution apply ReLU or Clip in registers.
Id fuse_clamps(Builder& b, Id id);
/// Appends an element-wise function, such as a residual add, to the chain of what it reads.
Id fuse_chains(Builder& b, Id id);

inline constexpr std::array<Rule, 7> kRules = {
    sink_transposes, join_activations, convolve_dense_layers, fold_padding, fold_affine,
    fuse_clamps,     fuse_chains};

/// Applies `rule` to each value of a swept program in turn, and sweeps it again.
void rewrite(Builder& b, Rule rule);

/// The one link of a `Kind::map` of floats, or null for any other value.
const Link* sole_link(const Builder& b, const Value& value);
/// Whether value `id` is a convolution that one value reads, and that applies nothing to its sums.
bool is_open_convolution(const Builder& b, Id id);
/// A copy of `head` that will do the work of `next` too.
Value extended(const Value& head, const Value& next);

}  // namespace convkit::detail::graph

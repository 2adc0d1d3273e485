// A convolution's weights, which the plans of all input sizes share.
#pragma once

#include "conv/convolution.h"
#include "graph/program.h"

namespace convkit::detail::graph {

/// A weight in ONNX's order, `[outputs, inputs, k…]` or transposed `[inputs, outputs, k…]`, in the
/// order of `Filter`.
View filter_weight(const Sliding& sliding, const View& weight);

class PackedFilter {
 public:
  /// The constants of a `Kind::conv`; `bias` and `factors` may be absent.
  struct Source {
    Tensor weight;
    Tensor bias;
    Tensor factors;
    Clamp clamp;
  };

  /// Multiplies the factors into a copy of the weight. Packing waits for the first run.
  PackedFilter(Engine& engine, const Sliding& sliding, const Source& source);

  /// Whether `source`, of the same node, gives this filter.
  [[nodiscard]] bool matches(Engine& engine, const Source& source) const;
  [[nodiscard]] const Convolution& convolution() const { return convolution_; }

 private:
  Filter prepare(Engine& engine, const Sliding& sliding);

  Source source_;
  Tensor scaled_;
  Convolution convolution_;
};

/// Whether two tensors, which may be absent, have the same shape, type and bits.
bool same_elements(Engine& engine, const Tensor& a, const Tensor& b);

}  // namespace convkit::detail::graph

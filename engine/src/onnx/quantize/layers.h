// Finds the layers of a float model that can be quantised, with what follows each folded into it.
#pragma once

#include <set>

#include "onnx/quantize/editable_model.h"

namespace convkit::detail::onnx {

/// A convolution, or a product with a matrix, whose weight is a float32 constant.
struct FloatLayer {
  [[nodiscard]] bool is_convolution() const { return weight.shape().size() > 2; }

  /// A matrix is `[inputs, outputs]`.
  Tensor weight;
  /// The weight's axis of outputs.
  std::size_t axis = 0;
  /// It may be absent. That of a convolution is a vector.
  Tensor bias = {};
  /// The result, after the batch normalisation and the like that are in the weight and the bias.
  std::string output = {};
  /// The result of a ReLU, or of a clip from 0, that alone reads `output`, if there is one.
  std::string rectified = {};
};

struct FloatLayers {
  /// `keep_float` names nodes. A name that no node has is refused.
  FloatLayers(const EditableModel& model, std::span<const std::string> keep_float);

  /// By the place of the node.
  std::map<std::size_t, FloatLayer> layers;
  /// The places of the nodes that have been folded into those, and of the nodes that stay in
  /// floats.
  std::set<std::size_t> folded;
  std::set<std::size_t> kept;
  /// The place of the node that computes each value, unless that is a constant.
  std::map<std::string, std::size_t> producers;
  std::set<std::string> constants;
};

}  // namespace convkit::detail::onnx

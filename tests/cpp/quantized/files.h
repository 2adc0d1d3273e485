// Small quantised files.
#pragma once

#include "support/onnx.h"

namespace convkit::test {

/// A file with these named initializers, and zero points: `u` is uint8 120, `v` is uint8 7, `i` is
/// int8 -3 and `wide` is int16 100.
inline Model quantized_model(const std::string& signature, const std::string& nodes,
                             NamedTensors weights = {}, Context& context = default_context()) {
  weights["u"] = tensor(Values{120}, {}, DType::uint8);
  weights["v"] = tensor(Values{7}, {}, DType::uint8);
  weights["i"] = tensor(Values{-3}, {}, DType::int8);
  weights["wide"] = tensor(Values{100}, {}, DType::int16);
  Onnx file(signature, nodes);
  for (const auto& [name, weight] : weights) file.initializer(tensor_proto(name, weight));
  return file.load(context);
}

/// Whole numbers from `low` to `high`, both included.
inline Tensor random_levels(Random& random, const Shape& shape, DType dtype, int low, int high) {
  Values levels = values(zeros(shape));
  for (double& level : levels) level = static_cast<double>(random.between(low, high));
  return tensor(levels, shape, dtype);
}

}  // namespace convkit::test

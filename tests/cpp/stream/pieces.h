// Feeds a stream in pieces, and joins what it gives.
#pragma once

#include <map>

#include "convkit/convkit.h"
#include "support/onnx.h"

namespace convkit::test {

/// The axis along which two shapes of one output differ, where it is not the input's.
using OutputAxes = std::map<std::string, std::int64_t>;

/// Pushes `inputs` in pieces of random lengths up to `longest`, empty ones too, and flushes. Inputs
/// of another rank or length than "x" are given whole each time.
inline NamedTensors in_pieces(Stream stream, const NamedTensors& inputs, std::int64_t axis,
                              Random& random, std::int64_t longest, OutputAxes axes = {}) {
  const Shape& lead = inputs.at("x").shape();
  const auto along = static_cast<std::size_t>(axis);
  std::map<std::string, std::vector<Tensor>> parts;
  const auto keep = [&](const NamedTensors& outputs) {
    for (const auto& [name, part] : outputs) parts[name].push_back(part);
  };
  for (std::int64_t start = 0, count = 0; start < lead[along]; start += count) {
    count = std::min(random.between(0, longest), lead[along] - start);
    NamedTensors pieces = inputs;
    for (auto& [name, piece] : pieces) {
      if (piece.shape().size() != lead.size() || piece.shape()[along] != lead[along]) continue;
      piece = piece.slice(axis, start, start + count);
    }
    keep(stream.push(pieces));
  }
  keep(stream.flush());
  NamedTensors joined;
  for (const auto& [name, list] : parts) {
    joined[name] = concat(list, {.axis = axes.emplace(name, axis).first->second});
  }
  return joined;
}

inline testing::AssertionResult all_match(const NamedTensors& actual,
                                          const NamedTensors& expected) {
  for (const auto& [name, tensor] : expected) {
    testing::AssertionResult result = matches(actual.at(name), tensor);
    if (!result) return result << " in output " << name;
  }
  return testing::AssertionSuccess();
}

}  // namespace convkit::test

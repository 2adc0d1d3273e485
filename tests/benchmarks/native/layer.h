// One layer of a benchmark's list, its geometry and its data. It mirrors lib/layers.js.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

namespace bench {

using Sizes = std::vector<std::int64_t>;

/// Input `i` of a network is in the file `input_i.bin`.
struct NetworkInput {
  std::string name;
  /// "float32" or "int64".
  std::string dtype;
  Sizes shape;
};

/// Shapes are channels-last and the padding is `same`.
struct Layer {
  std::string op;
  bool backward = false;
  Sizes input;
  Sizes output;
  /// `[k…, inputs / groups, outputs]`, or `[k…, outputs / groups, inputs]` when transposed. That of
  /// a separable layer is its depthwise weight.
  Sizes weight;
  Sizes kernel;
  Sizes before;
  /// Negative where a stride leaves the last elements of an axis unread.
  Sizes after;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t groups = 1;
  /// A whole network has only these.
  std::string folder;
  std::vector<NetworkInput> inputs;
  std::vector<std::string> output_names;

  [[nodiscard]] bool pool() const { return op == "maxPool" || op == "avgPool"; }
  [[nodiscard]] bool transposed() const { return op == "convTranspose"; }
  [[nodiscard]] bool separable() const { return op == "separableConv"; }
};

inline std::size_t count(const Sizes& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies<>());
}

/// `Layer::after` as the padding of a convolution or pool, which is never negative.
inline Sizes padding_after(const Layer& layer) {
  Sizes result = layer.after;
  for (std::int64_t& size : result) size = std::max<std::int64_t>(size, 0);
  return result;
}

/// A separable layer as its depthwise and its pointwise convolution.
inline std::pair<Layer, Layer> halves(const Layer& separable) {
  Layer depthwise = separable;
  depthwise.op = "depthwiseConv";
  depthwise.output.back() = separable.input.back();
  const Sizes ones(separable.kernel.size(), 1);
  const Sizes zeros(separable.kernel.size(), 0);
  Sizes weight = ones;
  weight.insert(weight.end(), {separable.input.back(), separable.output.back()});
  return {depthwise,
          {.op = "conv",
           .input = depthwise.output,
           .output = separable.output,
           .weight = weight,
           .kernel = ones,
           .before = zeros,
           .after = zeros}};
}

enum class Seed : std::uint8_t { input = 1, weight, pointwise, gradient };

/// Values in [-1, 1) that depend on the index alone, so that every process makes the same.
inline std::vector<float> values(std::size_t size, Seed seed) {
  std::vector<float> result(size);
  std::uint32_t index = static_cast<std::uint32_t>(seed) * 0x9e3779b9U;
  for (float& value : result) {
    std::uint32_t hash = index++;
    hash = (hash ^ (hash >> 16U)) * 0x85ebca6bU;
    hash = (hash ^ (hash >> 13U)) * 0xc2b2ae35U;
    value = static_cast<float>((hash ^ (hash >> 16U)) >> 8U) * 0x1p-23F - 1;
  }
  return result;
}

}  // namespace bench

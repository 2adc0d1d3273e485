// A small network that reads 28×28 images: two blocks of convolution, batch norm, ReLU and max
// pool, then a dense layer. examples/digits/network.js is the same one.
#pragma once

#include <convkit/convkit.h>

#include <cstdint>
#include <string>
#include <vector>

namespace digits {

namespace ck = convkit;

inline constexpr std::int64_t kSide = 28;
inline constexpr std::int64_t kClasses = 10;
inline constexpr std::int64_t kBatch = 64;
inline constexpr std::int64_t kFeatures = 7 * 7 * 32;

struct Network {
  /// Learned from gradients.
  ck::NamedTensors parameters = {
      {"conv1", ck::he_normal({3, 3, 1, 16}, {.seed = 1})},
      {"scale1", ck::ones({16})},
      {"shift1", ck::zeros({16})},
      {"conv2", ck::he_normal({3, 3, 16, 32}, {.seed = 2})},
      {"scale2", ck::ones({32})},
      {"shift2", ck::zeros({32})},
      {"dense", ck::random_normal({kFeatures, kClasses}, {.seed = 3, .std = 0.01})},
      {"bias", ck::zeros({kClasses})},
  };
  /// Batch norm's running statistics.
  ck::NamedTensors buffers = {
      {"mean1", ck::zeros({16})},
      {"variance1", ck::ones({16})},
      {"mean2", ck::zeros({32})},
      {"variance2", ck::ones({32})},
  };

  [[nodiscard]] ck::Tensor block(ck::Tensor x, const std::string& number, bool training) const {
    x = ck::conv(x, parameters.at("conv" + number), {.padding = ck::Padding::same});
    x = ck::batch_norm(x, {.weight = parameters.at("scale" + number),
                           .bias = parameters.at("shift" + number),
                           .mean = buffers.at("mean" + number),
                           .variance = buffers.at("variance" + number),
                           .training = training});
    return ck::max_pool(ck::relu(x), {.window = {2, 2}});
  }

  /// From images `[N, 28, 28, 1]`, white on black from 0 to 1, to a score for each class.
  [[nodiscard]] ck::Tensor forward(const ck::Tensor& images, bool training = false) const {
    const ck::Tensor x = block(block(images, "1", training), "2", training);
    return ck::add(ck::matmul(x.reshape({-1, kFeatures}), parameters.at("dense")),
                   parameters.at("bias"));
  }

  /// Learns from one batch, and gives its loss.
  [[nodiscard]] float train_step(const ck::Optimizer& optimizer, const ck::Tensor& images,
                                 const ck::Tensor& labels) const {
    const auto [loss, grads] = ck::value_and_grad(
        [&] { return ck::cross_entropy(forward(images, true), labels); }, parameters);
    optimizer.step(grads);
    return *loss.data<const float>();
  }
};

}  // namespace digits

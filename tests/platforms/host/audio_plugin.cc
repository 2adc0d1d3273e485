// An audio effect with a knob: dilated causal convolutions around a GRU.
#include <convkit/convkit.h>

#include <array>

namespace ck = convkit;

namespace {

ck::NamedTensors effect(const ck::NamedTensors& inputs) {
  const auto weight = [](const ck::Shape& shape) {
    return ck::random_normal(shape, {.seed = 1, .std = 0.2});
  };
  ck::Tensor x = ck::conv(inputs.at("x"), weight({3, 1, 16}), {.padding = ck::Padding::causal});
  x = ck::mul(x, ck::sigmoid(ck::matmul(inputs.at("knob"), weight({1, 16}))));
  x = ck::tanh(ck::conv(x, weight({3, 16, 16}), {.padding = ck::Padding::causal, .dilation = 64}));
  x = ck::gru(x, {weight({24, 16}), weight({24, 8})}).output;
  return {{"y", ck::conv(x, weight({1, 8, 1}))}};
}

}  // namespace

extern "C" {

[[gnu::visibility("default")]] void* effect_prepare(int max_block) {
  const ck::Model model =
      ck::trace(effect, {{"knob", ck::zeros({1, 1})}, {"x", ck::zeros({1, 8, 1})}},
                {.input_shapes = {{"x", {1, "time", 1}}}});
  return new ck::Stream(model.stream({.axis = 1, .max_block = max_block}));
}

/// It works in place, and gives the number of samples that it has written.
[[gnu::visibility("default")]] int effect_process(void* stream, float* samples, int length,
                                                  float knob) {
  const std::array<const void*, 2> inputs = {&knob, samples};
  const std::array<void*, 1> outputs = {samples};
  return static_cast<int>(
      static_cast<ck::Stream*>(stream)->push_into(inputs, length, outputs, length));
}

[[gnu::visibility("default")]] void effect_reset(void* stream) {
  static_cast<ck::Stream*>(stream)->reset();
}
}

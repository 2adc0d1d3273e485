// Weights that alone are quantised, and quantised backbones under training and tracing.
#include <algorithm>

#include "convkit/convkit.h"
#include "quantized/files.h"

namespace convkit::test {
namespace {

using Index = std::int64_t;

// The reference reads the same weight as an input, so that it is dequantised on each run.
TEST(QuantizedWeights, MultiplyAsTheirFloatsDo) {
  struct Case {
    Shape weight;
    Shape lists;
    const char* nodes;
  };
  const Case cases[] = {
      {{301, 70}, {}, "d = DequantizeLinear w s z; y = MatMul x d"},
      {{301, 70}, {70}, "d = DequantizeLinear w s z axis=1; y = MatMul x d"},
      {{301, 70}, {301}, "d = DequantizeLinear w s z axis=0; y = MatMul x d"},
      {{301, 70}, {10, 70}, "d = DequantizeLinear w s z axis=0 block_size=32; y = MatMul x d"},
      {{301, 70}, {43, 70}, "d = DequantizeLinear w s z axis=0 block_size=7; y = MatMul x d"},
      {{301, 70}, {301, 5}, "d = DequantizeLinear w s z axis=1 block_size=16; y = MatMul x d"},
      {{70, 301}, {70}, "d = DequantizeLinear w s z axis=0; y = Gemm x d transB=1"},
      {{70, 301},
       {70, 19},
       "d = DequantizeLinear w s z axis=1 block_size=16; t = Transpose d; y = MatMul x t"},
      {{70, 301},
       {70},
       "d = DequantizeLinear w s z axis=0; r = Reshape d [301,70]; y = MatMul x r"},
      {{70, 301},
       {70},
       "d = DequantizeLinear w s z axis=0; m = ArgMax x axis=0; k = Mod m 70; y = Gather d k"},
  };
  Random random(1);
  for (const auto& [shape, lists, nodes] : cases) {
    for (const int most : {7, 127}) {
      SCOPED_TRACE(nodes + (" " + std::to_string(most)));
      NamedTensors named = {{"s", random_tensor(random, lists)},
                            {"z", random_levels(random, lists, DType::int8, -3, 3)}};
      const Model reference = quantized_model("x w:int8 -> y", nodes, named);
      const Tensor w = named["w"] = random_levels(random, shape, DType::int8, -most - 1, most);
      const Model model = quantized_model("x -> y", nodes, named);
      for (const Index rows : {1, 5, 300}) {
        const Tensor x = random_tensor(random, {rows, 301});
        const Tensor expected = reference.run({{"x", x}, {"w", w}}).at("y");
        for (Context& context : contexts())
          EXPECT_TRUE(matches(model.run({{"x", x}}, {}, context).at("y"), expected))
              << describe(context);
      }
    }
  }
}

TEST(QuantizedWeights, PassGradientsToTheLayersBeforeThem) {
  Random random(2);
  const Tensor w = random_levels(random, {6, 5}, DType::int8, -127, 127);
  const Model model = load_model(
      Onnx("x[3,6] -> y", "m = Mul x W[6]; d = DequantizeLinear w P[5] axis=1; y = MatMul m d")
          .initializer(tensor_proto("w", w))
          .bytes(),
      {.trainable = true});
  ASSERT_EQ(model.parameters().size(), 1U);
  const NamedTensors inputs = random_inputs(model);
  const auto loss = [&] { return sum(model.run(inputs).at("y")); };
  const auto& [name, factors] = *model.parameters().begin();
  const Tensor gradient = value_and_grad(loss, model.parameters()).grads.at(name);
  // The loss is linear in the factors.
  EXPECT_NEAR(dot(gradient, factors), values(loss())[0], 1e-2);
}

TEST(QuantizedWeights, StayEightBitUnderANewHead) {
  const Model floats =
      Onnx("x[n,3,12,12] -> y",
           "a = Conv x W[48,3,3,3] W[48] pads=[1,1,1,1]; r = Relu a;"
           "b = Conv r W[64,48,3,3] W[64] strides=[2,2]; s = Relu b; f = Flatten s;"
           "y = Gemm f W[40,1600] W[40] transB=1")
          .load();
  const NamedTensors inputs = random_inputs(floats, 2);
  Random random(3);
  const Tensor head = random_tensor(random, {40, 3});
  for (const std::size_t samples : {0U, 1U}) {
    const Bytes file = floats.quantize({&inputs, samples}).save();
    const Model backbone = load_model(file, {.trainable = true});
    for (const auto& [name, tensor] : backbone.parameters())
      EXPECT_EQ(name.find("scale"), std::string::npos) << name;
    const auto network = [&](const NamedTensors& given) {
      return NamedTensors{{"z", matmul(backbone.run(given).at("y"), head)}};
    };
    const Bytes saved = trace(network, inputs).save();
    EXPECT_LT(saved.size(), file.size() + 4000) << samples;
    const Profile profile = load_model(saved).profile(inputs);
    EXPECT_EQ(std::ranges::count(profile.layers, DType::int8, &LayerProfile::dtype), 3);
    const Tensor expected = matmul(load_model(file).run(inputs).at("y"), head);
    EXPECT_TRUE(matches(profile.outputs.at("z"), expected)) << samples;
  }
}

}  // namespace
}  // namespace convkit::test

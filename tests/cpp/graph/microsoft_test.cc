// The fused and the retired operators, against the standard ones that they stand for.
// tests/ort/operators.test.js holds them against ONNX Runtime.
#include "support/onnx.h"

namespace convkit::test {
namespace {

void expect_same(const std::string& inputs, const std::string& fused, const std::string& spelled) {
  SCOPED_TRACE(fused);
  const Model model = Onnx(inputs + " -> y", fused).load();
  const NamedTensors given = random_inputs(model);
  EXPECT_TRUE(
      matches(model.run(given).at("y"), Onnx(inputs + " -> y", spelled).load().run(given).at("y")));
}

TEST(MicrosoftOperators, FusedConvAddsBeforeItsActivation) {
  const std::string inputs = "x[1,3,5,5] z[1,4,3,3]";
  const std::string fused = "y = com.microsoft.FusedConv x W[4,3,3,3] W[4] z activation=";
  const std::string sum = "c = Conv x W[4,3,3,3] W[4]; s = Add c z; y = ";
  expect_same(inputs, fused + "Relu", sum + "Relu s");
  expect_same(inputs, fused + "Clip activation_params=[-0.5,1.0]", sum + "Clip s -0.5 1.0");
  expect_same(inputs, fused + "LeakyRelu activation_params=[0.3]", sum + "LeakyRelu s alpha=0.3");
  expect_same(inputs, fused + "HardSigmoid activation_params=[0.3,0.4]",
              sum + "HardSigmoid s alpha=0.3 beta=0.4");
}

TEST(MicrosoftOperators, FusedGemmTakesEachActivationsDefaults) {
  for (const std::string name :
       {"Sigmoid", "Tanh", "HardSwish", "Softplus", "LeakyRelu", "Elu", "HardSigmoid", "Selu"}) {
    expect_same("x[3,5]", "y = com.microsoft.FusedGemm x W[4,5] W[4] transB=1 activation=" + name,
                "g = Gemm x W[4,5] W[4] transB=1; y = " + name + " g");
  }
}

TEST(MicrosoftOperators, FusedMatMulMovesItsAxes) {
  expect_same("a[4,2,3,5] b[2,3,6,4]",
              "y = com.microsoft.FusedMatMul a b transA=1 transBatchA=1 transB=1 alpha=0.5",
              "l = Transpose a perm=[1,2,3,0]; r = Transpose b perm=[0,1,3,2]; p = MatMul l r;"
              "y = Mul p 0.5");
}

TEST(MicrosoftOperators, GelusAndSkipLayerNormalization) {
  expect_same("x[2,7]", "y = com.microsoft.BiasGelu x W[7]", "s = Add x W[7]; y = Gelu s");
  expect_same("x[2,7]", "y = com.microsoft.FastGelu x", "y = Gelu x approximate=tanh");
  expect_same("x[2,7]", "y = com.microsoft.QuickGelu x",
              "m = Mul x 1.702; s = Sigmoid m; y = Mul x s");
  expect_same("x[2,3,7] k[3,7]", "y = com.microsoft.SkipLayerNormalization x k W[7] W[7]",
              "s = Add x k; y = LayerNormalization s W[7] W[7] epsilon=0.0");
}

TEST(MicrosoftOperators, RetiredOperators) {
  const std::string image = "x[2,2,5,6]";
  expect_same(image, "y = Affine x alpha=2.0 beta=3.0", "m = Mul x 2.0; y = Add m 3.0");
  expect_same(image, "y = ImageScaler x scale=2.0 bias=[1.0,5.0]",
              "m = Mul x 2.0; b = Reshape [1.0,5.0] [2,1,1]; y = Add m b");
  expect_same(image, "y = Crop x border=[1,2,3,1]", "y = Slice x [2,1] [4,3] [2,3]");
  expect_same(image, "y = Crop x border=[1,2,0,0] scale=[3,2]", "y = Slice x [2,1] [5,3] [2,3]");
}

TEST(MicrosoftOperators, NameWhatIsWrong) {
  const auto message = [](const std::string& node) {
    const auto error = error_of([&] {
      const Model model = Onnx("x[1,2,5,6] -> y", node).load();
      model.run(random_inputs(model));
    });
    return std::string(error ? error->what() : "");
  };
  for (const auto& [node, word] : std::initializer_list<std::pair<const char*, const char*>>{
           {"y = Crop x border=[4,0,3,0]", "border"},
           {"y = Crop x border=[-1,0,0,0]", "border"},
           {"y = Crop x border=[1,1,0,0] scale=[5,1]", "scale"},
           {"y = ImageScaler x bias=[1.0]", "bias"},
           {"y = com.microsoft.BiasGelu x W[3,1,1,1]", "cannot add"},
           {"y = com.microsoft.FusedConv x W[1,2,1,1] activation=Cube", "Cube"}}) {
    EXPECT_NE(message(node).find(word), std::string::npos) << node << ": " << message(node);
  }
}

}  // namespace
}  // namespace convkit::test

// `Model::quantize`, and `save` of a model that is not trainable.
#include <algorithm>
#include <cmath>

#include "convkit/convkit.h"
#include "core/fail.h"
#include "quantized/files.h"

namespace convkit::test {
namespace {

double relative_error(const Tensor& got, const Tensor& wanted) {
  const Tensor exact = wanted.cast(DType::float64);
  const Tensor error = sub(got.cast(DType::float64), exact);
  return std::sqrt(dot(error, error) / dot(exact, exact));
}

std::string integer_layers(const Profile& profile) {
  std::string names;
  for (const LayerProfile& layer : profile.layers) {
    if (layer.flops > 0 && layer.dtype == DType::int8) names += layer.name[0];
  }
  std::ranges::sort(names);
  return names;
}

constexpr const char* kNetwork =
    "a = Conv x W[16,3,3,3] pads=[1,1,1,1]; n = BatchNormalization a P[16] W[16] W[16] P[16];"
    "r = Relu n; p = MaxPool r kernel_shape=[2,2] strides=[2,2];"
    "b = Conv p W[16,1,3,3] W[16] group=16 pads=[1,1,1,1]; k = Clip b 0.0 6.0;"
    "c = Conv k W[16,16,1,1]; h = Add c W[16,1,1]; s = Add h p; j = Concat s k axis=1;"
    "d = ConvTranspose j W[32,8,2,2] W[8] strides=[2,2]; t = LeakyRelu d; f = Flatten t;"
    "e = Gemm f W[20,512] W[20] transB=1 alpha=0.5 beta=2.0; y = MatMul e W[20,7]";

TEST(Quantize, PutsEveryLayerOnIntegersAndKeepsTheResult) {
  for (const std::int64_t opset : {11, 21}) {
    for (const DType dtype : {DType::float32, DType::float16}) {
      const std::string type = to_string(dtype);
      const Model model =
          Onnx(detail::format("x:{}[n,3,8,8] -> y:{}", {type, type}), kNetwork, opset, dtype)
              .load();
      const NamedTensors inputs = random_inputs(model, 16);
      for (const std::size_t samples : {0U, 1U}) {
        SCOPED_TRACE(type + " " + std::to_string(opset) + " " + std::to_string(samples));
        const Model quantized = model.quantize({&inputs, samples});
        const Profile profile = quantized.profile(inputs);
        EXPECT_EQ(integer_layers(profile), "abcdey");
        EXPECT_LT(relative_error(profile.outputs.at("y"), model.run(inputs).at("y")), 0.05);
        EXPECT_TRUE(
            same_bits(load_model(quantized.save()).run(inputs).at("y"), profile.outputs.at("y")));
        EXPECT_EQ(quantized.run(random_inputs(model, 3)).at("y").shape(), (Shape{3, 7}));
      }
    }
  }
}

TEST(Quantize, LeavesTheNamedLayersInFloats) {
  const Model model = Onnx("x[n,3,8,8] -> y", kNetwork).load();
  const NamedTensors inputs = random_inputs(model, 4);
  EXPECT_EQ(
      integer_layers(model.quantize({&inputs, 1}, {.keep_float = {"a", "e"}}).profile(inputs)),
      "bcdy");
  EXPECT_TRUE(fails([&] { static_cast<void>(model.quantize({}, {.keep_float = {"z"}})); },
                    {"quantize:", "'z'"}));
}

TEST(Quantize, UpgradesOldOpsets) {
  for (const std::int64_t opset : {7, 9}) {
    const Model model =
        Onnx("x[1,4,6,6] -> y",
             std::string("p = Pad x pads=[0,0,1,1,0,0,1,1] value=0.5; c = Conv p W[8,4,3,3] W[8];"
                         "k = Clip c max=0.4; s = Slice k starts=[1] ends=[7] axes=[1];") +
                 (opset == 7 ? "u = Upsample s scales=[1.0,1.0,2.0,2.0];"
                             : "u = Upsample s [1.0,1.0,2.0,2.0] mode=linear;") +
                 "y i = TopK u k=3",
             opset)
            .load();
    const NamedTensors inputs = random_inputs(model);
    const Tensor y = model.quantize({&inputs, 1}).run(inputs).at("y");
    EXPECT_LT(relative_error(y, model.run(inputs).at("y")), 0.05) << opset;
  }
}

TEST(Quantize, TakesTracedModelsAndChosenOutputs) {
  Random random(1);
  const Tensor weight = random_tensor(random, {3, 3, 4, 8});
  const NamedTensors example = {{"x", random_tensor(random, {1, 9, 9, 4})}};
  const Model traced = trace(
      [&](const NamedTensors& given) { return NamedTensors{{"y", conv(given.at("x"), weight)}}; },
      example);
  EXPECT_LT(relative_error(traced.quantize({&example, 1}).run(example).at("y"),
                           traced.run(example).at("y")),
            0.03);

  const Model part = load_model(Onnx("x[n,3,8,8] -> y", kNetwork).bytes(), {.outputs = {"s"}});
  const NamedTensors inputs = random_inputs(part, 4);
  const Model quantized = part.quantize({&inputs, 1});
  EXPECT_LT(relative_error(quantized.run(inputs).at("s"), part.run(inputs).at("s")), 0.05);
  EXPECT_LT(quantized.save().size(), 5000U);
}

TEST(Quantize, NamesWhatItCannotDo) {
  const auto refuses = [](const Model& model, const NamedTensors& sample, const char* words,
                          ErrorCode code = ErrorCode::invalid_argument) {
    EXPECT_TRUE(fails([&] { static_cast<void>(model.quantize({&sample, 1})); }, {words}, code));
  };
  const Model model = Onnx("x[1,2] -> y", "y = MatMul x W[2,3]").load();
  refuses(model, {{"image", zeros({1, 2})}}, "'image'");
  refuses(model, {{"x", tensor(Values{1, NAN}, {1, 2}, DType::float32)}}, "'x' a NaN");
  refuses(model.quantize(), {{"x", zeros({1, 2})}}, "no convolution or matrix product",
          ErrorCode::unsupported);
}

TEST(Save, GivesBackTheFileOfAnyModel) {
  for (const DType dtype : {DType::float32, DType::float16}) {
    const std::string type = to_string(dtype);
    const Bytes file =
        Onnx(detail::format("x:{}[n,3,8,8] -> y:{}", {type, type}), kNetwork, 21, dtype)
            .initializer(tensor_proto("unread", zeros({40})))
            .bytes();
    EXPECT_EQ(load_model(file).save(), file);
  }
  const std::string nibbles = field(1, 3) + field(2, 22) + field(8, "w") + field(9, "\x87\x0F");
  const Bytes packed = Onnx("-> y", "y = DequantizeLinear w 2.0").initializer(nibbles).bytes();
  EXPECT_EQ(load_model(packed).save(), packed);

  const Model model = Onnx("x[n,3,8,8] -> y", kNetwork).load();
  const Bytes halves = model.save({.weights = DType::float16});
  EXPECT_LT(halves.size(), model.save().size() * 6 / 10);
  const NamedTensors inputs = random_inputs(model);
  EXPECT_LT(relative_error(load_model(halves).run(inputs).at("y"), model.run(inputs).at("y")),
            0.005);
}

}  // namespace
}  // namespace convkit::test

// Quantised convolutions and products of matrices, against plain loops.
#include <algorithm>
#include <cmath>

#include "quantized/files.h"

namespace convkit::test {
namespace {

constexpr int kSide = 8;
constexpr int kFilters = 16;

/// A 3×3 convolution, padded by 1, of a square image less `x_zero` with `weight` less `w_zero`.
Values convolved(const Values& x, double x_zero, const Values& weight, double w_zero) {
  const int channels = static_cast<int>(x.size()) / (kSide * kSide);
  Values sums;
  for (int place = 0; place < kFilters * kSide * kSide; ++place) {
    const int filter = place / (kSide * kSide);
    double sum = 0;
    for (int tap = 0; tap < channels * 9; ++tap) {
      const int row = place / kSide % kSide + tap / 3 % 3 - 1;
      const int column = place % kSide + tap % 3 - 1;
      if (std::min(row, column) < 0 || std::max(row, column) >= kSide) continue;
      const int pixel = (tap / 9 * kSide + row) * kSide + column;
      const int entry = filter * channels * 9 + tap;
      sum += (x[static_cast<std::size_t>(pixel)] - x_zero) *
             (weight[static_cast<std::size_t>(entry)] - w_zero);
    }
    sums.push_back(sum);
  }
  return sums;
}

// With 96 channels, the sums pass 2^24.
TEST(Products, ConvIntegerIsExact) {
  Random random(1);
  for (const int channels : {28, 29, 96}) {
    const Tensor x = random_levels(random, {1, channels, kSide, kSide}, DType::uint8, 230, 255);
    const Tensor w = random_levels(random, {kFilters, channels, 3, 3}, DType::uint8, 230, 255);
    const Values expected = convolved(values(x), 7, values(w), 0);
    for (Context& context : contexts()) {
      const Model model =
          quantized_model("x:uint8[1,c,8,8] -> y:int32", "y = ConvInteger x w v pads=[1,1,1,1]",
                          {{"w", w}}, context);
      EXPECT_EQ(values(model.run({{"x", x}}, {}, context).at("y")), expected) << describe(context);
    }
  }
}

TEST(Products, MatMulIntegerIsExactAndWrapsAround) {
  const Model model = quantized_model("a:uint8[k] b:uint8[k] -> y:int32", "y = MatMulInteger a b");
  for (const std::int64_t depth : {1, 258, 259, 33025, 33026}) {
    Random random(1);
    const Tensor most = random_levels(random, {depth}, DType::uint8, 255, 255);
    const auto sum = static_cast<std::int32_t>(depth * 255 * 255);
    EXPECT_EQ(values(model.run({{"a", most}, {"b", most}}).at("y")), Values{1.0 * sum});
  }
}

TEST(Products, MatMulIntegerTakesZeroPointsForRowsAndColumns) {
  const NamedTensors weights = {{"b", tensor(Values{1, 2, 3, 4}, {2, 2}, DType::int8)},
                                {"rows", tensor(Values{1, 2}, {2}, DType::uint8)},
                                {"columns", tensor(Values{0, -1}, {2}, DType::int8)}};
  const Model model =
      quantized_model("a:uint8[2,2] -> y:int32", "y = MatMulInteger a b rows columns", weights);
  const Tensor a = tensor(Values{2, 3, 5, 7}, {2, 2}, DType::uint8);
  EXPECT_EQ(values(model.run({{"a", a}}).at("y")), (Values{7, 13, 18, 34}));
}

TEST(Products, QLinearConvIsExact) {
  Random random(2);
  const Tensor x = random_levels(random, {1, 64, kSide, kSide}, DType::uint8, 0, 255);
  const NamedTensors weights = {
      {"w", random_levels(random, {kFilters, 64, 3, 3}, DType::int8, -128, 127)},
      {"scales", random_tensor(random, {kFilters}, DType::float32, 0.001, 0.002)},
      {"bias", random_levels(random, {kFilters}, DType::int32, -50000, 50000)}};
  Values expected = convolved(values(x), 120, values(weights.at("w")), -3);
  const Values scales = values(weights.at("scales"));
  const Values bias = values(weights.at("bias"));
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const std::size_t filter = i / (std::size_t{kSide} * kSide);
    const float factor = 0.3F * static_cast<float>(scales[filter]) / 0.7F;
    const float steps = static_cast<float>(expected[i] + bias[filter]) * factor;
    expected[i] = std::clamp(std::nearbyint(steps) + 120.0, 0.0, 255.0);
  }
  const std::string conv = "q = QLinearConv x 0.3 u w scales i 0.7 u bias pads=[1,1,1,1];";
  const Model exact = quantized_model("x:uint8[1,64,8,8] -> q:uint8", conv, weights);
  EXPECT_EQ(values(exact.run({{"x", x}}).at("q")), expected);
  const Model real =
      quantized_model("x:uint8[1,64,8,8] -> y", conv + "y = DequantizeLinear q 1.0", weights);
  EXPECT_EQ(values(real.run({{"x", x}}).at("y")), expected);
}

TEST(Products, ADynamicConvolutionFusesWhatFollowsIt) {
  Random random(3);
  const Tensor w = random_levels(random, {kFilters, 8, 3, 3}, DType::uint8, 0, 255);
  const NamedTensors inputs = {{"x", random_tensor(random, {1, 8, kSide, kSide})}};
  const std::string head = "q s z = DynamicQuantizeLinear x;";
  const NamedTensors parts = quantized_model("x[1,8,8,8] -> q:uint8 s z:uint8", head).run(inputs);
  Values expected = convolved(values(parts.at("q")), values(parts.at("z"))[0], values(w), 120);
  for (double& sum : expected) sum = std::max(sum * values(parts.at("s"))[0] * 0.25 + 0.5, 0.0);

  const Model model = quantized_model("x[1,8,8,8] -> y",
                                      head +
                                          "m = Mul s 0.25; c = ConvInteger q w z u pads=[1,1,1,1];"
                                          "f = Cast c to=1; p = Mul f m; a = Add p 0.5; y = Relu a",
                                      {{"w", w}});
  const Profile profile = model.profile(inputs);
  EXPECT_TRUE(matches(profile.outputs.at("y"), expected));
  ASSERT_EQ(profile.layers.size(), 3U);  // The last one transposes the result.
  EXPECT_EQ(profile.layers[1].op, "ConvInteger+Mul+Add+Relu");

  // The convolution finds the range of its result for the layer after it.
  const Model longer = quantized_model(
      "x[1,8,8,8] -> r:uint8 t o:uint8",
      head +
          "m = Mul s 0.25; c = ConvInteger q w z u pads=[1,1,1,1]; f = Cast c to=1; p = Mul f m;"
          "a = Add p 0.5; y = Relu a; r t o = DynamicQuantizeLinear y",
      {{"w", w}});
  const Model tail = quantized_model("y -> r:uint8 t o:uint8", "r t o = DynamicQuantizeLinear y");
  for (const auto& [name, part] : tail.run(profile.outputs))
    EXPECT_TRUE(same_bits(longer.run(inputs).at(name), part)) << name;
}

TEST(Products, MatMulNBitsUnpacksItsBlocks) {
  // 3 columns of 40 numbers, in blocks of 16. The last block, and the last byte of each column's
  // zero points, are half full.
  Random random(4);
  const NamedTensors weights = {{"b", random_levels(random, {3, 3, 8}, DType::uint8, 0, 255)},
                                {"scales", random_tensor(random, {9})},
                                {"zeros", random_levels(random, {6}, DType::uint8, 0, 255)}};
  const Tensor x = random_tensor(random, {1, 40});
  const auto nibble = [&](const char* name, std::size_t place) {
    return (static_cast<int>(values(weights.at(name))[place / 2]) >> (4 * (place % 2))) & 15;
  };
  Values expected(3);
  for (std::size_t n = 0; n < 3; ++n) {
    for (std::size_t k = 0; k < 40; ++k) {
      const int level = nibble("b", 48 * n + k) - nibble("zeros", 4 * n + k / 16);
      expected[n] += values(x)[k] * level * values(weights.at("scales"))[3 * n + k / 16];
    }
  }
  const Model model = quantized_model(
      "x[1,40] -> y", "y = com.microsoft.MatMulNBits x b scales zeros K=40 N=3 block_size=16",
      weights);
  EXPECT_TRUE(matches(model.run({{"x", x}}).at("y"), expected));
}

TEST(Products, PlansDoNotShareAWeightThatIsAnInput) {
  const Model model =
      quantized_model("a:uint8[n,1] b:uint8[1,1] -> y:int32", "y = MatMulInteger a b");
  for (const std::int64_t rows : {1, 2, 3}) {
    const auto count = static_cast<std::size_t>(rows);
    const double factor = static_cast<double>(rows);
    const NamedTensors inputs = {{"a", tensor(Values(count, 5), {rows, 1}, DType::uint8)},
                                 {"b", tensor(Values{factor}, {1, 1}, DType::uint8)}};
    EXPECT_EQ(values(model.run(inputs).at("y")), Values(count, 5 * factor));
  }
}

// Each is held against the standard operator between DequantizeLinear and QuantizeLinear.
TEST(QLinear, OperatorsMatchTheirFloatForms) {
  const std::pair<const char*, const char*> cases[] = {
      {"QLinearAdd x 0.1 u x 0.1 u 0.05 v", "f = Add d d"},
      {"QLinearMul x 0.1 u x 0.1 u 0.05 v", "f = Mul d d"},
      {"QLinearLeakyRelu x 0.1 u 0.05 v alpha=0.02", "f = LeakyRelu d alpha=0.02"},
      {"QLinearSigmoid x 0.1 u 0.05 v", "f = Sigmoid d"},
      {"QLinearSoftmax x 0.1 u 0.05 v axis=1 opset=13", "f = Softmax d axis=1"},
      {"QLinearReduceMean x 0.1 u 0.05 v axes=[1] keepdims=0", "f = ReduceMean d [1] keepdims=0"},
      {"QLinearGlobalAveragePool x 0.1 u 0.05 v channels_last=1", "f = ReduceMean d [1,2]"},
      {"QLinearAveragePool x 0.1 u 0.05 v kernel_shape=[1,3] channels_last=1",
       "t = Transpose d perm=[0,3,1,2]; p = AveragePool t kernel_shape=[1,3];"
       "f = Transpose p perm=[0,2,3,1]"},
      {"QLinearWhere c x 0.1 u x 0.2 u 0.05 v", "e = DequantizeLinear x 0.2 u; f = Where c d e"},
  };
  Random random(5);
  const NamedTensors inputs = {{"x", random_levels(random, {2, 3, 5, 4}, DType::uint8, 100, 180)}};
  const NamedTensors weights = {{"c", random_levels(random, {4}, DType::boolean, 0, 1)}};
  const auto run = [&](const std::string& nodes) {
    return quantized_model("x:uint8[2,3,5,4] -> y:uint8", nodes, weights).run(inputs).at("y");
  };
  for (const auto& [fused, spelled] : cases) {
    EXPECT_TRUE(same_bits(run(std::string("y = com.microsoft.") + fused),
                          run(std::string("d = DequantizeLinear x 0.1 u;") + spelled +
                              "; y = QuantizeLinear f 0.05 v")))
        << fused;
  }
}

}  // namespace
}  // namespace convkit::test

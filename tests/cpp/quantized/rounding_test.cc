// QuantizeLinear and DequantizeLinear, packed integers, and what plans make of them.
#include <algorithm>
#include <cmath>

#include "convkit/convkit.h"
#include "quantized/files.h"

namespace convkit::test {
namespace {

TEST(Rounding, SaturatesAndRoundsHalvesToEven) {
  const Tensor x = tensor(Values{-1e9, -0.75, -0.25, 0.25, 0.75, 1.25, 1e9}, {7}, DType::float32);
  const auto check = [&](const std::string& zero_point, double low, double high) {
    const std::string parameters = " 0.5 " + zero_point;
    const Model model = quantized_model(
        "x[7] -> y", "q = QuantizeLinear x" + parameters + "; y = DequantizeLinear q" + parameters);
    EXPECT_EQ(values(model.run({{"x", x}}).at("y")), (Values{low / 2, -1, 0, 0, 1, 1, high / 2}));
  };
  check("u", -120, 135);
  check("i", -125, 130);
  check("wide", -32868, 32667);
}

TEST(Rounding, TakesNanToTheLowestLevelAndInfinitiesToTheEnds) {
  const Tensor x = tensor(Values{NAN, -HUGE_VAL, -3e9, 3e9, HUGE_VAL}, {5}, DType::float32);
  const Model model =
      quantized_model("x[5] -> y", "q = QuantizeLinear x 0.5 u; y = DequantizeLinear q 0.5 u");
  for (Context& context : contexts())
    EXPECT_EQ(values(model.run({{"x", x}}, {}, context).at("y")),
              (Values{-60, -60, -60, 67.5, 67.5}));
}

// The reference is the same file cut in two, so that the integers exist between the halves.
TEST(Rounding, PlansKeepTheResult) {
  const char* const cases[] = {
      "y = DequantizeLinear q 0.03 u",
      "y = DequantizeLinear q 0.07 v",
      "t = Transpose q perm=[0,1,3,2]; y = DequantizeLinear t 0.03 u",
      "t = Slice q [1] [3] [1]; y = DequantizeLinear t 0.03 u",
      "t = Gather q [3,0] axis=1; y = DequantizeLinear t 0.03 u",
      "t = MaxPool q kernel_shape=[3,3] pads=[1,1,1,1]; y = DequantizeLinear t 0.03 u",
      "t = Resize q - [1.0,1.0,2.0,2.0]; y = DequantizeLinear t 0.03 u",
      "t = Pad q [0,0,1,1,0,0,1,1] v; y = DequantizeLinear t 0.03 u",
      "t = Concat q q axis=1; y = DequantizeLinear t 0.03 u",
      "d = DequantizeLinear q 0.03 u; f = Flatten d; r = QuantizeLinear f 0.03 u;"
      "y = DequantizeLinear r 0.03 u",
      "d = DequantizeLinear q 0.03 u; f = Flatten d; r = QuantizeLinear f 0.03 v;"
      "y = DequantizeLinear r 0.03 v",
      "c = com.microsoft.QLinearConcat 0.05 v q 0.03 u q 0.03 u axis=1;"
      "y = DequantizeLinear c 0.05 v",
      "y = DequantizeLinear q [0.1,0.2,0.3,0.4] axis=1",
  };
  const std::string head = "q = QuantizeLinear x 0.03 u;";
  const Model first = quantized_model("x[2,4,6,6] -> q:uint8", head);
  Random random(3);
  const NamedTensors inputs = {{"x", random_tensor(random, {2, 4, 6, 6}, DType::float32, -5, 5)}};
  for (const char* nodes : cases) {
    SCOPED_TRACE(nodes);
    const Model second = quantized_model("q:uint8[2,4,6,6] -> y", nodes);
    const Profile whole = quantized_model("x[2,4,6,6] -> y", head + nodes).profile(inputs);
    EXPECT_EQ(values(whole.outputs.at("y")), values(second.run(first.run(inputs)).at("y")));
  }
}

TEST(Rounding, JoinsTheFloatConvolutionBeforeIt) {
  const Model model =
      quantized_model("x[1,8,6,6] -> y",
                      "a = Conv x W[8,8,1,1]; r = Relu a; q = QuantizeLinear r 0.1 u;"
                      "y = DequantizeLinear q 0.1 u");
  EXPECT_EQ(model.profile(random_inputs(model)).layers.size(), 1U);
}

TEST(Rounding, TakesAScaleForEachBlock) {
  const NamedTensors weights = {{"q", tensor(Values{1, 2, 3, 4, 5, 6}, {2, 3}, DType::int8)},
                                {"s", tensor(Values{1, 10, 100, 1000}, {2, 2}, DType::float32)}};
  const Model model = quantized_model(
      "x[1] -> y", "d = DequantizeLinear q s axis=1 block_size=2; y = Mul d x", weights);
  EXPECT_EQ(values(model.run({{"x", tensor(Values{1}, {1}, DType::float32)}}).at("y")),
            (Values{1, 2, 30, 400, 500, 6000}));
}

TEST(Rounding, ChoosesARangeThatHoldsZero) {
  const Model model =
      quantized_model("x[3] -> q:uint8 s z:uint8", "q s z = DynamicQuantizeLinear x");
  const auto check = [&](const Values& x, const Values& levels, double scale, double zero_point) {
    const NamedTensors y = model.run({{"x", tensor(x, {3}, DType::float32)}});
    EXPECT_EQ(values(y.at("q")), levels);
    EXPECT_EQ(values(y.at("s")), Values{scale});
    EXPECT_EQ(values(y.at("z")), Values{zero_point});
  };
  check({-110, 1, 400}, {0, 55, 255}, 2, 55);
  check({10, 20, 255}, {10, 20, 255}, 1, 0);
  check({-255, -20, -10}, {0, 235, 245}, 1, 255);
  check({0, 0, 0}, {0, 0, 0}, 1, 0);
}

/// A TensorProto of one of ONNX's packed types.
std::string packed(const std::string& name, std::int64_t type, std::int64_t count,
                   const std::string& bytes) {
  return field(1, count) + field(2, type) + field(8, name) + field(9, bytes);
}

TEST(PackedIntegers, AreReadLowestBitsFirst) {
  const auto read = [](std::int64_t type, std::int64_t count) {
    const Model model = Onnx("x[1] -> y", "d = DequantizeLinear w 1.0; y = Mul d x")
                            .initializer(packed("w", type, count, "\x87\x0F"))
                            .load();
    return values(model.run({{"x", tensor(Values{1}, {1}, DType::float32)}}).at("y"));
  };
  EXPECT_EQ(read(21, 3), (Values{7, 8, 15}));
  EXPECT_EQ(read(22, 3), (Values{7, -8, -1}));
  EXPECT_EQ(read(25, 5), (Values{3, 1, 0, 2, 3}));
  EXPECT_EQ(read(26, 5), (Values{-1, 1, 0, -2, -1}));
  EXPECT_TRUE(fails([&] { read(22, 5); }, {"2 bytes"}, ErrorCode::bad_model));
}

TEST(PackedIntegers, MayLieInExternalData) {
  const std::string weight = field(1, 3) + field(2, 22) + field(8, "w") + field(14, 1) +
                             field(13, field(1, "location") + field(2, "w.bin"));
  const Bytes file = Onnx("-> y", "y = DequantizeLinear w 2.0").initializer(weight).bytes();
  const Model model = load_model(file, {.external_data = {{"w.bin", Bytes{0x87, 0x0F}}}});
  EXPECT_EQ(values(model.run({}).at("y")), (Values{14, -16, -2}));
}

TEST(PackedIntegers, NarrowTheRangeOfQuantizeLinear) {
  const Tensor x = tensor(Values{-100, 2, 100}, {3}, DType::float32);
  const auto run = [&](const char* nodes) {
    const Model model = Onnx("x[3] -> y", nodes).initializer(packed("z", 22, 1, "\x01")).load();
    return values(model.run({{"x", x}}).at("y"));
  };
  EXPECT_EQ(run("q = QuantizeLinear x 1.0 z; y = DequantizeLinear q 1.0 z"), (Values{-9, 2, 6}));
  EXPECT_EQ(run("q = QuantizeLinear x 1.0 output_dtype=21; y = DequantizeLinear q 1.0"),
            (Values{0, 2, 15}));
  for (const std::string detour : {"t = Transpose z", "r = Reshape z [1,1]; t = Reshape r [1]",
                                   "u = Unsqueeze z [0]; t = Squeeze u [0]",
                                   ("c = Less 0 1; t = If c then_branch={-> a | a = Identity z} "
                                    "else_branch={-> b | b = Identity z}"),
                                   "t = Loop 2 - z body={i go v -> go w | w = Transpose v}",
                                   "t = QuantizeLinear [0.] 1.0 z"}) {
    EXPECT_EQ(run((detour + "; q = QuantizeLinear x 1.0 t; y = DequantizeLinear q 1.0 t").c_str()),
              (Values{-9, 2, 6}))
        << detour;
  }
  EXPECT_EQ(run("t = Cast z to=3; q = QuantizeLinear x 1.0 t; y = DequantizeLinear q 1.0 t"),
            (Values{-100, 2, 100}));
}

TEST(Rounding, HasNoGradient) {
  const Bytes file = Onnx("x[4] -> y",
                          "m = Mul x W[4]; q = QuantizeLinear m 0.1;"
                          "y = DequantizeLinear q 0.1")
                         .bytes();
  const Model model = load_model(file, {.trainable = true});
  const NamedTensors inputs = random_inputs(model);
  EXPECT_TRUE(same_bits(model.run(inputs).at("y"), load_model(file).run(inputs).at("y")));
  const auto loss = [&] { return sum(model.run(inputs).at("y")); };
  EXPECT_TRUE(model.parameters().empty());
  EXPECT_TRUE(fails([&] { value_and_grad(loss, inputs); }, {"no gradient"}));
}

TEST(Rounding, NamesWhatDoesNotFit) {
  const auto refuses = [](const char* nodes, const char* words) {
    EXPECT_TRUE(fails([&] { quantized_model("x[2,4] q:uint8[2,4] -> y", nodes); }, {words},
                      ErrorCode::bad_model));
  };
  refuses("y = DequantizeLinear q [0.1,0.2,0.3]", "do not broadcast");
  refuses("y = DequantizeLinear q P[3,2,4]", "does not suit");
  refuses("y = DequantizeLinear q 0.1 i", "zero point of uint8 elements is int8");
  refuses("y = DequantizeLinear x 0.1", "a quantised tensor is float32");
  refuses("y = DequantizeLinear q 1", "a scale is int64");
  refuses("y = DequantizeLinear q P[2,3] block_size=2", "in blocks of 2");
  refuses("y = DequantizeLinear q P[2,2] block_size=-1", "block_size must be above 0");
  refuses("y = com.microsoft.QLinearConcat 0.1 u q 0.1 axis=0", "a scale and a zero point");
}

}  // namespace
}  // namespace convkit::test

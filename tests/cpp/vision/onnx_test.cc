// The ONNX operators that are composites, in cases that ONNX's node tests leave out.
#include <numeric>

#include "support/onnx.h"

namespace convkit::test {
namespace {

/// Runs `nodes` on an input `x` that holds 1, 2, 3 and so on.
Values run(const Shape& shape, const std::string& nodes, std::int64_t opset = 21) {
  const Tensor x = zeros(shape);
  std::iota(x.data<float>(), x.data<float>() + x.size(), 1.0F);
  std::string sizes;
  for (const std::int64_t size : shape) sizes += std::to_string(size) + ",";
  return values(Onnx("x[" + sizes + "] -> y", nodes, opset).load().run({{"x", x}}).at("y"));
}

TEST(OnnxComposites, PlaceElementsByTheirCoordinates) {
  EXPECT_EQ(run({1, 2, 2}, "y = Hardmax x", 11), Values({0, 0, 0, 1}));
  EXPECT_EQ(run({1, 2, 2}, "y = Hardmax x axis=1"), Values({0, 0, 1, 1}));
  EXPECT_EQ(run({2}, "y = OneHot [-1,2,-3,0] 2 x"), Values({1, 2, 1, 1, 1, 1, 2, 1}));
  EXPECT_EQ(run({2, 2}, "y = Trilu x upper=0"), Values({1, 0, 3, 4}));
  EXPECT_EQ(run({2, 2}, "y = CenterCropPad x [1,5]"), Values({0, 1, 2, 0, 0}));
  EXPECT_EQ(run({3, 2}, "y = ReverseSequence x [3,0]"), Values({5, 2, 3, 4, 1, 6}));
  EXPECT_EQ(run({3}, "y = TopK x k=2", 9), Values({3, 2}));
  EXPECT_TRUE(fails([] { run({3, 2}, "y = ReverseSequence x [4,0]"); }, {"outside axis 0"}));
}

TEST(OnnxComposites, ConstantIndicesAtEvenStepsMoveWholeSlices) {
  const std::string windows = "i = Reshape [0,1,1,2] [2,2];";
  EXPECT_EQ(run({3}, windows + "y = Gather x i"), Values({1, 2, 2, 3}));
  EXPECT_EQ(run({2, 3}, windows + "n = Neg x; y = ScatterND n i [7.,8.]"),
            Values({-1, 7, -3, -4, -5, 8}));
  EXPECT_EQ(run({3}, "n = Neg x; s = ScatterElements n [2,0] [7.,8.]; y = Add s n"),
            Values({7, -4, 4}));
  EXPECT_EQ(run({2}, "y = ScatterElements x [1,1,1] [7.,8.,9.]"), Values({1, 9}));
}

TEST(OnnxComposites, MaxUnpoolUndoesMaxPoolOnAnOddSize) {
  EXPECT_EQ(run({1, 2, 3},
                "p i = MaxPool x kernel_shape=[2] strides=[2];"
                "y = MaxUnpool p i [1,2,3] kernel_shape=[2] strides=[2]"),
            Values({0, 2, 0, 0, 5, 0}));
}

TEST(OnnxComposites, DeformConvWithWholeOffsetsIsAShiftedConvolution) {
  // Every tap moves one pixel along the width, which is what the padding of the plain layer does.
  const std::string window = " group=2 strides=[2,1] dilations=[1,2]";
  const Model model =
      Onnx(
          "x[2,12,7,6] w[4,6,3,2] -> y expected",
          "one = Reshape [0.,1.] [1,2,1,1]; offset = Tile one [2,18,3,4];"
          "mask = Expand 0.5 [2,18,3,4]; half = Mul w 0.5;"
          "y = DeformConv x w offset [1.,2.,3.,4.] mask offset_group=3" +
              window +
              ";"
              "rest = Slice x [1] [6] [3]; expected = Conv rest half [1.,2.,3.,4.] pads=[0,0,0,1]" +
              window)
          .load();
  const NamedTensors outputs = model.run(random_inputs(model));
  EXPECT_TRUE(matches(outputs.at("y"), outputs.at("expected")));
}

TEST(OnnxComposites, ConvIgnoresZerosForEachInputChannelAsItsBias) {
  const std::string weight = "w = Reshape [1.,10.] [1,2,1];";
  EXPECT_EQ(run({1, 2, 1}, weight + "y = Conv x w [0.,0.]"), Values{21});
  EXPECT_TRUE(fails([&] { run({1, 2, 1}, weight + "y = Conv x w [0.,1.]"); }, {"bias"},
                    ErrorCode::bad_model));
}

}  // namespace
}  // namespace convkit::test

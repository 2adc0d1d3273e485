// Each ONNX operator on small inputs whose results can be worked out by hand, in the forms that
// different opsets give it. `npm test -- onnx` adds ONNX's own node tests.
#include <cmath>
#include <numeric>

#include "support/onnx.h"

namespace convkit::test {
namespace {

struct Case {
  /// The input `x` holds 1, 2, 3 and so on.
  Shape x;
  const char* nodes;
  Shape shape;
  Values y;
  std::int64_t opset = 21;
};

void check(std::initializer_list<Case> cases) {
  for (const Case& each : cases) {
    SCOPED_TRACE(each.nodes);
    const Tensor x = zeros(each.x);
    std::iota(x.data<float>(), x.data<float>() + x.size(), 1.0F);
    std::string sizes;
    for (const std::int64_t size : each.x) sizes += std::to_string(size) + ",";
    const Model model = Onnx("x[" + sizes + "] -> y", each.nodes, each.opset).load();
    const Tensor y = model.run({{"x", x}}).at("y");
    ASSERT_EQ(y.shape(), each.shape);
    EXPECT_TRUE(matches(y, each.y));
  }
}

TEST(Operators, Convolutions) {
  check({
      {{1, 1, 4},
       "w = Reshape [1.,10.] [1,1,2]; y = Conv x w [0.5]",
       {1, 1, 3},
       {21.5, 32.5, 43.5}},
      {{1, 1, 4},
       "w = Reshape [1.,10.] [1,1,2]; y = Conv x w auto_pad=SAME_UPPER",
       {1, 1, 4},
       {21, 32, 43, 4}},
      {{1, 1, 4},
       "w = Reshape [1.,10.] [1,1,2]; y = Conv x w auto_pad=SAME_LOWER",
       {1, 1, 4},
       {10, 21, 32, 43}},
      {{1, 1, 5},
       "w = Reshape [1.,10.] [1,1,2]; y = Conv x w dilations=[2] strides=[2] pads=[2,0]",
       {1, 1, 3},
       {10, 31, 53}},
      {{1, 2, 1, 2},
       "w = Reshape [1.,2.,3.,4.] [4,1,1,1]; y = Conv x w group=2",
       {1, 4, 1, 2},
       {1, 2, 2, 4, 9, 12, 12, 16}},
      {{1, 1, 2}, "y = Conv x x auto_pad=", {1, 1, 1}, {5}},
      {{1, 1, 2, 2, 2}, "y = Conv x x", {1, 1, 1, 1, 1}, {204}},
      {{1, 1, 2},
       "w = Reshape [1.,10.,100.] [1,1,3]; y = ConvTranspose x w strides=[2]",
       {1, 1, 5},
       {1, 10, 102, 20, 200}},
      {{1, 1, 2},
       "w = Reshape [1.,10.,100.] [1,1,3]; y = ConvTranspose x w strides=[2] auto_pad=SAME_UPPER",
       {1, 1, 4},
       {1, 10, 102, 20}},
      {{1, 1, 2},
       "w = Reshape [1.,10.,100.] [1,1,3]; y = ConvTranspose x w strides=[2] output_shape=[4]",
       {1, 1, 4},
       {10, 102, 20, 200}},
      {{1, 1, 2},
       "w = Reshape [1.,10.,100.] [1,1,3]; y = ConvTranspose x w [1.] strides=[2] output_shape=[6]",
       {1, 1, 6},
       {2, 11, 103, 21, 201, 1}},
      {{1, 2, 1},
       "w = Reshape [1.,2.,3.,4.] [2,2,1]; y = ConvTranspose x w group=2",
       {1, 4, 1},
       {1, 2, 6, 8}},
      {{1, 2, 2}, "y = Col2Im x [3] [2]", {1, 1, 3}, {1, 5, 4}},
  });
}

TEST(Operators, Pools) {
  check({
      {{1, 1, 5}, "y = MaxPool x kernel_shape=[2]", {1, 1, 4}, {2, 3, 4, 5}},
      {{1, 1, 5}, "y = MaxPool x kernel_shape=[2] strides=[2] ceil_mode=1", {1, 1, 3}, {2, 4, 5}},
      {{1, 2, 2, 3}, "- y = MaxPool x kernel_shape=[2,2]", {1, 2, 1, 2}, {4, 5, 10, 11}},
      {{1, 1, 2, 3}, "- y = MaxPool x kernel_shape=[2,2] storage_order=1", {1, 1, 1, 2}, {3, 5}},
      {{1, 1, 3}, "b = Cast x to=2; y = MaxPool b kernel_shape=[2]", {1, 1, 2}, {2, 3}},
      {{1, 1, 2},
       "n = Neg x; p = Pad n [0,0,1,0,0,1]; y = MaxPool p kernel_shape=[2]",
       {1, 1, 3},
       {0, -1, 0}},
      {{1, 1, 2}, "y = AveragePool x kernel_shape=[2] pads=[1,1]", {1, 1, 3}, {1, 1.5, 2}},
      {{1, 1, 2},
       "y = AveragePool x kernel_shape=[2] pads=[1,1] count_include_pad=1",
       {1, 1, 3},
       {0.5, 1.5, 1}},
      {{1, 1, 4}, "y = LpPool x kernel_shape=[2] strides=[2]", {1, 1, 2}, {std::sqrt(5), 5}},
      {{1, 2, 2}, "y = GlobalAveragePool x", {1, 2, 1}, {1.5, 3.5}},
      {{1, 2, 2}, "y = GlobalMaxPool x", {1, 2, 1}, {2, 4}},
      {{1, 2, 2}, "y = GlobalLpPool x p=3", {1, 2, 1}, {std::cbrt(9), std::cbrt(91)}},
  });
}

TEST(Operators, PadAndResize) {
  check({
      {{3}, "y = Pad x pads=[1,-1] value=9.", {3}, {9, 1, 2}, 9},
      {{3}, "y = Pad x [2,1] mode=reflect", {6}, {3, 2, 1, 2, 3, 2}},
      {{1, 3}, "y = Pad x [1,1] - [-1] mode=wrap", {1, 5}, {3, 1, 2, 3, 1}},
      {{2}, "y = Pad x [0,2] mode=edge", {4}, {1, 2, 2, 2}},
      {{1, 2}, "y = Upsample x scales=[1.,2.]", {1, 4}, {1, 1, 2, 2}, 7},
      {{1, 2}, "y = Upsample x [1.,2.] mode=linear", {1, 4}, {1, 1.5, 2, 2}, 9},
      {{1, 2}, "y = Resize x [1.,2.] mode=linear", {1, 4}, {1, 1.5, 2, 2}, 10},
      {{1, 2}, "y = Resize x - [1.,2.] mode=linear", {1, 4}, {1, 1.25, 1.75, 2}},
      {{1, 2},
       "y = Resize x - - [3] axes=[1] mode=linear coordinate_transformation_mode=align_corners",
       {1, 3},
       {1, 1.5, 2}},
      {{10}, "r = Resize x - [0.7]; y = Shape r", {1}, {7}},
      {{2, 4},
       "r = Resize x - - [4,4] keep_aspect_ratio_policy=not_smaller; y = Shape r",
       {2},
       {4, 8}},
      {{1, 8, 1, 1}, "y = DepthToSpace x blocksize=2", {1, 2, 2, 2}, {1, 3, 5, 7, 2, 4, 6, 8}},
      {{1, 8, 1, 1},
       "y = DepthToSpace x blocksize=2 mode=CRD",
       {1, 2, 2, 2},
       {1, 2, 3, 4, 5, 6, 7, 8}},
      {{1, 2, 2, 2}, "y = SpaceToDepth x blocksize=2", {1, 8, 1, 1}, {1, 5, 2, 6, 3, 7, 4, 8}},
  });
}

TEST(Operators, NormalisationsAndProducts) {
  check({
      {{1, 2, 2},
       "y = BatchNormalization x [2.,3.] [1.,0.] [1.,2.] [3.,8.] epsilon=1.",
       {1, 2, 2},
       {1, 2, 1, 2}},
      {{2, 1},
       "n m v = BatchNormalization x [2.] [1.] [0.5] [1.25] epsilon=0. momentum=0.5 "
       "training_mode=1;"
       "f = Reshape n [2]; y = Concat f m v axis=0",
       {4},
       {-1, 3, 1, 0.75}},
      {{1, 2, 2},
       "y = InstanceNormalization x [2.,3.] [1.,0.] epsilon=0.",
       {1, 2, 2},
       {-1, 3, -3, 3}},
      {{1, 4, 1},
       "y = GroupNormalization x [2.,3.] [1.,0.] num_groups=2 epsilon=0.",
       {1, 4, 1},
       {-1, 3, -3, 3},
       18},
      {{1, 4, 1},
       "y = GroupNormalization x [1.,2.,3.,4.] [0.,0.,0.,1.] num_groups=2 epsilon=0.",
       {1, 4, 1},
       {-1, 2, -3, 5}},
      {{2, 2}, "y = LayerNormalization x [2.,3.] epsilon=0.", {2, 2}, {-2, 3, -2, 3}},
      {{2, 2}, "n m d = LayerNormalization x [2.,3.] epsilon=0.; y = Add m d", {2, 1}, {3.5, 5.5}},
      {{1, 2, 1}, "y = LRN x size=3 alpha=3. beta=1. bias=5.", {1, 2, 1}, {0.1, 0.2}},
      {{2, 2}, "y = Gemm x x [1.,2.] transA=1 alpha=2. beta=3.", {2, 2}, {23, 34, 31, 46}},
      {{2, 2}, "w = Reshape [1.,0.,1.,1.] [2,2]; y = Gemm x w transB=1", {2, 2}, {1, 3, 3, 7}},
      {{2, 1, 2}, "y = MatMul x [1.,10.]", {2, 1}, {21, 43}},
      {{2, 2}, "y = MatMul [1.,10.] x", {2}, {31, 42}},
  });
}

TEST(Operators, OnEachElement) {
  const double e = std::exp(1.0);
  check({
      {{3}, "d = Sub x 2.; y = PRelu d [0.5]", {3}, {-0.5, 0, 1}},
      {{3}, "d = Sub 2. x; y = LeakyRelu d", {3}, {1, 0, -0.01}},
      {{3}, "d = Sub x 2.; y = Elu d alpha=2.", {3}, {2 / e - 2, 0, 1}},
      {{3}, "d = Sub x 2.; y = Selu d", {3}, {1.7580993 * (1 / e - 1), 0, 1.050701}},
      {{3}, "y = HardSigmoid x", {3}, {0.7, 0.9, 1}},
      {{3}, "y = HardSwish x", {3}, {2.0 / 3, 5.0 / 3, 3}},
      {{1},
       "a = Gelu x; b = Erf x; c = Sigmoid x; d = Tanh x; e = Softplus x; f = Mish x; y = Concat a "
       "b c d e f axis=0",
       {6},
       {0.8413447, 0.8427008, 0.7310586, 0.7615942, 1.3132617, 0.8650984}},
      {{1},
       "h = Mul x 2.5; a = Floor h; b = Ceil h; c = Reciprocal h; d = Sqrt h; e = Log h; f = Exp "
       "x; y = Concat a b c d e f axis=0",
       {6},
       {2, 3, 0.4, 1.5811388, 0.9162907, e}},
      {{3}, "y = Clip x min=1.5", {3}, {1.5, 2, 3}, 7},
      {{3}, "y = Clip x - 2.5", {3}, {1, 2, 2.5}},
      {{3}, "y = Clip x 3. 2.", {3}, {2, 2, 2}},
      {{3}, "y = Pow 2. x", {3}, {2, 4, 8}},
      {{3}, "y = Pow x 2", {3}, {1, 4, 9}},
      {{3}, "i = CastLike x 0; y = Div 7 i", {3}, {7, 3, 2}},
      {{3}, "i = Cast x to=7; y = Div -7 i", {3}, {-7, -3, -2}},
      {{3}, "i = Cast x to=7; y = Mod -7 i", {3}, {0, 1, 2}},
      {{3}, "m = Mod -7. x fmod=1; y = Abs m", {3}, {0, 1, 1}},
      {{3}, "a = Max x 2. [0.,9.,0.]; b = Min x 2.; y = Sum a b x", {3}, {4, 13, 8}},
      {{3}, "g = Greater x 1.; n = Not g; y = Where n 7. x", {3}, {7, 2, 3}},
      {{3}, "a = Less 2. x; b = Equal x 2.; y = Concat a b axis=0", {6}, {0, 0, 1, 0, 1, 0}},
      {{1}, "a = Add x 2048.; h = Cast a to=10; f = Cast h to=1; y = Sub f 2040.", {1}, {8}},
      {{2}, "d y = Dropout x 0.5", {2}, {1, 1}},
  });
}

TEST(Operators, AlongAxes) {
  const double share = 1 / (1 + std::exp(1.0));
  check({
      {{2, 3}, "y = ReduceSum x axes=[0] keepdims=0", {3}, {5, 7, 9}, 11},
      {{2, 3}, "y = ReduceMean x [-1]", {2, 1}, {2, 5}},
      {{2, 3}, "y = ReduceMax x keepdims=0", {}, {6}},
      {{2}, "y = ReduceMin x noop_with_empty_axes=1", {2}, {1, 2}},
      {{2, 2}, "y = ReduceL2 x [1]", {2, 1}, {std::sqrt(5), 5}},
      {{4}, "m = Min x 2.; y = ArgMax m", {1}, {1}},
      {{4}, "m = Min x 2.; y = ArgMax m select_last_index=1 keepdims=0", {}, {3}},
      {{1, 1, 2}, "y = Softmax x axis=1", {1, 1, 2}, {1, 1}},
      {{1, 1, 2}, "y = Softmax x axis=1", {1, 1, 2}, {share, 1 - share}, 11},
      {{2}, "y = LogSoftmax x", {2}, {std::log(share), std::log(1 - share)}},
  });
}

TEST(Operators, Shapes) {
  check({
      {{2, 1, 2}, "y = Reshape x [0,-1]", {2, 2}, {1, 2, 3, 4}},
      {{0, 2}, "y = Reshape x [2,0] allowzero=1", {2, 0}, {}},
      {{2, 1, 2}, "y = Flatten x axis=3", {4, 1}, {1, 2, 3, 4}},
      {{1, 2, 1}, "y = Squeeze x", {2}, {1, 2}},
      {{2}, "u = Unsqueeze x axes=[-1,0]; y = Squeeze u axes=[0]", {2, 1}, {1, 2}, 11},
      {{2, 3}, "y = Transpose x", {3, 2}, {1, 4, 2, 5, 3, 6}},
      {{5}, "a y = Split x num_outputs=2", {2}, {4, 5}},
      {{4}, "y - = Split x", {2}, {1, 2}, 13},
      // This is how PyTorch exports `roll`.
      {{3},
       "n = Size x; e = Reshape n [-1]; a = Slice x [2] e; b = Slice x [0] [2]; y = Concat a b "
       "axis=0",
       {3},
       {3, 1, 2}},
      {{5}, "a b c = Split x [1,0,4]; y = Concat c b a axis=0", {5}, {2, 3, 4, 5, 1}},
      {{5}, "y = Slice x starts=[-3] ends=[99]", {3}, {3, 4, 5}, 9},
      {{5}, "y = Slice x [9223372036854775807] [-9223372036854775808] [0] [-2]", {3}, {5, 3, 1}},
      {{2, 3}, "y = Gather x [-1,0] axis=1", {2, 2}, {3, 1, 6, 4}},
      {{4}, "y = Gather x [1,-1,0,0]", {4}, {2, 4, 1, 1}},
      {{2, 3}, "y = Gather x 1", {3}, {4, 5, 6}},
      {{2, 1}, "y = Expand x [1,1,2]", {1, 2, 2}, {1, 1, 2, 2}},
      {{1, 2}, "y = Tile x [2,2]", {2, 4}, {1, 2, 1, 2, 1, 2, 1, 2}},
      {{2, 3, 4}, "y = Shape x start=-2", {2}, {3, 4}},
      {{3}, "s = Shape x; y = Range s -2 -2", {3}, {3, 1, -1}},
      {{2}, "s = Shape x; y = ConstantOfShape s", {2}, {0, 0}},
      {{2}, "c = Constant value_floats=[1.5,2.5]; i = Identity c; y = Add x i", {2}, {2.5, 4.5}},
      {{4}, "n = ArgMax x; y = Slice x [1] n", {2}, {2, 3}},
  });
}

}  // namespace
}  // namespace convkit::test

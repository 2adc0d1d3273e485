// ONNX's operators where types, rounding or defaults decide the result.
#include <cfloat>
#include <cmath>

#include "support/onnx.h"

namespace convkit::test {
namespace {

using enum DType;
using Integers = std::vector<std::int64_t>;

Tensor run(const Tensor& x, const std::string& nodes, std::int64_t opset = 21,
           DType weights = float32) {
  const std::string signature = std::string("x:") + to_string(x.dtype()) + " -> y";
  return Onnx(signature, nodes, opset, weights).load().run({{"x", x}}).at("y");
}

Tensor line(const Values& elements, DType dtype = float32) {
  return tensor(elements, {std::ssize(elements)}, dtype);
}

TEST(Numbers, IntegersStayExact) {
  const Tensor x = tensor(Integers{(1LL << 53) + 1, 0}, {2});
  const auto result = [&](const char* nodes) { return run(x, nodes).to_vector<std::int64_t>(); };
  EXPECT_EQ(result("y = ReduceSum x"), Integers{(1LL << 53) + 1});
  EXPECT_EQ(result("v = Gather x 0; y = Pad x [0,1] v")[2], (1LL << 53) + 1);
  EXPECT_EQ(result("a = Gather x 0; b = Add a 2; r = Range a b 1; y = Sub r a"), (Integers{0, 1}));
  EXPECT_EQ(values(run(line({-1, 256, 300}, int64), "y = Cast x to=2")), (Values{255, 0, 44}));
}

TEST(Numbers, ProductsOfIntegersStayExact) {
  constexpr std::int64_t kLarge = (1LL << 53) + 1;
  const Tensor x = tensor(Integers{kLarge, 2, -3, 1}, {2, 2});
  const auto result = [&](const std::string& nodes) {
    return run(x, "w = Reshape [3,1,1,0] [2,2];" + nodes).to_vector<std::int64_t>();
  };
  const Integers product = {3 * kLarge + 2, kLarge, -8, -3};
  EXPECT_EQ(result("y = MatMul x w"), product);
  EXPECT_EQ(result("y = Einsum x w equation=ij,jk->ik"), product);
  EXPECT_EQ(result("y = Einsum x equation=ii"), Integers{kLarge + 1});
  EXPECT_EQ(result("y = Gemm x w x alpha=3. beta=-1.")[1], 3 * kLarge - 2);
  EXPECT_EQ(result("b = Reshape x [2,1,2]; y = MatMul b w"), product);
  EXPECT_EQ(result("y = CumSum x 1")[1], kLarge + 2);
  // The products pass 2^53, and their sum fits again.
  const Tensor narrow = line({2147483647, 2147483646}, int32);
  EXPECT_EQ(values(run(narrow, "w = Cast [2147483645,-2147483646] to=6; y = MatMul x w")),
            Values{-1});
}

TEST(Numbers, UnseededRandomOnesDifferFromLoadToLoad) {
  const auto draw = [] { return values(run(zeros({8}), "y = RandomUniformLike x")); };
  EXPECT_NE(draw(), draw());
}

TEST(Numbers, CastLikeRoundsToSixteenBits) {
  for (const char* target : {"t = Identity 1.", "t = Neg 1.", "t = Cast 1 to=10"}) {
    const std::string nodes = std::string(target) + "; h = CastLike x t; y = Cast h to=1";
    EXPECT_EQ(values(run(line({2049, 70000}), nodes, 21, float16)), (Values{2048, HUGE_VAL}));
  }
  EXPECT_EQ(values(run(line({2049}), "h = Cast x to=10; t = Cast h to=1; y = CastLike x t")),
            Values{2049});
}

TEST(Numbers, DefaultsFollowTheSpecification) {
  EXPECT_EQ(values(run(line({HUGE_VAL}), "y = Clip x min=0.", 9)), Values{FLT_MAX});
  EXPECT_EQ(values(run(line({-HUGE_VAL}), "y = Clip x - 0.")), Values{-FLT_MAX});
  EXPECT_EQ(values(run(line({1, 2}), "e = Slice [0] [0] [0]; y = Pad x e - e")), (Values{1, 2}));
  EXPECT_EQ(run(tensor({0.1}, {}), "y = Range x 1.1 0.5").size(), 2);
  EXPECT_EQ(values(run(tensor({1, 2}, {1, 2}), "y = Gemm x x transB=2")), Values{5});
  EXPECT_EQ(values(run(zeros({2, 3}), "y = Size x")), Values{6});
}

TEST(Numbers, BatchNormalizationTakesOneAxisAndOtherTypes) {
  for (const DType dtype : {float32, float64}) {
    const Tensor y =
        run(line({1, 2, 3}, dtype), "y = BatchNormalization x [2.] [1.] [0.] [1.] epsilon=0.");
    EXPECT_EQ(values(y), (Values{3, 5, 7}));
  }
}

TEST(Numbers, ResizePicksThePixelsThatOtherRuntimesDo) {
  const Tensor ten = line({0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  const auto nearest = [&](const std::string& scale) {
    return values(run(ten, "y = Resize x - [" + scale +
                               "] nearest_mode=floor coordinate_transformation_mode=asymmetric"));
  };
  EXPECT_EQ(nearest("0.2"), (Values{0, 5}));
  EXPECT_EQ(nearest("0.33333334"), (Values{0, 3, 6}));
  EXPECT_EQ(nearest("0.8"), (Values{0, 1, 2, 3, 5, 6, 7, 8}));
  EXPECT_EQ(nearest("1.2"), (Values{0, 0, 1, 2, 3, 4, 5, 5, 6, 7, 8, 9}));
  EXPECT_EQ(values(run(ten, "y = Resize x - [1.05] mode=linear")), values(ten));
  EXPECT_EQ(values(run(tensor({0, 1, 2, 3}, {2, 2}), "y = Resize x [2.,0.5]", 10)),
            (Values{0, 0, 2, 2}));
}

TEST(Numbers, ResizeKeepsAFlatImageOfBytesFlat) {
  const Tensor flat = tensor(Values(17 * 19, 200), {1, 1, 17, 19}, uint8);
  EXPECT_EQ(values(run(flat, "y = Resize x - - [1,1,5,7] mode=linear antialias=1")),
            Values(35, 200));
}

TEST(Numbers, AnInfiniteFactorStaysOutOfTheWeights) {
  const Tensor x = tensor({1, -2}, {1, 1, 2});
  for (const char* last : {"y = Div c 0.", "f = Reciprocal [0.]; y = Mul c f"}) {
    const std::string nodes = std::string("w = Reshape [1.] [1,1,1]; c = Conv x w; ") + last;
    EXPECT_EQ(values(run(x, nodes)), (Values{HUGE_VAL, -HUGE_VAL}));
  }
}

TEST(Numbers, ActivationsAndNormsAtTheirEdges) {
  const Tensor x = line({-1, 0, 2});
  EXPECT_TRUE(matches(run(x, "y = Celu x alpha=-1."), Values{1 - std::exp(1), 0, 2}));
  EXPECT_TRUE(matches(run(x, "y = Swish x alpha=0.", 24), Values{-0.5, 0, 1}));
  EXPECT_EQ(values(run(x, "y = ThresholdedRelu x alpha=-1.")), (Values{0, 0, 2}));
  EXPECT_EQ(values(run(tensor({1, 3, 3, 2}, {1, 2, 2}), "y = Hardmax x", 11)),
            (Values{0, 1, 0, 0}));
  EXPECT_EQ(values(run(zeros({2}), "y = LpNormalization x")), (Values{0, 0}));
  EXPECT_EQ(values(run(line({10, 10}, int32), "y = ReduceLogSum x")), Values{2});
}

TEST(Numbers, RandomOnesDifferFromRunToRunUnlessSeeded) {
  const Model model = Onnx("x[4000] -> y z u",
                           "y = RandomNormalLike x mean=3. scale=2.; z = RandomNormal shape=[4000] "
                           "seed=1.; u = RandomUniformLike x low=5. high=6.")
                          .load();
  const NamedTensors first = model.run({{"x", zeros({4000})}});
  const NamedTensors second = model.run({{"x", zeros({4000})}});
  EXPECT_NE(values(first.at("y")), values(second.at("y")));
  EXPECT_EQ(values(first.at("z")), values(second.at("z")));
  const Tensor unit = tensor(Values(4000, 1.0 / 4000), {4000});
  EXPECT_NEAR(dot(first.at("y"), unit), 3, 0.2);
  EXPECT_NEAR(dot(first.at("y"), first.at("y")) / 4000, 13, 1.2);
  EXPECT_TRUE(within(first.at("u"), Values(4000, 5.5), 0.5));
}

TEST(Numbers, RandomOnesDifferBetweenIterations) {
  const Model model =
      Onnx("x[1] -> y", "y = Loop 2 - body={i c -> c r | r = RandomUniformLike x}").load();
  const Values drawn = values(model.run({{"x", zeros({1})}}).at("y"));
  ASSERT_EQ(drawn.size(), 2U);
  EXPECT_NE(drawn[0], drawn[1]);
}

}  // namespace
}  // namespace convkit::test

// Creation, logic, `out` and the other operators that calls.cc cannot cover through a gradient.
#include <cmath>

#include "calls.h"

namespace convkit::test {
namespace {

using enum DType;

TEST(Creation, FillsAndCounts) {
  EXPECT_TRUE(same_bits(ones({2}), tensor({1, 1}, {2})));
  EXPECT_TRUE(same_bits(full({1, 2}, 300, uint8), tensor({255, 255}, {1, 2}, uint8)));
  EXPECT_TRUE(same_bits(arange(3), tensor({0, 1, 2}, {3})));
  EXPECT_TRUE(same_bits(arange(5, 0, -2, int16), tensor({5, 3, 1}, {3}, int16)));
  EXPECT_EQ(values(arange(1, 2, 0.25)), (Values{1, 1.25, 1.5, 1.75}));
  EXPECT_EQ(arange(2, 1).shape(), Shape{0});
  EXPECT_TRUE(fails([] { arange(0, 1, 0); }, {"arange: ", "step"}));
  EXPECT_TRUE(fails([] { arange(0, std::nan("")); }, {"finite"}));
  EXPECT_TRUE(fails([] { arange(0, 1e300); }, {}, ErrorCode::out_of_memory));
}

TEST(Creation, OneHotChecksItsLabels) {
  const Tensor labels = tensor({2, 0}, {2}, uint8);
  EXPECT_TRUE(same_bits(one_hot(labels, 3), tensor({0, 0, 1, 1, 0, 0}, {2, 3})));
  EXPECT_EQ(values(argmax(one_hot(labels, 300, {int64}))), (Values{2, 0}));
  EXPECT_EQ(one_hot(zeros({0}, int32), 3).shape(), (Shape{0, 3}));
  EXPECT_TRUE(fails([&] { one_hot(labels, 2); }, {"oneHot: ", "0 to 1, got 2"}));
  EXPECT_TRUE(fails([] { one_hot(full({}, -1, int8), 2); }, {"got -1"}));
  EXPECT_TRUE(fails([] { one_hot(zeros({1}), 2); }, {"float32"}));
}

TEST(Logic, ComparesAndSelectsInEveryType) {
  for (const DType dtype : {float32, float16, uint8, int16, int64}) {
    const Tensor x = tensor({0, 1, 2}, {3}, dtype);
    EXPECT_TRUE(same_bits(equal(x, 1), tensor({0, 1, 0}, {3}, boolean)));
    EXPECT_EQ(values(not_equal(x, flip(x))), (Values{1, 0, 1}));
    EXPECT_EQ(values(greater(1, x)), (Values{1, 0, 0}));
    EXPECT_EQ(values(greater_equal(x, 0.5)), (Values{0, 1, 1}));
    EXPECT_EQ(values(less(x, 1000)), (Values{1, 1, 1}));
    EXPECT_EQ(values(less_equal(x, 1)), (Values{1, 1, 0}));
    EXPECT_EQ(values(logical_and(x, less(x, 2))), (Values{0, 1, 0}));
    EXPECT_EQ(values(logical_or(x, 0)), (Values{0, 1, 1}));
    EXPECT_EQ(values(logical_xor(x, 7)), values(logical_not(x)));
    EXPECT_TRUE(same_bits(where(equal(x, 1), 9, x), tensor({0, 9, 2}, {3}, dtype)));
    EXPECT_EQ(values(argmin(flip(x))), Values{2});
    EXPECT_EQ(values(cumsum(x)), (Values{0, 1, 3}));
  }
  const Tensor odd = tensor({1, -HUGE_VAL, std::nan("")}, {3});
  EXPECT_EQ(values(is_nan(odd)), (Values{0, 0, 1}));
  EXPECT_TRUE(same_bits(where(is_inf(odd), 1, 2), tensor({2, 1, 2}, {3})));
  EXPECT_TRUE(same_bits(cumsum(ones({2}, boolean)), tensor({1, 2}, {2}, int64)));
  EXPECT_TRUE(fails([&] { where(odd, 1, 2); }, {"where: ", "bool", "float32"}));
  EXPECT_TRUE(fails([&] { less(odd, odd.cast(int32)); }, {"float32", "int32"}));
}

TEST(Logic, WorksOnBits) {
  const Tensor x = tensor({3, 200}, {2}, uint8);
  EXPECT_EQ(values(bitwise_not(x)), (Values{252, 55}));
  EXPECT_EQ(values(bitwise_not(greater(x, 3))), (Values{1, 0}));
  EXPECT_EQ(values(bitwise_and(x, 10)), (Values{2, 8}));
  EXPECT_EQ(values(bitwise_or(1, x)), (Values{3, 201}));
  EXPECT_EQ(values(bitwise_xor(x, x)), (Values{0, 0}));
  EXPECT_EQ(values(bitwise_left_shift(x, 1)), (Values{6, 144}));
  EXPECT_EQ(values(bitwise_right_shift(x, 1)), (Values{1, 100}));
  EXPECT_TRUE(fails([&] { bitwise_and(x, 0.5); }, {"whole", "0.5"}));
  EXPECT_TRUE(fails([] { bitwise_not(zeros({1})); }, {"integers", "float32"}));
}

TEST(Out, MayBeOrOverlapAnInput) {
  const Tensor x = arange(4).reshape({2, 2});
  EXPECT_EQ(sub(10, x, {x}).data<void>(), x.data<void>());
  EXPECT_EQ(values(x), (Values{10, 9, 8, 7}));
  add(x, x.permute({1, 0}), {x});
  EXPECT_EQ(values(x), (Values{20, 17, 17, 14}));
  sub(x, x.slice(0, 0, 1), {x});
  clamp(x, {.min = -1, .out = x});
  EXPECT_EQ(values(x), (Values{0, 0, -1, -1}));
  cast(x.permute({1, 0}), float32, {x});
  const Tensor bytes = zeros({2, 2}, int8);
  cast(x, int8, {bytes});
  EXPECT_EQ(values(bytes), (Values{0, -1, 0, -1}));
  const Tensor line = arange(4).reshape({4, 1});
  resize(line.slice(0, 0, 2), {.size = {4}, .out = line});
  EXPECT_EQ(values(line), (Values{0, 0, 1, 1}));
  EXPECT_TRUE(fails([&] { sin(x, {line}); }, {"sin: out has shape [4, 1]"}));
  EXPECT_TRUE(fails([&] { less(x, 0, {x}); }, {"out is float32", "bool"}));
  EXPECT_TRUE(
      fails([&] { value_and_grad([&] { return sum(relu(x, {x})); }, {{"x", x}}); }, {"out"}));
}

TEST(Detach, GivesAViewThatCountsAsAConstant) {
  const Tensor w = tensor({2, 3}, {2});
  const Tensor earlier = detach(w);
  EXPECT_EQ(earlier.data<void>(), w.data<void>());
  const auto loss = [&] { return sum(mul(mul(w, earlier.slice(0, 1)), flip(detach(w)))); };
  EXPECT_EQ(values(value_and_grad(loss, {{"w", w}}).grads.at("w")), (Values{9, 6}));
}

TEST(ClipGradNorm, ScalesAllByOneFactorWhereTheyAreTooLong) {
  const NamedTensors grads = {
      {"a", tensor({3, 0}, {2})}, {"b", tensor({-4}, {}, float64)}, {"c", zeros({0})}};
  EXPECT_EQ(clip_grad_norm(grads, 6), 5);
  EXPECT_EQ(values(grads.at("a")), (Values{3, 0}));
  EXPECT_EQ(clip_grad_norm(grads, 1), 5);
  EXPECT_TRUE(within(grads.at("a"), {0.6, 0}, 1e-6));
  EXPECT_TRUE(within(grads.at("b"), {-0.8}, 1e-6));
  EXPECT_TRUE(fails([&] { clip_grad_norm(grads, -1); }, {"maxNorm"}));
  EXPECT_TRUE(fails([] { clip_grad_norm({{"n", zeros({1}, int32)}}, 1); }, {"'n'"}));
}

TEST(Axes, SplitFlipAndEinsumAtTheirEdges) {
  const Tensor x = arange(6).reshape({2, 3});
  EXPECT_EQ(split(x, {.size = 2})[1].data<float>(), x.data<float>() + 2);
  EXPECT_EQ(split(zeros({0}), {.size = 2}).size(), 1U);
  EXPECT_EQ(flip(zeros({0, 2})).shape(), (Shape{0, 2}));
  EXPECT_EQ(stack({x, x, x}).shape(), (Shape{3, 2, 3}));
  EXPECT_NE(einsum("ij", {x}).data<void>(), x.data<void>());
  EXPECT_EQ(values(einsum("ij,jk", {zeros({1, 0}), zeros({0, 2})})), (Values{0, 0}));
  EXPECT_EQ(values(logsumexp(tensor({-HUGE_VAL, -HUGE_VAL}, {2}))), Values{-HUGE_VAL});
  EXPECT_TRUE(matches(logsumexp(full({2}, 1000)), Values{1000 + std::log(2)}));
  EXPECT_TRUE(fails([&] { split(x, {}); }, {"size or sizes"}));
  EXPECT_TRUE(fails([&] { split(x, {.sizes = {1, INT64_MAX}}); }, {"add up", "3"}));
  EXPECT_TRUE(fails([&] { einsum("ij,ij", {x}); }, {"2 inputs"}));
  EXPECT_TRUE(fails([&] { einsum("i", {x}); }, {"'i'", "[2, 3]"}));
  EXPECT_TRUE(fails([&] { einsum("ii", {x}); }, {"size 3", "2 before"}));
  EXPECT_TRUE(fails([&] { einsum("ij->k", {x}); }, {"result 'k'"}));
  EXPECT_TRUE(fails([&] { einsum("i.j", {x}); }, {"letters"}));
}

TEST(Resize, TakesBytesInEveryMode) {
  const Tensor x = tensor({0, 255}, {2, 1}, uint8);
  EXPECT_TRUE(same_bits(resize(x, {.size = {4}, .mode = ResizeMode::linear}),
                        tensor({0, 64, 191, 255}, {4, 1}, uint8)));
  EXPECT_TRUE(fails([&] { resize(x, {.size = {1}, .antialias = true}); }, {"antialias"}));
}

}  // namespace
}  // namespace convkit::test

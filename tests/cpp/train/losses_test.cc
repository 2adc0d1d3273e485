// The losses: their values, their gradients and their messages.
#include <cmath>
#include <limits>

#include "convkit/convkit.h"
#include "support/tensors.h"
#include "train/derivatives.h"

namespace convkit::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr DType kDouble = DType::float64;

TEST(CrossEntropy, PicksEachLabelInEitherLayoutAndSkipsIgnoredOnes) {
  Random random(1);
  for (const DType dtype : kFloatTypes) {
    const Tensor logits = random_tensor(random, {2, 3, 5}, dtype, -4, 4);
    const Tensor labels = tensor({4, 0, 255, 2, 2, 1}, {2, 3}, DType::uint8);
    const Values x = values(logits);
    Values each(6);
    double total = 0;
    for (const std::size_t i : {0U, 1U, 3U, 4U, 5U}) {
      double sum = 0;
      for (std::size_t k = 0; k < 5; ++k) sum += std::exp(x[5 * i + k]);
      total += each[i] = std::log(sum) - x[5 * i + labels.data<const std::uint8_t>()[i]];
    }
    for (const Layout layout : {Layout::channels_last, Layout::channels_first}) {
      const Tensor given = layout == Layout::channels_last ? logits : logits.permute({0, 2, 1});
      const Tensor loss = cross_entropy(given, labels, {layout, 255});
      EXPECT_EQ(loss.shape(), Shape{});
      EXPECT_EQ(loss.dtype(), dtype);
      EXPECT_TRUE(matches(loss, Values{total / 5}));
      EXPECT_TRUE(
          matches(cross_entropy(given, labels, {layout, 255, LossReduction::sum}), Values{total}));
      EXPECT_TRUE(matches(cross_entropy(given, labels, {layout, 255, LossReduction::none}), each));
    }
  }
}

TEST(Losses, HoldAtExtremeLogits) {
  const Tensor masked = tensor({1000, -kInfinity, 1000}, {3});
  const auto [loss, grads] = value_and_grad(
      [&] { return cross_entropy(masked, tensor({2}, {}, DType::int32)); }, {{"x", masked}});
  EXPECT_TRUE(matches(loss, Values{std::log(2.0)}));
  EXPECT_TRUE(matches(grads.at("x"), Values{0.5, 0, -0.5}));

  const Tensor logits = tensor({1000, -1000, 0, 20, -20}, {5});
  const Tensor targets = tensor({0, 0, 1, 1, 0}, {5}, DType::boolean);
  const Values each = values(binary_cross_entropy(logits, targets, {LossReduction::none}));
  const Values exact = {1000, 0, std::log(2.0), std::exp(-20.0), std::exp(-20.0)};
  for (std::size_t i = 0; i < exact.size(); ++i) EXPECT_NEAR(each[i], exact[i], 1e-5 * exact[i]);
  // In float16 the squares alone would overflow.
  const Tensor apart = tensor({300, 0, 0, 0}, {4}, DType::float16);
  EXPECT_TRUE(matches(mean_squared_error(apart, zeros({4}, DType::float16)), Values{22500}));
}

TEST(Losses, GradientsMatchFiniteDifferences) {
  Random random(2);
  const NamedTensors p = {{"x", random_tensor(random, {3, 4, 2}, kDouble, -3, 3)},
                          {"t", random_tensor(random, {3, 4, 2}, kDouble, 0, 1)}};
  const Tensor& x = p.at("x");
  const Tensor& t = p.at("t");
  const Tensor labels = tensor({3, -100, 0, 1, 1, 2}, {3, 2}, DType::int64);
  for (const auto reduction : {LossReduction::mean, LossReduction::sum, LossReduction::none}) {
    const CrossEntropyOptions options = {.layout = Layout::channels_first, .reduction = reduction};
    expect_derivatives([&] { return cross_entropy(x, labels, options); }, {{"x", x}});
    expect_derivatives([&] { return cross_entropy(x, t, options); }, p);
    expect_derivatives([&] { return binary_cross_entropy(x, t, {reduction}); }, p);
    expect_derivatives([&] { return mean_squared_error(x, t, {reduction}); }, p);
  }
  const Tensor one_hot = tensor({0, 1, 0, 0}, {4}, kDouble);
  const Tensor row = random_tensor(random, {4}, kDouble);
  EXPECT_TRUE(
      matches(cross_entropy(row, one_hot), cross_entropy(row, tensor({1}, {}, DType::int32))));
}

TEST(Losses, NameTheMistake) {
  const Tensor x = zeros({2, 3});
  const auto labels = [](double second) { return tensor({0, second}, {2}, DType::int32); };
  EXPECT_TRUE(fails([&] { cross_entropy(x, labels(3)); }, {"crossEntropy:", "0 to 2", "1 is 3"}));
  EXPECT_TRUE(fails([&] { cross_entropy(x, labels(-1)); }, {"is -1"}));
  EXPECT_TRUE(fails([&] { cross_entropy(x, zeros({2})); }, {"float32 [2]", "'int32'"}));
  EXPECT_TRUE(fails([&] { cross_entropy(zeros({2, 3, 4}), zeros({2, 4}, DType::int32)); },
                    {"channelsFirst"}));
  EXPECT_TRUE(fails([&] { cross_entropy(zeros({2, 0}), labels(0)); }, {"classes"}));
  EXPECT_TRUE(fails([&] { cross_entropy(x, {}); }, {"labels"}));
  EXPECT_TRUE(fails([&] { mean_squared_error(zeros({2, 1}), zeros({2})); }, {"[2, 1]", "[2]"}));
  EXPECT_TRUE(fails([&] { binary_cross_entropy(x, zeros({2, 3}, kDouble)); }, {"float64"}));
}

}  // namespace
}  // namespace convkit::test

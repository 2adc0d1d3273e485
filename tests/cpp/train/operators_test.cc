// The losses, the random tensors and dropout.
#include <algorithm>
#include <cmath>
#include <limits>

#include "convkit/convkit.h"
#include "support/tensors.h"
#include "train/slopes.h"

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
    expect_slopes([&] { return cross_entropy(x, labels, options); }, {{"x", x}});
    expect_slopes([&] { return cross_entropy(x, t, options); }, p);
    expect_slopes([&] { return binary_cross_entropy(x, t, {reduction}); }, p);
    expect_slopes([&] { return mean_squared_error(x, t, {reduction}); }, p);
  }
  expect_slopes([&] { return dropout(x.permute({2, 0, 1}), {.seed = 1, .p = 0.3}); }, {{"x", x}});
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

TEST(Random, IsThreefryAndGivesTheSameBitsEverywhere) {
  // Random123's known answer for a key and a counter of 0.
  const double first = values(random_uniform({1}, {.seed = 0, .dtype = kDouble}))[0];
  EXPECT_NEAR(first, 0x6b200159 * 0x1p-32 + 0x99ba4efe * 0x1p-64, 0x1p-52);
  // tests/js/training.test.js expects the same number.
  EXPECT_EQ(values(random_normal({1000}, {.seed = 7, .dtype = kDouble})).back(), -0.72432177999702);

  const auto draw = [](Context& context) {
    const Tensor x = random_normal({40001}, {.seed = 5, .dtype = kDouble}, context);
    const Tensor y = random_uniform({40001}, {5, -2, 7, kDouble}, context);
    return concat({x, y, dropout(x, {.seed = 5}, context)});
  };
  const Tensor expected = draw(contexts().front());
  for (Context& context : contexts()) {
    EXPECT_TRUE(same_bits(draw(context), expected)) << describe(context);
  }
  EXPECT_TRUE(same_bits(random_normal({3, 5}, {.seed = 5}).reshape({15}),
                        expected.slice(0, 0, 15).cast(DType::float32)));
}

/// Kolmogorov and Smirnov's statistic, which 1 sample in 1,000 from `cdf` takes above 1.95.
double distance(const Tensor& sample, double (*cdf)(double)) {
  Values sorted = values(sample);
  std::ranges::sort(sorted);
  const auto count = static_cast<double>(sorted.size());
  double largest = 0;
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    largest = std::max(largest, std::abs(cdf(sorted[i]) - (static_cast<double>(i) + 0.5) / count));
  }
  return largest * std::sqrt(count);
}

TEST(Random, FollowsItsDistributions) {
  const auto normal = [](double x) { return std::erfc(-x / std::sqrt(2.0)) / 2; };
  const Tensor a = random_normal({20000}, {.seed = 1, .mean = 3, .std = 2});
  EXPECT_LT(distance(div(sub(a, 3.0), 2.0), normal), 1.95);
  EXPECT_LT(distance(random_uniform({20000}, {1, -1, 3}), [](double x) { return (x + 1) / 4; }),
            1.95);
  EXPECT_LT(distance(mul(he_normal({5, 5, 8, 100}, {.seed = 2}), 10.0), normal), 1.95);
  EXPECT_LT(distance(mul(he_normal({400, 2, 5, 5}, {Layout::channels_first, 3}), 5.0), normal),
            1.95);
  EXPECT_LT(distance(mul(he_normal({20000}, {.seed = 4, .fan_in = 8}), 2.0), normal), 1.95);

  // Neither neighbouring seeds nor neighbouring elements go together.
  const Tensor x = random_normal({20001}, {.seed = 1});
  EXPECT_LT(std::abs(dot(x, random_normal({20001}, {.seed = 2}))), 4 * std::sqrt(20001.0));
  EXPECT_LT(std::abs(dot(x.slice(0, 1, 20001), x.slice(0, 0, 20000))), 4 * std::sqrt(20000.0));
}

TEST(Random, UniformStaysWithinItsEndsAfterRounding) {
  for (const DType dtype : kFloatTypes) {
    for (const auto& [low, high] :
         {std::pair(0.0, 1.0), {-1.0, 0.0}, {-7.3, -7.1}, {1e5 / 3, 4e4}}) {
      const auto [least, most] =
          std::ranges::minmax(values(random_uniform({5000}, {1, low, high, dtype})));
      EXPECT_TRUE(least >= low && least < most && most < high) << to_string(dtype) << low;
    }
  }
}

TEST(Dropout, DropsItsShareAndScalesTheRest) {
  const Tensor x = add(zeros({100, 200}), 3.0);
  const Values y = values(dropout(x, {.seed = 1, .p = 0.25}));
  const auto dropped = std::ranges::count(y, 0.0);
  EXPECT_NEAR(static_cast<double>(dropped), 5000, 4 * std::sqrt(20000 * 0.25 * 0.75));
  EXPECT_EQ(dropped + std::ranges::count(y, 4.0), 20000);
  EXPECT_NE(values(dropout(x, {.seed = 2, .p = 0.25})), y);
  EXPECT_TRUE(same_bits(dropout(x, {.seed = 1, .training = false}), x));
  EXPECT_TRUE(same_bits(dropout(x, {.seed = 1, .p = 0}), x));
  EXPECT_TRUE(same_bits(dropout(x, {.seed = 1, .p = 1}), zeros({100, 200})));
}

TEST(Random, NamesTheMistake) {
  EXPECT_TRUE(fails([] { random_normal({2}, {}); }, {"randomNormal: seed is required"}));
  EXPECT_TRUE(fails([] { he_normal({2, 2}, {}); }, {"heNormal: seed is required"}));
  EXPECT_TRUE(fails([] { dropout(zeros({2}), {}); }, {"dropout: seed is required"}));
  EXPECT_TRUE(fails([] { dropout(zeros({2}), {.seed = 1, .p = 1.5}); }, {"p must", "1.5"}));
  EXPECT_TRUE(fails([] { random_normal({2}, {.seed = 1, .std = -1}); }, {"std"}));
  EXPECT_TRUE(fails([] { random_normal({2}, {.seed = 1, .dtype = DType::int32}); }, {"int32"}));
  EXPECT_TRUE(fails([] { random_uniform({2}, {1, 2, 2}); }, {"low must be below high"}));
  EXPECT_TRUE(fails([] { random_uniform({2}, {1, 0, kInfinity}); }, {"finite"}));
  EXPECT_TRUE(fails([] { he_normal({2}, {.seed = 1}); }, {"fanIn"}));
  EXPECT_EQ(he_normal({0, 0}, {.seed = 1}).size(), 0);
}

}  // namespace
}  // namespace convkit::test

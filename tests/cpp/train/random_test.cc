// The random tensors, and dropout.
#include <algorithm>
#include <cmath>
#include <limits>

#include "convkit/convkit.h"
#include "support/tensors.h"
#include "train/derivatives.h"

namespace convkit::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr DType kDouble = DType::float64;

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

TEST(Random, UniformReachesUpToZero) {
  for (const auto& [dtype, low] :
       {std::pair(DType::float16, -1e-4), {DType::float16, -5e-5}, {DType::float64, -1e-40}}) {
    const auto drawn = values(random_uniform({5000}, {1, low, 0, dtype}));
    const auto near_zero =
        std::ranges::count_if(drawn, [half = low / 2](double x) { return x > half; });
    EXPECT_NEAR(near_zero, 2500, 200) << to_string(dtype) << low;
    EXPECT_LT(std::ranges::max(drawn), 0);
  }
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

TEST(Dropout, GradientMatchesFiniteDifferences) {
  Random random(2);
  const Tensor x = random_tensor(random, {3, 4, 2}, kDouble, -3, 3);
  expect_derivatives([&] { return dropout(x.permute({2, 0, 1}), {.seed = 1, .p = 0.3}); },
                     {{"x", x}});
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

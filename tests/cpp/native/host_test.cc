// What the library leaves to its host: the floating-point state and the terminal.
#include <cfenv>
#include <chrono>
#include <thread>

#include "convkit/convkit.h"
#include "support/tensors.h"

namespace convkit::test {
namespace {

std::vector<Algorithm> algorithms() {
  std::vector<Algorithm> all = {Algorithm::direct, Algorithm::winograd};
  if (CONVKIT_HAS_XNNPACK) all.push_back(Algorithm::xnnpack);
  return all;
}

/// Large enough for threads.
struct Layer {
  Random random{1};
  Tensor x = random_tensor(random, {1, 40, 40, 32});
  Tensor weight = random_tensor(random, {3, 3, 32, 32});

  Tensor run(Algorithm algorithm, Context& context) const {
    return conv(x, weight, {.algorithm = algorithm}, context);
  }
};

bool keeps_denormals() {
  const volatile float tiny = 1e-40F;
  return tiny * 2 != 0;
}

TEST(Host, KeepsItsRoundingAndFlagsWhichChangeNoResult) {
  const Layer layer;
  for (const Algorithm algorithm : algorithms()) {
    const Tensor usual = layer.run(algorithm, default_context());
    std::fesetround(FE_UPWARD);
    std::feclearexcept(FE_ALL_EXCEPT);
    std::feraiseexcept(FE_DIVBYZERO);
    Context context({.threads = 3});
    const Tensor result = layer.run(algorithm, context);
    const bool threw = error_of([&] { conv(layer.weight, layer.x, {}, context); }).has_value();
    const int flags = std::fetestexcept(FE_ALL_EXCEPT);
    const volatile float one = 1;
    const volatile float rounded = one + 1e-10F;
    std::fesetround(FE_TONEAREST);
    EXPECT_TRUE(threw);
    EXPECT_EQ(flags, FE_DIVBYZERO);
    EXPECT_GT(rounded, 1.0F);
    EXPECT_TRUE(keeps_denormals());
    EXPECT_TRUE(same_bits(result, usual));
  }
}

#if defined(__GLIBC__) && defined(__x86_64__)
TEST(Host, IsNotTrappedByAnOverflowInACall) {
  Layer layer;
  layer.x.add_scaled(layer.x, 1e38);
  constexpr int kTraps = FE_OVERFLOW | FE_INVALID | FE_DIVBYZERO;
  std::feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(kTraps);
  Context context({.threads = 3});
  for (const Algorithm algorithm : algorithms()) layer.run(algorithm, context);
  EXPECT_EQ(fedisableexcept(kTraps), kTraps);
}
#endif

TEST(Host, SeesNothingPrinted) {
  const Layer layer;
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  Context context({.threads = 2});
  for (const Algorithm algorithm : algorithms()) {
    layer.run(algorithm, context);
    error_of([&] { max_pool(layer.x, {.window = {1, 1}, .algorithm = algorithm}, context); });
  }
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
}

TEST(Host, MayAlternateAlgorithmsOnOnePool) {
  const Layer layer;
  Context context({.threads = 2});
  const std::vector<Algorithm> all = algorithms();
  std::vector<Tensor> expected(all.size());
  for (std::size_t i = 0; i < all.size(); ++i)
    expected[i] = layer.run(all[i], contexts().end()[-3]);
  Random random(2);
  for (int round = 0; round < 60; ++round) {
    const std::int64_t i = random.between(0, std::ssize(all) - 1);
    std::this_thread::sleep_for(std::chrono::microseconds(random.pick({0, 0, 1'000, 4'000})));
    ASSERT_TRUE(same_bits(layer.run(all[i], context), expected[i]));
  }
}

}  // namespace
}  // namespace convkit::test

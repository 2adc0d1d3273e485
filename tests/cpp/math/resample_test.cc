// Resizing and padding at their edges. The expected values are PyTorch's and ONNX Runtime's.
#include "math/resample.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "math/engines.h"
#include "math/pad.h"

namespace convkit::test {
namespace {

using detail::Resampling;
using Filter = Resampling::Filter;

Tensor counting(const Shape& shape) {
  Tensor made = zeros(shape);
  std::iota(made.data<float>(), made.data<float>() + made.size(), 0.0F);
  return made;
}

Tensor resized(const Tensor& x, const Shape& shape, const Resampling& how) {
  Tensor y = zeros(shape, x.dtype());
  detail::entry("test", contexts().back(),
                [&](Engine& engine) { resample(engine, how, view_of(y), view_of(x)); });
  return y;
}

TEST(Resample, FindsNearestPixelsInFloat32) {
  Resampling how = {.transform = Resampling::Transform::asymmetric,
                    .rounding = Resampling::Rounding::floor};
  const auto picked = [&](std::int64_t inputs, float scale, std::int64_t outputs) {
    how.axes[0].scale = scale;
    return values(resized(counting({inputs}), {outputs}, how));
  };
  EXPECT_EQ(picked(10, 0.2F, 2), (Values{0, 5}));
  EXPECT_EQ(picked(9, 1 / 3.0F, 3), (Values{0, 3, 6}));
  EXPECT_EQ(picked(10, 0.8F, 8), (Values{0, 1, 2, 3, 5, 6, 7, 8}));
  EXPECT_EQ(picked(10, 1.2F, 12), (Values{0, 0, 1, 2, 3, 4, 5, 5, 6, 7, 8, 9}));
  how = {.rounding = Resampling::Rounding::round_prefer_ceil};
  EXPECT_EQ(picked(10, 0.1F, 1), Values{5});
}

TEST(Resample, RoundsEachAxisOfOpset10ByItsOwnScale) {
  const Resampling how = {.transform = Resampling::Transform::asymmetric,
                          .rounding = Resampling::Rounding::ceil_if_shrinking,
                          .axes = {{{2}, {0.6F}}}};
  EXPECT_EQ(values(resized(counting({2, 4}), {4, 2}, how)), (Values{0, 2, 0, 2, 4, 6, 4, 6}));
}

TEST(Resample, CopiesWhereTheShapeStays) {
  for (const Filter filter : {Filter::nearest, Filter::linear, Filter::cubic}) {
    EXPECT_EQ(values(resized(counting({4}), {4}, {.filter = filter, .axes = {{{1.2}}}})),
              (Values{0, 1, 2, 3}));
  }
}

TEST(Resample, AntialiasesAsPyTorchDoes) {
  const Tensor x = tensor({3, 1, 4, 1, 5, 9, 2, 6, 5, 3}, {10});
  Resampling how = {
      .filter = Filter::linear, .cubic_a = -0.5, .exclude_outside = true, .antialias = true};
  EXPECT_TRUE(within(resized(x, {3}, how), {2.40678, 4.863636, 4.559322}, 2e-6));
  how.filter = Filter::cubic;
  EXPECT_TRUE(within(resized(x, {3}, how), {2.284558, 4.932191, 4.554332}, 2e-6));
  EXPECT_TRUE(within(resized(x, {13}, how),
                     {3.097734, 1.460976, 2.226986, 3.694896, 0.995192, 3.737682, 7.6875, 7.614816,
                      1.961823, 5.380121, 5.75165, 4.254209, 2.902266},
                     2e-6));
}

TEST(Resample, RoundsIntegersToNearestAndSaturates) {
  Random random(1);
  for (int round = 0; round < 40; ++round) {
    const DType dtype = random.pick({DType::uint8, DType::int8, DType::uint16, DType::int32});
    const auto lowest = static_cast<double>(detail::integer_range(dtype).lowest);
    const auto highest = static_cast<double>(detail::integer_range(dtype).highest);
    const Resampling how = {.filter = random.pick({Filter::linear, Filter::cubic}),
                            .antialias = random.one_in(2)};
    const Tensor x =
        random_tensor(random, {17, 19, 3}, DType::float64, lowest, highest).cast(dtype);
    const Shape shape = {random.between(1, 30), random.between(1, 30), 3};
    Values exact = values(resized(x.cast(DType::float64), shape, how));
    for (double& value : exact) value = std::clamp(value, lowest, highest);
    EXPECT_TRUE(within(resized(x, shape, how), exact, dtype == DType::uint16 ? 0.53 : 0.5001))
        << round;
    x.write(Values(17 * 19 * 3, 100));
    EXPECT_EQ(values(resized(x, shape, how)), Values(exact.size(), 100));
  }
}

TEST(Pad, KeepsEveryDigitOfAnInt64) {
  constexpr std::int64_t kOdd = (1LL << 53) + 1;
  const Tensor y = zeros({4}, DType::int64);
  on_each_engine([&](Engine& engine) {
    pad_into(engine, view_of(y), view_of(tensor(Integers{7}, {1})), {1}, PadMode::constant,
             view_of(tensor(Integers{kOdd}, {1})));
    EXPECT_EQ(y.to_vector<std::int64_t>(), (Integers{kOdd, 7, kOdd, kOdd}));
  });
}

}  // namespace
}  // namespace convkit::test

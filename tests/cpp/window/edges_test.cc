// Messages, and the rules at the edges on shapes that are large enough for every fast path.
#include <cmath>
#include <limits>

#include "convkit/convkit.h"
#include "support/allocations.h"
#include "window/families.h"
#include "window/scene.h"

namespace convkit::test {
namespace {

TEST(Messages, NameTheOperatorTheValuesAndTheMend) {
  const std::optional<Error> error =
      error_of([] { conv(zeros({1, 3, 8, 8}), zeros({4, 3, 3, 3})); });
  EXPECT_STREQ(error ? error->what() : "",
               "conv: input [1, 3, 8, 8] has 8 channels but weight [4, 3, 3, 3] expects 3; for "
               "PyTorch tensors pass layout: 'channelsFirst'");

  const Tensor x = zeros({1, 5, 5, 4});
  const Tensor w = zeros({3, 3, 4, 4});
  EXPECT_TRUE(fails([&] { conv_transpose(x, zeros({3, 3, 4, 7})); }, {"weightLayout"}));
  EXPECT_TRUE(fails(
      [&] { depthwise_conv(zeros({1, 3, 8, 8}), zeros({3, 1, 3, 3}), {Layout::channels_first}); },
      {"to conv, with groups"}));
  EXPECT_TRUE(fails([] { zeros({std::int64_t{1} << 40}); }, {"limit"}, ErrorCode::out_of_memory));
  EXPECT_TRUE(fails([&] { conv({}, w); }, {"conv: ", "input"}));
  EXPECT_TRUE(fails([&] { conv(x, {}); }, {"conv: ", "weight"}));
  EXPECT_TRUE(fails([&] { conv(x.cast(DType::float64), w); }, {"float64", "float32"}));
  EXPECT_TRUE(
      fails([&] { conv(x, w, {.bias = zeros({4}, DType::float16)}); }, {"bias", "float16"}));
  EXPECT_TRUE(fails([&] { conv(x, w, {.bias = zeros({2, 2})}); }, {"bias", "[2, 2]"}));
  EXPECT_TRUE(fails([&] { conv(x, w, {.stride = {1, -2}}); }, {"stride", "-2"}));
  EXPECT_TRUE(fails([&] { conv(x, w, {.dilation = std::numeric_limits<std::int64_t>::max()}); },
                    {"dilation"}));
  EXPECT_TRUE(fails([&] { conv(x, w, {.groups = 3}); }, {"groups (3)"}));
  EXPECT_TRUE(fails([&] { conv_transpose(x, w, {.padding = Padding::causal}); },
                    {"convTranspose: ", "[[0, k - stride]]"}));
  EXPECT_TRUE(
      fails([&] { conv_backward(x, x, w); }, {"convBackward: ", "gradOutput", "[1, 3, 3, 4]"}));
  EXPECT_TRUE(fails([&] { max_pool(x.cast(DType::uint8), {.window = {2, 2}}); },
                    {"maxPool: ", "uint8", "cast"}));
  EXPECT_TRUE(
      fails([&] { lp_pool(x, {.window = {2, 2}, .p = std::nan("")}); }, {"lpPool: ", "p "}));
  EXPECT_TRUE(fails([&] { prepare_conv(w, {.stride = 0}); }, {"prepareConv: ", "stride"}));
  EXPECT_TRUE(fails([&] { prepare_conv(w).run(zeros({1, 5, 5, 3})); }, {"3 channels"}));
  EXPECT_TRUE(fails([&] { Operator().run(x); }, {"empty"}));
  EXPECT_TRUE(fails(
      [&] { conv(zeros({2, 2, 2, 1}), zeros({2, 2, 2, 1, 1}), {.algorithm = Algorithm::xnnpack}); },
      {"xnnpack"}, ErrorCode::unsupported));
}

TEST(Messages, LeakNothing) {
  const Tensor x = zeros({1, 3, 8, 8});
  const Tensor w = zeros({4, 3, 3, 3});
  const std::int64_t live = allocations().live;
  int errors = 0;
  for (int i = 0; i < 100'000; ++i) errors += error_of([&] { conv(x, w); }) ? 1 : 0;
  EXPECT_EQ(errors, 100'000);
  EXPECT_EQ(allocations().live, live);
}

TEST(Out, MayLieBesideAnInputButNotOnIt) {
  const Tensor both = tensor({1, 2, 0, 0, 3, 4, 0, 0}, {2, 4});
  const Tensor swap = tensor({0, 1, 1, 0}, {1, 2, 2});
  const Tensor x = both.slice(1, 0, 2);
  conv(x, swap, {.out = both.slice(1, 2, 4)});
  EXPECT_EQ(values(both), (Values{1, 2, 2, 1, 3, 4, 4, 3}));

  const std::array<float, 4> fixed = {};
  std::array<float, 2> row = {};
  EXPECT_TRUE(fails([&] { conv(x, swap, {.out = both.slice(1, 1, 3)}); }, {"out", "overlap"}));
  EXPECT_TRUE(fails([&] { conv(x, swap, {.out = swap.reshape({2, 2})}); }, {"out", "overlap"}));
  EXPECT_TRUE(
      fails([&] { conv(x, swap, {.out = Tensor::wrap(fixed.data(), {2, 2})}); }, {"read-only"}));
  EXPECT_TRUE(fails([&] { conv(x, swap, {.out = Tensor::wrap(row.data(), {2, 2}, {0, 1})}); },
                    {"overlap"}));
  EXPECT_TRUE(
      fails([&] { conv(x, swap, {.out = zeros({2, 2}, DType::float64)}); }, {"out", "float64"}));
  EXPECT_EQ(values(both), (Values{1, 2, 2, 1, 3, 4, 4, 3}));
}

TEST(Padding, BracesMeanWhatTheySay) {
  const Tensor line = tensor({5}, {1, 1});
  const Tensor one = tensor({1}, {1, 1, 1});
  EXPECT_EQ(values(conv(line, one, {.padding = {{1, 2}}})), (Values{0, 5, 0, 0}));
  EXPECT_EQ(values(conv(line, one, {.padding = {1}})), (Values{0, 5, 0}));
  const Tensor dot = zeros({1, 1, 1});
  const Tensor weight = zeros({1, 1, 1, 1});
  EXPECT_EQ(conv(dot, weight, {.padding = {1, 2}}).shape(), (Shape{3, 5, 1}));
  EXPECT_EQ(conv(dot, weight, {.padding = {{1, 2}, {0, 1}}}).shape(), (Shape{4, 2, 1}));
}

/// Plants one NaN in the input. The windows that hold it are those that a huge value there moves.
void expect_nan_under_its_taps(Random& random, Call call, Context& context) {
  const Tensor x = call.tensors[kInput] = call.tensors[kInput].clone();
  float& element = x.data<float>()[random.between(0, x.size() - 1)];
  Call direct = call;
  direct.algorithm = Algorithm::direct;
  const Tensor clean = direct.forward(context);
  const Values before = values(clean);
  element = 1e12F;
  const Values moved = values(direct.forward(context));
  element = std::numeric_limits<float>::quiet_NaN();
  const std::optional<Tensor> result = try_forward(call, context);
  if (!result) return;
  const Values got = values(*result);
  const bool may_spread =
      call.algorithm == Algorithm::fft ||
      (is_conv(call.op) && call.prepare(context).algorithm_for(x.shape()) == Algorithm::winograd);
  Values expected = before;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (moved[i] != before[i] || (may_spread && !std::isfinite(got[i]))) expected[i] = std::nan("");
    ASSERT_TRUE(call.op != Op::max_pool || std::isnan(got[i]) == std::isnan(expected[i]));
  }
  EXPECT_TRUE(within(*result, expected, 1e-4 * (1 + largest_finite(before))));
}

TEST(NotANumber, ReachesTheWindowsThatHoldItAndNoOthers) {
  Random random(1);
  for (const Family& family : plain_families({1'000, 300'000})) {
    for (int round = 0; family.op <= Op::lp_pool && round < 30 && !HasFailure(); ++round) {
      Problem problem = draw_problem(random, family);
      problem.activation = Activation::none;
      const Scene scene(random, problem, {});
      Call call = scene.call();
      for (const Algorithm algorithm : algorithms_of(call.op)) {
        Context& context = contexts()[random.between(0, std::ssize(contexts()) - 1)];
        SCOPED_TRACE(scene.description() + ", " + describe(context) + ", " +
                     kAlgorithmNames[static_cast<std::size_t>(algorithm)]);
        call.algorithm = algorithm;
        expect_nan_under_its_taps(random, call, context);
      }
    }
  }
}

TEST(NotANumber, KeepsAutoFromTheFourierTransform) {
  const Tensor x = ones({1, 20'000, 1});
  const Tensor weight = ones({2'000, 1, 1});
  ASSERT_EQ(prepare_conv(weight).algorithm_for(x.shape()), Algorithm::fft);
  EXPECT_TRUE(matches(conv(x, weight), Values(18'001, 2'000)));
  x.data<float>()[0] = std::numeric_limits<float>::quiet_NaN();
  const Tensor y = conv(x, weight);
  EXPECT_TRUE(std::isnan(values(y)[0]));
  EXPECT_TRUE(matches(y.slice(1, 8, 18'001), Values(17'993, 2'000)));
}

TEST(InfiniteWeight, IsNotMultipliedByThePadding) {
  const Tensor weight = ones({15, 15, 1, 1});
  weight.data<float>()[0] = std::numeric_limits<float>::infinity();
  const Values y = values(conv(ones({40, 40, 1}), weight, {.padding = Padding::same}));
  EXPECT_EQ(y[0], 64);
  EXPECT_TRUE(std::isinf(y.back()));
}

// A float32 running sum stops growing at 2^24 times its terms, and loses digits long before.
TEST(LongSums, KeepTheirAccuracy) {
  constexpr std::int64_t kLength = 2'000'000;
  const double tenth = 0.1F;
  const Tensor x = tensor(std::vector<float>(kLength, 0.1F), {1, kLength, 1});
  const Tensor one = tensor({1}, {1, 1, 1});
  EXPECT_TRUE(matches(avg_pool(x, {.window = {kLength}}), Values{tenth}));
  EXPECT_TRUE(matches(lp_pool(x, {.window = {kLength}}), Values{tenth * std::sqrt(kLength)}));
  const ConvGradients gradients = conv_backward(x, x, one, {.bias = zeros({1})});
  EXPECT_TRUE(matches(gradients.weight, Values{tenth * tenth * kLength}));
  EXPECT_TRUE(matches(gradients.bias, Values{tenth * kLength}));
}

}  // namespace
}  // namespace convkit::test

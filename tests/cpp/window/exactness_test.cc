// What a direct sum gets right, the automatic choice gets right too: masks and counts are exact,
// and a NaN or an outlier stays in its own windows.
#include <algorithm>
#include <cmath>
#include <limits>

#include "convkit/convkit.h"
#include "stream/pieces.h"
#include "support/allocations.h"
#include "support/onnx.h"

namespace convkit::test {
namespace {

using Index = std::int64_t;
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

Tensor filled(const Shape& shape, double value) { return add(zeros(shape), value); }

Tensor changed(const Tensor& x, const std::function<double(std::size_t, double)>& change) {
  Values all = values(x);
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = change(i, all[i]);
  return tensor(all, x.shape(), x.dtype());
}

Tensor sparse_mask(Random& random, const Shape& shape, Index one_in) {
  return changed(zeros(shape), [&](std::size_t, double) { return random.one_in(one_in) ? 1 : 0; });
}

/// Holds each element against its own `scale`, the size of the terms that it sums. Where that is 0
/// the element must be exact. NaNs and infinities must be the very same.
testing::AssertionResult is_local(const Tensor& actual, const Tensor& expected,
                                  const Tensor& scale) {
  const Values a = values(actual);
  const Values e = values(expected);
  const Values s = values(scale);
  for (std::size_t i = 0; i < e.size(); ++i) {
    const bool is_same = a[i] == e[i] || (std::isnan(a[i]) && std::isnan(e[i]));
    if (is_same || (std::isfinite(e[i]) && std::abs(a[i] - e[i]) <= 2e-4 * s[i])) continue;
    return testing::AssertionFailure() << "element " << i << " is " << a[i] << ", not " << e[i];
  }
  return testing::AssertionSuccess();
}

/// A layer for which the automatic choice is a transform.
struct Layer {
  const char* name;
  Shape input;
  Shape weight;
  ConvOptions options = {};
  bool is_transposed = false;

  [[nodiscard]] Operator prepare(const Tensor& w, Algorithm algorithm, Context& context) const {
    ConvOptions own = options;
    own.algorithm = algorithm;
    if (!is_transposed) return prepare_conv(w, own, context);
    return prepare_conv_transpose(
        w, {.stride = own.stride, .padding = own.padding, .algorithm = algorithm}, context);
  }
  [[nodiscard]] Tensor direct(const Tensor& x, const Tensor& w) const {
    return prepare(w, Algorithm::direct, default_context()).run(x);
  }
};

std::vector<Layer> layers() {
  constexpr Padding kSame = Padding::same;
  constexpr Layout kFirst = Layout::channels_first;
  return {
      {"3x3", {2, 23, 26, 32}, {3, 3, 32, 32}, {.padding = kSame}},
      {"channels first", {1, 32, 24, 24}, {32, 32, 3, 3}, {.layout = kFirst, .padding = 2}},
      {"dilated", {1, 30, 40, 32}, {3, 3, 32, 32}, {.padding = kSame, .dilation = 3}},
      {"strided", {1, 41, 48, 24}, {6, 6, 24, 32}, {.stride = 2, .padding = 2}},
      {"grouped", {1, 24, 24, 64}, {3, 3, 32, 64}, {.padding = kSame, .groups = 2}},
      {"transposed", {1, 24, 24, 48}, {4, 4, 32, 48}, {.stride = 2, .padding = 1}, true},
      {"causal", {1, 500, 48}, {5, 48, 48}, {.padding = Padding::causal, .dilation = 4}},
      {"volume", {1, 12, 12, 12, 16}, {3, 3, 3, 16, 16}, {.padding = kSame}},
      {"planes",
       {1, 5, 10, 12, 40},
       {5, 5, 3, 3, 3},
       {.layout = kFirst, .padding = 2, .dilation = 2}},
      {"large", {1, 150, 140, 1}, {41, 41, 1, 1}, {.padding = kSame}},
      {"long", {1, 12000, 2}, {1025, 2, 2}, {.padding = Padding::causal}},
  };
}

/// Holds the automatic choice against the direct sum on every instruction set, and expects equal
/// bits at each thread count. Returns whether any took a transform.
bool expect_local(const Layer& layer, const Tensor& x, const Tensor& w) {
  const Tensor expected = layer.direct(x, w);
  const Tensor scale = layer.direct(abs(x), abs(w));
  bool is_transformed = false;
  Tensor first;
  for (Context& context : contexts()) {
    const Operator op = layer.prepare(w, Algorithm::automatic, context);
    const Algorithm used = op.algorithm_for(x.shape());
    is_transformed = is_transformed || used == Algorithm::winograd || used == Algorithm::fft;
    const Tensor y = op.run(x);
    if (context.info().threads == 1) {
      EXPECT_TRUE(is_local(first = y, expected, scale)) << describe(context);
    } else if (used != Algorithm::xnnpack) {
      EXPECT_TRUE(same_bits(y, first)) << describe(context);
    }
  }
  return is_transformed;
}

TEST(Exactness, ANaNOrAnOutlierStaysInItsWindows) {
  Random random(1);
  for (const Layer& layer : layers()) {
    const Tensor w = mul(random_tensor(random, layer.weight), 0.1);
    for (const double odd : {kNaN, -HUGE_VAL, -3.4e38, -1e9, 3e4}) {
      SCOPED_TRACE(testing::Message() << layer.name << " with " << odd);
      const Tensor plain = random_tensor(random, layer.input);
      const auto place = static_cast<std::size_t>(random.between(0, plain.size() - 1));
      const Tensor x =
          changed(plain, [&](std::size_t i, double v) { return i == place || i == 0 ? odd : v; });
      EXPECT_TRUE(expect_local(layer, x, w));
    }
  }
}

TEST(Exactness, SilenceAndQuietPartsKeepTheirOwnAccuracy) {
  Random random(2);
  for (const Layer& layer : layers()) {
    SCOPED_TRACE(layer.name);
    const Tensor plain = random_tensor(random, layer.input);
    const auto quarter = static_cast<std::size_t>(plain.size() / 4 + 1);
    const Tensor x = changed(plain, [&](std::size_t i, double v) {
      return v * std::array{1e6, 0.0, 1.0, 1e-7}[i / quarter];
    });
    expect_local(layer, x, random_tensor(random, layer.weight));
  }
}

TEST(Exactness, AWeightThatIsNotFiniteActsAsInADirectSum) {
  Random random(3);
  for (const Layer& layer : layers()) {
    SCOPED_TRACE(layer.name);
    const Tensor w = changed(random_tensor(random, layer.weight),
                             [](std::size_t i, double v) { return i == 5 ? HUGE_VAL : v; });
    expect_local(layer, random_tensor(random, layer.input), w);
  }
}

TEST(Exactness, CountsAreExact) {
  Random random(4);
  const auto one_of = [&](std::initializer_list<double> numbers) {
    return [&random, list = Values(numbers)](std::size_t, double) {
      return list[static_cast<std::size_t>(random.between(0, std::ssize(list) - 1))];
    };
  };
  for (const Layer& layer : layers()) {
    for (const auto& weights : {one_of({1}), one_of({-2, 0, 1, 300}), one_of({0.125, -0.5})}) {
      SCOPED_TRACE(layer.name);
      const Tensor w = changed(zeros(layer.weight), weights);
      const Tensor x = sparse_mask(random, layer.input, random.pick({2, 3000}));
      const Values expected = values(layer.direct(x, w));
      for (Context& context : contexts()) {
        EXPECT_TRUE(within(layer.prepare(w, Algorithm::automatic, context).run(x), expected, 0));
      }
    }
  }
}

TEST(Exactness, AveragesKeepTheirZerosAndSigns) {
  Random random(5);
  for (const Layer& layer : layers()) {
    SCOPED_TRACE(layer.name);
    // The weights span ten orders of magnitude, as a Gaussian's do, and a third of them are 0.
    const Tensor w = changed(zeros(layer.weight), [&](std::size_t, double) {
      return random.one_in(3) ? 0 : std::pow(10, -10 * random.real());
    });
    const Tensor x = mul(sparse_mask(random, layer.input, 3000), 0.37);
    const Tensor expected = layer.direct(x, w);
    for (Context& context : contexts()) {
      const Tensor y = layer.prepare(w, Algorithm::automatic, context).run(x);
      EXPECT_TRUE(within(sign(y), values(sign(expected)), 0)) << describe(context);
      EXPECT_TRUE(matches(y, expected));
    }
  }
}

TEST(Exactness, LargeBlursAndCountsKeepTheFft) {
  for (const double weight : {1.0 / 10201, 1.0}) {
    const Operator blur = prepare_depthwise_conv(filled({101, 101, 3, 1}, weight));
    EXPECT_EQ(blur.algorithm_for({1, 1080, 1920, 3}), Algorithm::fft);
  }
}

TEST(Exactness, GradientsAreThoseOfADirectSum) {
  Random random(6);
  const Shape shape = {4, 24, 24, 32};
  const auto both = [](const Tensor& dy, const Tensor& x, const Tensor& w) {
    const ConvGradients direct =
        conv_backward(dy, x, w, {.padding = 1, .algorithm = Algorithm::direct});
    return std::pair(conv_backward(dy, x, w, {.padding = 1}), direct);
  };
  const Tensor ones = filled({3, 3, 32, 32}, 1);
  const auto [counts, exact] =
      both(sparse_mask(random, shape, 9), sparse_mask(random, shape, 9), ones);
  EXPECT_TRUE(within(counts.input, values(exact.input), 0));
  EXPECT_TRUE(within(counts.weight, values(exact.weight), 0));

  const Tensor w = random_tensor(random, ones.shape());
  for (const double odd : {kNaN, -1e9}) {
    // Only some taps meet a pixel on the border, and a masked loss meets none of the second.
    for (const Index pixel : {5, 24 * 9 + 9}) {
      const auto spoil = [&](std::size_t i, double v) { return Index(i) == pixel * 32 ? odd : v; };
      const auto mask = [&](std::size_t i, double v) { return i / 32 / 24 % 24 - 7 < 5 ? 0 : v; };
      for (const bool is_in_x : {true, false}) {
        const Tensor clean = changed(random_tensor(random, shape), mask);
        const Tensor spoilt = changed(random_tensor(random, shape), spoil);
        const Tensor& x = is_in_x ? spoilt : clean;
        const Tensor& dy = is_in_x ? clean : spoilt;
        const auto [actual, expected] = both(dy, x, w);
        const ConvGradients scale = both(abs(dy), abs(x), abs(w)).second;
        EXPECT_TRUE(is_local(actual.input, expected.input, scale.input));
        EXPECT_TRUE(is_local(actual.weight, expected.weight, scale.weight));
      }
    }
  }
}

TEST(Exactness, ModelsAndStreamsFindMasksAndHoles) {
  Random random(7);
  const Model dilation =
      Onnx("x[1,1,h,256] -> y:bool", "c = Conv x ones pads=[15,15,15,15]; y = Greater c 0.0")
          .initializer(tensor_proto("ones", filled({1, 1, 31, 31}, 1)))
          .load();
  const Tensor mask = sparse_mask(random, {1, 1, 256, 256}, 9000);
  const Values dilated = values(max_pool(
      mask, {.layout = Layout::channels_first, .window = {31, 31}, .stride = 1, .padding = 15}));
  EXPECT_TRUE(within(dilation.run({{"x", mask}}).at("y"), dilated, 0));
  const NamedTensors streamed =
      in_pieces(dilation.stream({.axis = 2}), {{"x", mask}}, 2, random, 200);
  EXPECT_TRUE(within(streamed.at("y"), dilated, 0));

  // A full window is exactly 1 only if the count is divided after its sum.
  const Model erosion = Onnx("x[1,32,40,40] -> y", "c = Conv x ones; y = Div c 288.0")
                            .initializer(tensor_proto("ones", filled({32, 32, 3, 3}, 1)))
                            .load();
  const Tensor full = erosion.run({{"x", filled({1, 32, 40, 40}, 1)}}).at("y");
  EXPECT_TRUE(within(full, Values(static_cast<std::size_t>(full.size()), 1), 0));
}

TEST(Exactness, AnEnvelopeIsZeroInSilence) {
  Random random(8);
  const Model envelope = Onnx("x[1,1,t] -> y", "s = Mul x x; c = Conv s box; y = Sqrt c")
                             .initializer(tensor_proto("box", filled({1, 1, 1200}, 1.0 / 1200)))
                             .load();
  const Tensor x = changed(random_tensor(random, {1, 1, 24000}),
                           [](std::size_t i, double v) { return i / 8000 == 1 ? 0 : v; });
  const Tensor y = envelope.run({{"x", x}}).at("y");
  EXPECT_TRUE(within(y.slice(2, 8000, 14801), Values(6801, 0), 0));
  EXPECT_TRUE(std::ranges::all_of(values(y.slice(2, 0, 8000)), [](double v) { return v > 0; }));
}

TEST(Exactness, ANaNGrowsByOneWindowInEachLayer) {
  const char* const block =
      "a = Conv x W[32,32,3,3] pads=[1,1,1,1]; b = Tanh a;"
      "c = Conv b W[32,32,3,3] pads=[1,1,1,1]; y = Add c b";
  const Model model = Onnx("x[1,32,40,40] -> y", block).load();
  const NamedTensors inputs = random_inputs(model);
  const NamedTensors out = {{"y", zeros({1, 32, 40, 40})}};
  model.run_into(inputs, out);
  model.run_into(inputs, out);
  const Values clean = values(out.at("y"));

  inputs.at("x").data<float>()[20 * 40 + 20] = NAN;
  const Index before = allocations().made;
  model.run_into(inputs, out);
  EXPECT_EQ(allocations().made, before);
  Values expected = clean;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (i % 40 - 18 < 5 && i / 40 % 40 - 18 < 5) expected[i] = kNaN;
  }
  EXPECT_TRUE(matches(out.at("y"), expected));
}

}  // namespace
}  // namespace convkit::test

// What `value_and_grad` promises, whatever the operators.
#include <stdexcept>

#include "calls.h"
#include "support/allocations.h"

namespace convkit::test {
namespace {

Tensor gradient(const Tensor& w, const std::function<Tensor()>& function) {
  return value_and_grad(function, {{"w", w}}).grads.at("w");
}

TEST(Tape, Takes100000OperatorsWithoutRecursion) {
  const Tensor w = tensor({2}, {}, DType::float64);
  const std::size_t before = memory().tensors;
  const auto chain = [&] {
    Tensor y = w;
    for (int i = 0; i < 50000; ++i) y = relu(add(y, w));
    return y;
  };
  EXPECT_EQ(values(gradient(w, chain)), Values{50001});
  EXPECT_EQ(memory().tensors, before);
}

TEST(Tape, KeepsOnlyWhatGradientsNeedAndFreesItOnTheWayBack) {
  constexpr std::int64_t kBytes = 1 << 18;
  NamedTensors parameters;
  for (int i = 0; i < 20; ++i) parameters[std::to_string(i)] = zeros({kBytes / 4});
  const auto peak = [&](bool saves) {
    const auto chain = [&] {
      Tensor y = parameters["0"];
      for (const auto& [name, w] : parameters) y = saves ? tanh(sub(y, w)) : add(mul(y, 2), 1);
      return sum(y);
    };
    value_and_grad(chain, parameters);
    return peak_bytes(
        [&] { value_and_grad(chain, saves ? parameters : NamedTensors{*parameters.begin()}); });
  };
  // 20 saved results make way for 20 gradients, one by one.
  EXPECT_LT(peak(true), 25 * kBytes);
  EXPECT_LT(peak(false), 5 * kBytes);
}

TEST(Tape, AddsTheGradientsOfManySlicesInAFewPasses) {
  constexpr std::int64_t kSteps = 500;
  const Tensor x = zeros({kSteps, 64});
  const auto windows = [&] {
    const Tensor y = mul(x, 2);
    Tensor total = sum(y.slice(1, 0, 64, 2));
    for (std::int64_t t = 0; t + 3 <= kSteps; ++t) total = add(total, sum(y.slice(0, t, t + 3)));
    return total;
  };
  const std::int64_t before = allocations().bytes;
  const Values gradient = values(value_and_grad(windows, {{"x", x}}).grads.at("x"));
  // A gradient of the whole for each slice would take 500 times the tensor's bytes.
  EXPECT_LT(allocations().bytes - before, 60 * x.size() * 4);
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const auto windows_here = std::min<std::int64_t>({i / 64 + 1, 3, kSteps - i / 64});
    ASSERT_EQ(gradient[i], 2 * (windows_here + (i % 2 == 0 ? 1 : 0))) << i;
  }
}

TEST(Tape, GivesEachParameterItsOwnRowMajorGradient) {
  const Tensor a = filled({2, 3}, 0);
  const Tensor b = filled({2, 3}, 1, -4, DType::float32);
  const NamedTensors grads =
      value_and_grad([&] { return sum(mul(add(a, b.cast(DType::float64)).permute({1, 0}), 3)); },
                     {{"a", a}, {"again", a}, {"b", b}, {"unused", zeros({2})}})
          .grads;
  EXPECT_EQ(grads.at("b").dtype(), DType::float32);
  EXPECT_EQ(values(grads.at("unused")), Values(2, 0));
  for (const char* name : {"a", "again", "b"}) {
    EXPECT_EQ(grads.at(name).strides(), (Dims{3, 1}));
    EXPECT_EQ(values(grads.at(name)), Values(6, 3));
    grads.at(name).write(Values(6, 0));
  }
}

TEST(Tape, TreatsAnEarlierTapesResultsAsConstants) {
  const Tensor w = tensor({3}, {});
  const Tensor square = value_and_grad([&] { return mul(w, w); }, {{"w", w}}).value;
  EXPECT_EQ(values(gradient(w, [&] { return mul(w, square); })), Values{9});
  EXPECT_EQ(values(gradient(square, [&] { return mul(w, square); })), Values{3});
}

TEST(Tape, LetsTheFunctionReadAndUseAnythingBesideTheValue) {
  const Tensor w = filled({4}, 0);
  const auto function = [&] {
    EXPECT_EQ(values(argmax(w)), Values{2});
    return sum(w);
  };
  EXPECT_EQ(values(gradient(w, function)), Values(4, 1));
}

TEST(Tape, RefusesWhatWouldGiveAWrongGradient) {
  const Tensor w = filled({1, 1, 1}, 1);
  const Tensor x = filled({4, 1}, 0);
  const Operator prepared = prepare_conv(w);
  const auto refused = [&](const char* words, const std::function<Tensor()>& function) {
    const std::size_t before = memory().tensors;
    EXPECT_TRUE(fails([&] { gradient(w, function); }, {words}));
    EXPECT_EQ(memory().tensors, before) << words;
  };
  refused("prepared operator cannot", [&] { return sum(prepared.run(x)); });
  refused("prepared operator cannot", [&] { return sum(prepare_conv(w).run(x)); });
  refused("conv: out cannot", [&] { return sum(conv(x, w, {.out = x.clone()})); });
  const Tensor earlier = w.permute({2, 1, 0});
  refused("made outside the function", [&] { return add(sum(earlier), sum(w)); });
  refused("one element", [&] { return conv(x, w); });
  refused("result is missing", [] { return Tensor(); });
  refused("none of the parameters", [&] { return sum(x); });
  refused("nested", [&] { return gradient(w, [&] { return sum(w); }); });
  refused("argmax, which has no", [&] { return add(w, argmax(w).cast(DType::float64)); });
  refused("cast, which has no", [&] { return add(w, w.cast(DType::int32).cast(DType::float64)); });
  refused("convBackward, which has no", [&] { return sum(conv_backward(x, x, w).input); });
  refused("with respect to mean", [&] {
    return sum(batch_norm(x, {.mean = w.reshape({1}), .variance = filled({1}, 0, 1)}));
  });
  refused("gradient of conv needs was overwritten", [&] {
    const Tensor y = conv(x, w);
    x.slice(0, 0, 1).write(Values{1});
    return sum(y);
  });
  refused("addScaled, which has no", [&] {
    const Tensor total = zeros({2, 1, 1}, DType::float64);
    total.slice(0, 0, 1).add_scaled(w, 1);
    return add(w, sum(total));
  });
  EXPECT_TRUE(
      fails([&] { gradient(w.cast(DType::int32), [&] { return sum(w); }); }, {"'w'", "int32"}));
}

TEST(Tape, RestoresRunningStatisticsWhenTheFunctionThrows) {
  const Tensor w = filled({5, 2}, 0);
  const BatchNormOptions options = {
      .mean = filled({2}, 1), .variance = filled({2}, 2, 1), .training = true};
  const auto function = [&]() -> Tensor {
    batch_norm(batch_norm(w, options), options);
    EXPECT_FALSE(same_bits(options.mean, filled({2}, 1)));
    throw std::range_error("the caller's own");
  };
  EXPECT_THROW(gradient(w, function), std::range_error);
  EXPECT_TRUE(same_bits(options.mean, filled({2}, 1)));
  EXPECT_TRUE(same_bits(options.variance, filled({2}, 2, 1)));
  gradient(w, [&] { return sum(batch_norm(w, options)); });
  EXPECT_FALSE(same_bits(options.mean, filled({2}, 1)));
}

}  // namespace
}  // namespace convkit::test

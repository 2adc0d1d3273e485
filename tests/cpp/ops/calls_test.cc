// Each call of calls.cc: its meaning, its gradients, its other types, and its failures.
#include "calls.h"

#include <cmath>

#include "support/allocations.h"
#include "support/placed.h"

namespace convkit::test {
namespace {

Tensors cast_all(Tensors tensors, DType dtype) {
  for (Tensor& tensor : tensors) tensor = tensor.cast(dtype);
  return tensors;
}

TEST(OperatorCalls, GivePyTorchsResultsAndGradients) {
  for (const OperatorCall& call : operator_calls()) {
    for (Context& context : contexts()) {
      SCOPED_TRACE(call.name + ", " + describe(context));
      const Tensors all = call.differentiate(call.inputs, context);
      EXPECT_EQ(all[0].shape(), call.result);
      EXPECT_TRUE(matches(call.function(call.inputs, context), all[0]));
      for (std::size_t i = 0; i < all.size(); ++i) {
        EXPECT_EQ(all[i].shape(), i == 0 ? call.result : call.inputs[i - 1].shape());
        EXPECT_NEAR(dot(all[i], filled(all[i].shape(), i == 0 ? 9 : 8)), call.dots[i],
                    1e-11 * (1 + std::abs(call.dots[i])))
            << "figure " << i;
      }
    }
  }
}

TEST(OperatorCalls, HaveTheGradientsOfFiniteDifferences) {
  constexpr double kStep = 1e-6;
  Random random(1);
  for (const OperatorCall& call : operator_calls()) {
    // Its running statistics follow the input, and yet count as constants.
    if (call.name == "batch_norm_running") continue;
    // So do the values that these detach.
    if (call.name == "detach" || call.name == "prod_zeros") continue;
    Tensors at = call.inputs;
    for (Tensor& x : at) x = add(x, random_tensor(random, x.shape(), DType::float64, 0, 0.01));
    const Tensors all = call.differentiate(at, default_context());
    for (std::size_t i = 0; i < at.size(); ++i) {
      const Tensor direction = random_tensor(random, at[i].shape(), DType::float64);
      const auto loss = [&](double step) {
        Tensors moved = at;
        moved[i] = add(at[i], mul(direction, step));
        return dot(call.function(moved, default_context()), filled(call.result, 9));
      };
      const double derivative = (loss(kStep) - loss(-kStep)) / (2 * kStep);
      EXPECT_NEAR(dot(all[i + 1], direction), derivative, 1e-5 * (1 + std::abs(derivative)))
          << call.name << ", input " << i;
    }
  }
}

TEST(OperatorCalls, AgreeInEveryTypeAndOnViews) {
  Random random(2);
  for (const OperatorCall& call : operator_calls()) {
    // These round between several operators, which in 16 bits adds up to more than one's error.
    const bool chain = call.name == "numbers" || call.name == "batch_norm_far" ||
                       call.name == "batch_norm_running";
    for (const DType dtype : kFloatTypes) {
      if (chain && dtype >= DType::float16) continue;
      SCOPED_TRACE(call.name + ", " + to_string(dtype));
      Tensors at = cast_all(call.inputs, dtype);
      const Tensors exact = call.differentiate(cast_all(at, DType::float64), default_context());
      const Placed placed(random, Placement::scattered, at[0].shape(), dtype);
      placed.tensor().write(at[0]);
      at[0] = placed.tensor();
      const Tensors all = call.differentiate(at, default_context());
      for (std::size_t i = 0; i < all.size(); ++i) {
        EXPECT_EQ(all[i].dtype(), dtype);
        // A 16-bit gradient starts from a rounded one, so only its type is checked.
        if (i == 0 || dtype < DType::float16) {
          EXPECT_TRUE(matches(all[i], exact[i])) << "tensor " << i;
        }
      }
    }
  }
}

TEST(OperatorCalls, SurviveEachFailedAllocation) {
  Context context({.threads = 2});
  for (const OperatorCall& call : operator_calls()) {
    if (call.name != "batch_norm" && call.name != "layer_norm" && call.name != "resize_cubic" &&
        call.name != "conv_relu" && call.name != "matmul_batched" && call.name != "max_ties") {
      continue;
    }
    SCOPED_TRACE(call.name);
    const NamedTensors parameters = {{"x", call.inputs[0]}};
    const std::function<Tensor()> loss = [&] {
      return sum(call.function(call.inputs, context), {}, context);
    };
    const auto step = [&] {
      try {
        value_and_grad(loss, parameters, context);
      } catch (const std::bad_alloc&) {
        throw Error(ErrorCode::out_of_memory);  // From the list that `loss` gives to concat.
      }
    };
    step();
    EXPECT_GT(fail_each_allocation(step), 0);
  }
}

}  // namespace
}  // namespace convkit::test

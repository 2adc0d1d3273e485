// Every window operator, with random options, through a trace and its ONNX file.
#include "support/traced.h"
#include "window/families.h"
#include "window/scene.h"

namespace convkit::test {
namespace {

TEST(Trace, FollowsEveryWindowOperator) {
  Random random(1);
  for (const Family& family : plain_families({500, 20'000})) {
    for (int round = 0; round < 20 && !HasFailure(); ++round) {
      Problem problem = draw_problem(random, family);
      problem.p = std::ceil(problem.p);
      Style style = draw_style(random, problem);
      style.dtype = DType::float32;
      const Scene scene(random, problem, style);
      SCOPED_TRACE(scene.description());
      const auto function = [&](const NamedTensors& inputs) {
        Call call = scene.call();
        call.tensors[kInput] = inputs.at("x");
        return NamedTensors{{"y", call.forward(default_context())}};
      };
      const NamedTensors inputs = {{"x", scene.call().tensors[kInput]}};
      const NamedTensors example = {{"x", zeros(inputs.at("x").shape())}};
      EXPECT_TRUE(follows(trace(function, example), function, inputs));
    }
  }
}

TEST(Trace, FollowsEveryWindowOperatorAtOtherSizes) {
  Random random(2);
  for (const Family& family : plain_families({500, 5'000})) {
    for (int round = 0; round < 4 && !HasFailure(); ++round) {
      Problem problem = draw_problem(random, family);
      problem.p = std::ceil(problem.p);
      Style style = draw_style(random, problem);
      style.dtype = DType::float32;
      const Scene scene(random, problem, style);
      SCOPED_TRACE(scene.description());
      const auto function = [&](const NamedTensors& inputs) {
        Call call = scene.call();
        call.tensors[kInput] = inputs.at("x");
        return NamedTensors{{"y", call.forward(default_context())}};
      };
      // The last spatial axis is dynamic.
      Shape shape = scene.call().tensors[kInput].shape();
      const std::size_t axis = shape.size() - (style.layout == Layout::channels_last ? 2 : 1);
      std::vector<AxisSize> sizes(shape.begin(), shape.end());
      sizes[axis] = "n";
      Model model;
      const auto refusal =
          error_of([&] { model = trace(function, {{"x", zeros(shape)}}, {{}, {{"x", sizes}}}); });
      // Where the result's size is an option, no other input fits it.
      if (refusal && problem.spreads() && refusal->code() == ErrorCode::invalid_argument) continue;
      ASSERT_FALSE(refusal) << refusal->what();
      for (const std::int64_t size : {1, 2, 3, 10, 11, 12}) {
        shape[axis] = size;
        const NamedTensors inputs = {{"x", random_tensor(random, shape)}};
        if (!error_of([&] { function(inputs); })) {
          EXPECT_TRUE(follows(model, function, inputs)) << size;
        }
      }
    }
  }
}

TEST(Trace, PacksAWeightAgainWhereAnotherSizeReadsItDifferently) {
  Random random(4);
  const Tensor weight = random_tensor(random, {24, 1, 1, 1});
  const auto function = [&](const NamedTensors& inputs) {
    const ConvOptions options = {.layout = Layout::channels_first, .stride = 3, .groups = 8};
    return NamedTensors{{"y", conv(inputs.at("x"), weight, options)}};
  };
  const Model model = trace(function, {{"x", zeros({1, 8, 3, 4})}}, {{}, {{"x", {1, 8, 3, "n"}}}});
  for (const std::int64_t size : {1, 9, 2})
    EXPECT_TRUE(follows(model, function, {{"x", random_tensor(random, {1, 8, 3, size})}}));
}

TEST(Trace, KeepsALayersAlgorithm) {
  Random random(3);
  const Tensor weight = random_tensor(random, {3, 3, 32, 32});
  const NamedTensors inputs = {{"x", random_tensor(random, {1, 24, 24, 32})}};
  std::vector<Tensor> results;
  for (const Algorithm algorithm : {Algorithm::direct, Algorithm::winograd}) {
    const auto function = [&](const NamedTensors& named) {
      return NamedTensors{{"y", conv(named.at("x"), weight, {.algorithm = algorithm})}};
    };
    results.push_back(function(inputs).at("y"));
    const Model model = trace(function, inputs);
    EXPECT_TRUE(same_bits(model.run(inputs).at("y"), results.back()));
    EXPECT_TRUE(same_bits(load_model(model.save()).run(inputs).at("y"), results.back()));
  }
  EXPECT_FALSE(same_bits(results[0], results[1]));
}

}  // namespace
}  // namespace convkit::test

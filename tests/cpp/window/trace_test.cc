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

}  // namespace
}  // namespace convkit::test

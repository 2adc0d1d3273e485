// ONNX's operators that draw random numbers.
#include "onnx/operators/call.h"
#include "primitives/dropout.h"

namespace convkit::detail::onnx {
namespace {

Value dropout(Call& call) {
  for (const Index training : call.integers("training_mode", 2)) {
    if (training != 0) fail(ErrorCode::unsupported, "training_mode is set; export for inference");
  }
  Builder& b = call.b;
  const DType mask = call.opset() < 10 ? call.dtype() : DType::boolean;
  if (call.lowering.training == nullptr) {
    if (call.wants(1)) call.give(1, b.filled(1, mask, call.shape()));
    return call[0];
  }
  const std::vector<double> ratio = call.reals("ratio", 1);
  // An odd factor with well-mixed bits keeps the seeds of all nodes and runs apart.
  const std::uint64_t offset = 0x9E3779B97F4A7C15U * (call.node.serial + std::uint64_t{1});
  const Values outputs =
      b.apply_all(Dropout(ratio.empty() ? 0.5 : ratio[0], offset), {call[0], call.seed()});
  if (call.wants(1)) call.give(1, b.cast(outputs[1], mask));
  return outputs[0];
}

constexpr OperatorDefinition kOperators[] = {
    // Dropout draws only in a training run, which always has a seed. Its own `seed` is not used.
    {"Dropout",
     dropout,
     {in::floating("data"), in::optional(in::known("ratio")),
      in::optional(in::known("training_mode"))},
     {attr::real("ratio"), attr::integer("seed")},
     2},
};

}  // namespace

OperatorTable random_operators() { return kOperators; }

}  // namespace convkit::detail::onnx

// A libFuzzer target: loads any bytes as a model, and runs it where that is little work.
#include <cstdlib>

#include "core/engine.h"
#include "graph/network.h"

namespace convkit::detail::graph {
namespace {

constexpr Index kSmall = 1 << 14;

bool is_small(const Shape& shape) {
  double elements = 1;
  for (const Index size : shape) elements *= static_cast<double>(std::max<Index>(size, 1));
  return elements <= kSmall;
}

/// Whether lowering ends soon, with few and small values.
bool is_little_work(const Model& model, const NamedTensors& inputs, Context& context) {
  Network& network = network_of(model);
  return entry("fuzz", context, [&](Engine& engine) {
    const std::vector<Given> given = network.given(engine, network.checked_inputs(inputs));
    const Program program = network.lower({context, engine}, given, kSmall);
    for (const auto& value : program.values) {
      if (!is_small(value->shape)) return false;
      if (!value->sliding) continue;
      const auto& axes = value->sliding->window.axes;
      if (!is_small({axes[0].kernel, axes[1].kernel, axes[2].kernel})) return false;
    }
    return true;
  });
}

void load_and_run(std::span<const std::uint8_t> bytes) {
  static Context context({.threads = 1});
  const Model model = load_model(bytes, {}, context);
  NamedTensors inputs;
  for (const TensorInfo& info : model.inputs()) {
    Shape shape;
    for (const TensorInfo::Axis& axis : info.shape) shape.push_back(axis.size < 0 ? 5 : axis.size);
    if (!is_small(shape)) return;
    inputs[info.name] = zeros(shape, info.dtype, context);
  }
  if (is_little_work(model, inputs, context)) model.run(inputs);
}

}  // namespace
}  // namespace convkit::detail::graph

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    convkit::detail::graph::load_and_run({data, size});
  } catch (const convkit::Error& error) {
    if (error.code() == convkit::ErrorCode::internal) std::abort();
  } catch (const convkit::detail::graph::TrialOver&) {
    return 0;
  }
  return 0;
}

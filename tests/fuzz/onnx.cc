// A libFuzzer target: loads any bytes as a model, and runs it where that is little work.
#include <algorithm>
#include <cstdlib>

#include "api/model_state.h"
#include "core/engine.h"
#include "primitives/pool.h"

namespace convkit::detail {
namespace {

constexpr Index kSmall = 1 << 14;

bool is_small(const Shape& shape) {
  double elements = 1;
  for (const Index size : shape) elements *= static_cast<double>(std::max<Index>(size, 1));
  return elements <= kSmall;
}

/// Computes at once, and throws `OverBudget` at a large value or after many small ones. A valid
/// model may ask for any amount of work, so only what passes here must also end soon in a plan.
class SmallWork final : public Builder {
 public:
  explicit SmallWork(Engine& engine) : Builder(engine) {}

  Values make(const Primitive& primitive, Inputs inputs, const Types& types) override {
    for (const Value& input : inputs) spend_on(input ? input.shape() : Shape());
    for (const Type& type : types) spend_on(type.shape);
    if (const auto* pool = primitive.as<Pool>()) spend_on(pool->window.kernel);
    if (const auto* indices = primitive.as<PoolIndices>()) spend_on(indices->pool.window.kernel);
    return Eager(engine()).make(primitive, inputs, types);
  }
  [[nodiscard]] bool is_constant(const Value& /*x*/) const override { return true; }
  [[nodiscard]] const View& elements(const Value& x) const override {
    if (!is_small(x.shape())) throw graph::OverBudget{};
    return Eager(engine()).elements(x);
  }
  void spend(Index elements) override {
    if (elements > budget_) throw graph::OverBudget{};
    budget_ -= elements;
  }

 private:
  void spend_on(const Shape& shape) {
    if (!is_small(shape)) throw graph::OverBudget{};
    spend(32 + element_count(shape));
  }

  Index budget_ = 4 * kSmall;
};

void run_without_plans(const model::Network& file, const NamedTensors& inputs, Context& context) {
  entry("fuzz", context, [&](Engine& engine) {
    SmallWork b(engine);
    model::Constants constants(file);
    model::Lowering lowering(b, file, constants, ErrorCode::invalid_argument);
    lowering.bind(file.checked_inputs(inputs), b.filled(0, DType::int64, {}));
    lowering.lower(file.graph);
    for (const model::Id name : file.graph.outputs) {
      if (const Value& output = lowering.get(name).tensor) static_cast<void>(b.elements(output));
    }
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
    // The elements differ, so that selections and branches have something to choose from.
    std::vector<double> elements(static_cast<std::size_t>(element_count(shape)));
    for (std::size_t i = 0; i < elements.size(); ++i)
      elements[i] = static_cast<double>((i + 1) % 3);
    inputs[info.name] = tensor(elements, shape, info.dtype, context);
  }
  run_without_plans(state_of(model).planner->network(), inputs, context);
  model.run(inputs);
}

}  // namespace
}  // namespace convkit::detail

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    convkit::detail::load_and_run({data, size});
  } catch (const convkit::Error& error) {
    if (error.code() == convkit::ErrorCode::internal) std::abort();
  } catch (const convkit::detail::graph::OverBudget&) {
    return 0;
  }
  return 0;
}

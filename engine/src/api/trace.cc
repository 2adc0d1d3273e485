#include "convkit/trace.h"

#include <algorithm>

#include "api/model_state.h"
#include "autodiff/tracer.h"
#include "onnx/export/draft.h"
#include "primitives/resize.h"

namespace convkit {
namespace detail {
namespace {

constexpr const char* kName = "trace";

using Function = std::function<NamedTensors(const NamedTensors&)>;
/// The size of each dynamic axis, by its name.
using Sizes = std::map<std::string, Index>;

/// Describes the inputs, and gives the sizes of their dynamic axes in the examples.
std::vector<TensorInfo> describe(const NamedTensors& examples, const TraceOptions& options,
                                 Sizes& sizes) {
  for (const auto& [name, shape] : options.input_shapes) {
    if (!examples.contains(name)) fail("inputShapes names '{}', which is not an input", {name});
  }
  std::vector<TensorInfo> inputs;
  for (const auto& [name, example] : examples) {
    if (name.empty() || !example) fail("the input '{}' needs a name and a tensor", {name});
    if (options.parameters.contains(name)) fail("'{}' names both an input and a parameter", {name});
    const Shape& shape = example.shape();
    const auto listed = options.input_shapes.find(name);
    const std::vector<AxisSize> axes = listed != options.input_shapes.end()
                                           ? listed->second
                                           : std::vector<AxisSize>(shape.begin(), shape.end());
    TensorInfo& info = inputs.emplace_back(TensorInfo{name, example.dtype(), {}, true});
    bool fits = axes.size() == shape.size();
    for (std::size_t i = 0; i < axes.size() && fits; ++i) {
      const AxisSize& axis = axes[i];
      const bool is_dynamic = !axis.name().empty();
      const Index size =
          is_dynamic ? sizes.emplace(axis.name(), shape[i]).first->second : axis.size();
      fits = size == shape[i] && (size > 0 || !is_dynamic);
      info.shape.push_back({axis.size(), axis.name()});
    }
    if (!fits) {
      fail("the example of '{}' is {}, which does not suit its inputShapes", {name, shape});
    }
  }
  return inputs;
}

/// Calls the function on the examples, which are stretched to `sizes`.
onnx::Draft draft_at(const Function& function, const NamedTensors& examples,
                     const TraceOptions& options, std::span<const TensorInfo> inputs,
                     const Sizes& sizes, Context& context) {
  graph::NamedGraph traced = {graph::Graph(*Access::engine(context))};
  std::optional<Tracer> tracer;
  NamedTensors arguments;
  entry(kName, context, [&](Engine& engine) {
    tracer.emplace(traced, options.parameters);
    for (const TensorInfo& input : inputs) {
      Tensor example = examples.at(input.name);
      Shape shape;
      for (const TensorInfo::Axis& axis : input.shape) {
        shape.push_back(axis.size >= 0 ? axis.size : sizes.at(axis.name));
      }
      if (shape != example.shape()) example = Eager(engine).apply(Resize({}, shape), {example});
      arguments[input.name] = tracer->add_input(input.name, example);
    }
  });
  NamedTensors results;
  {
    const CallName suspended(nullptr);
    results = function(arguments);
  }
  return entry(kName, context, [&](Engine&) {
    tracer->stop();
    if (results.empty()) fail("the function returned nothing; it must return tensors by name");
    for (const auto& [name, result] : results) {
      if (name.empty()) fail("the function returned a tensor without a name");
      tracer->add_output(name, result);
    }
    traced.graph.remove_dead_nodes();
    return onnx::draft_of(traced, !sizes.empty());
  });
}

/// The function as an ONNX file.
std::string file_of(const Function& function, const NamedTensors& example_inputs,
                    const TraceOptions& options, Context& context) {
  Sizes sizes;
  const std::vector<TensorInfo> inputs = describe(example_inputs, options, sizes);
  std::vector<onnx::Draft> drafts;
  const auto add_draft = [&](const Sizes& at) {
    drafts.push_back(draft_at(function, example_inputs, options, inputs, at, context));
  };
  const auto scaled = [&](Index factor, Index offset) {
    Sizes others = sizes;
    for (auto& [name, size] : others) size = size * factor + offset;
    return others;
  };

  // An axis of size 1 broadcasts, and is skipped where nothing else would be.
  for (auto& [name, size] : sizes) size = std::max<Index>(size, 2);
  add_draft(sizes);
  for (const auto& [name, size] : sizes) {
    Sizes doubled = sizes;
    doubled[name] *= 2;
    add_draft(doubled);
  }
  // Odd sizes show how the function rounds. One that refuses them still needs a third size, since
  // any two lie on a line.
  try {
    if (!sizes.empty()) add_draft(scaled(2, -1));
  } catch (const std::bad_alloc&) {
    throw;
  } catch (...) {
    add_draft(scaled(3, 0));
  }

  return entry(kName, context,
               [&](Engine& engine) { return onnx::write_drafts(engine, drafts, inputs); });
}

}  // namespace
}  // namespace detail

Model trace(const detail::Function& function, const NamedTensors& example_inputs,
            const TraceOptions& options, Context& context) {
  Model model;
  detail::run_named(detail::kName, [&] {
    if (!function) detail::fail("the function is empty");
    const std::string file = detail::file_of(function, example_inputs, options, context);
    model = load_model({reinterpret_cast<const std::uint8_t*>(file.data()), file.size()},
                       {.trainable = true}, context);
  });
  return model;
}

}  // namespace convkit

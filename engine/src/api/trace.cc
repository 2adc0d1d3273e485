#include "convkit/trace.h"

#include <iterator>

#include "api/model_state.h"
#include "autodiff/tracer.h"
#include "onnx/export/build_network.h"

namespace convkit {
namespace detail {
namespace {

constexpr const char* kTrace = "trace";
constexpr std::size_t kSpareResults = 4096;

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

/// Drafts a function at any sizes of its dynamic axes.
class Drafter {
 public:
  Drafter(const Function& function, const NamedTensors& examples, const TraceOptions& options,
          Context& context)
      : inputs_(describe(examples, options, sizes_)),
        function_(function),
        examples_(examples),
        options_(options),
        context_(context) {}

  [[nodiscard]] const std::vector<TensorInfo>& inputs() const { return inputs_; }
  [[nodiscard]] onnx::Probe example() const {
    onnx::Probe probe;
    for (const auto& [name, size] : sizes_) probe.push_back(size);
    return probe;
  }

  /// Calls the function on the examples, or with `probe`, on stand-ins of those sizes.
  onnx::ExportGraph draft(const onnx::Probe* probe) {
    graph::NamedGraph traced = {graph::Graph(*Access::engine(context_))};
    std::optional<Tracer> tracer;
    NamedTensors arguments;
    const bool is_dynamic = traced.graph.keeps_views = !sizes_.empty();
    entry(kTrace, context_, [&](Engine&) {
      tracer.emplace(traced, options_.parameters, copies_, probe != nullptr);
      tracer->has_dynamic_sizes = is_dynamic;
      // A function may cut an axis into pieces and use a few, which must not take for ever at the
      // largest probes.
      if (probe != nullptr) tracer->most_results = 16 * example_results_ + kSpareResults;
      for (const TensorInfo& input : inputs_) {
        arguments[input.name] =
            tracer->add_input(input.name, probe != nullptr ? stand_in(type_at(input, *probe))
                                                           : examples_.at(input.name));
      }
    });
    NamedTensors results;
    {
      const CallName suspended(nullptr);
      results = function_(arguments);
    }
    return entry(kTrace, context_, [&](Engine&) {
      tracer->stop();
      if (probe == nullptr) example_results_ = tracer->result_count();
      if (results.empty()) fail("the function returned nothing; it must return tensors by name");
      for (const auto& [name, result] : results) {
        if (name.empty()) fail("the function returned a tensor without a name");
        tracer->add_output(name, result);
      }
      traced.graph.remove_dead_nodes();
      return onnx::draft_of(traced, is_dynamic);
    });
  }

 private:
  [[nodiscard]] Type type_at(const TensorInfo& input, const onnx::Probe& probe) const {
    Type type = {input.dtype};
    for (const TensorInfo::Axis& axis : input.shape) {
      const auto place = std::distance(sizes_.begin(), sizes_.find(axis.name));
      type.shape.push_back(axis.size >= 0 ? axis.size : probe[static_cast<std::size_t>(place)]);
    }
    return type;
  }

  Sizes sizes_;
  std::vector<TensorInfo> inputs_;
  const Function& function_;
  const NamedTensors& examples_;
  const TraceOptions& options_;
  Context& context_;
  Tracer::Copies copies_;
  std::size_t example_results_ = 0;
};

onnx::File network_of(const Function& function, const NamedTensors& example_inputs,
                      const TraceOptions& options, Context& context) {
  Drafter drafter(function, example_inputs, options, context);
  const onnx::FittedDrafts fitted = onnx::probe_sizes(
      drafter.draft(nullptr), drafter.example(),
      [&](const onnx::Probe& probe) { return drafter.draft(&probe); },
      [&](FunctionRef<void(Engine&)> body) { run_entry(kTrace, context, body); });
  return entry(kTrace, context, [&](Engine& engine) {
    return onnx::build_network(engine, fitted, drafter.inputs());
  });
}

}  // namespace
}  // namespace detail

Model trace(const detail::Function& function, const NamedTensors& example_inputs,
            const TraceOptions& options, Context& context) {
  Model model;
  detail::run_named(detail::kTrace, [&] {
    if (!function) detail::fail("the function is empty");
    model = detail::finish_loading(detail::network_of(function, example_inputs, options, context),
                                   context);
  });
  return model;
}

}  // namespace convkit

#include "convkit/optimizer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <vector>

#include "autodiff/recording.h"
#include "core/copy.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "kernels/training.h"
#include "primitives/checks.h"
#include "train/footprint.h"

namespace convkit {
namespace detail {

struct OptimizerState {
  Context context;
  /// The options as they were given: a step derives Adam's corrections from them.
  UpdateRule rule;
  NamedTensors parameters;
  /// What the names of a parameter's averages start with. Adam alone has both.
  std::array<const char*, 2> averages = {};
  /// All that `state()` copies. The averages are dense, and of the type that is computed in.
  NamedTensors state = {};
  /// The two scalars in `state`.
  Index* steps = nullptr;
  double* learning_rate = nullptr;
  /// The memory of the parameters.
  Footprint footprint = {};
};

namespace {

constexpr const char* kStep = "step";
constexpr const char* kLearningRate = "learningRate";

OptimizerState& optimizer_of(const Optimizer& optimizer) {
  if (!Access::state(optimizer)) fail("the optimizer is empty: make one with sgd or adam");
  return *Access::state(optimizer);
}

void check_fraction(const char* name, double value) {
  if (std::isnan(value) || value < 0 || value >= 1) {
    fail("{} must be at least 0 and below 1, got {}", {name, value});
  }
}

/// Fails unless `given`, the argument `what`, has the names, shapes and types of `expected`.
void check_matching(const char* what, const NamedTensors& given, const NamedTensors& expected) {
  for (const auto& [name, tensor] : expected) {
    const auto found = given.find(name);
    if (found == given.end() || !found->second) fail("{} lacks '{}'", {what, name});
    const View& view = view_of(found->second);
    if (view.shape == tensor.shape() && view.dtype == tensor.dtype()) continue;
    fail("'{}' in {} must be {} {}, got {} {}",
         {name, what, tensor.dtype(), tensor.shape(), view.dtype, view.shape});
  }
  for (const auto& [name, tensor] : given) {
    if (!expected.contains(name)) fail("{} has '{}', which this optimizer does not", {what, name});
  }
}

/// Fails unless every parameter is writable and has memory of its own.
Footprint footprint_of(const NamedTensors& parameters) {
  std::vector<const View*> views;
  views.reserve(parameters.size());
  for (const auto& [name, tensor] : parameters) {
    views.push_back(&writable_view(tensor, format("parameter '{}'", {name}).c_str()));
  }
  Footprint footprint(views);
  if (const auto& pair = footprint.shared()) {
    const auto name = [&](std::size_t index) -> const std::string& {
      return std::next(parameters.begin(), static_cast<std::ptrdiff_t>(index))->first;
    };
    fail("parameters '{}' and '{}' share memory; list a tied weight once",
         {name(pair->front()), name(pair->back())});
  }
  return footprint;
}

Optimizer make_optimizer(OptimizerState settings) {
  check_amount("learningRate", settings.rule.rate);
  check_amount("weightDecay", settings.rule.decay);
  if (settings.parameters.empty()) {
    fail("parameters is empty; pass tensors by name, or load the model with trainable: true");
  }
  for (const auto& [name, tensor] : settings.parameters) {
    if (!tensor || !is_float(tensor.dtype())) {
      fail("parameter '{}' must be a float tensor, got {}",
           {name, tensor ? to_string(tensor.dtype()) : "none"});
    }
  }
  const auto add = [&](const std::string& name, const Shape& shape, DType dtype) {
    return (settings.state[name] = zeros(shape, dtype, settings.context)).data<void>();
  };
  settings.footprint = footprint_of(settings.parameters);
  for (const auto& [name, tensor] : settings.parameters) {
    for (const char* average : settings.averages) {
      if (average != nullptr) add(average + name, tensor.shape(), compute_type(tensor.dtype()));
    }
  }
  settings.steps = static_cast<Index*>(add(kStep, {}, DType::int64));
  settings.learning_rate = static_cast<double*>(add(kLearningRate, {}, DType::float64));
  *settings.learning_rate = settings.rule.rate;
  Optimizer optimizer;
  Access::state(optimizer) = std::make_shared<OptimizerState>(std::move(settings));
  return optimizer;
}

/// Exponentiation by squaring, which gives the same bits on every platform.
double power(double base, Index exponent) {
  double result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result *= base;
    base *= base;
  }
  return result;
}

UpdateRule next_rule(const OptimizerState& self) {
  UpdateRule rule = self.rule;
  rule.rate = *self.learning_rate;
  if (self.averages[1] == nullptr) return rule;
  // The averages start from 0, and these factors take out that bias.
  const double deviation = std::sqrt(1 - power(rule.beta2, *self.steps + 1));
  rule.decay *= rule.rate;
  rule.rate *= deviation / (1 - power(rule.beta1, *self.steps + 1));
  rule.epsilon *= deviation;
  return rule;
}

/// The work of one step. All that can fail happens before any of it is done.
class Updates {
 public:
  Updates(Engine& engine, const OptimizerState& self) : engine_(engine), self_(self) {}

  void add(const std::string& name, const Tensor& parameter, const Tensor& grad) {
    const View& target = writable_view(parameter, "parameter");
    const View values = staged(target, false);
    if (values.data != target.data) written_back_.push_back({target, values});
    // A gradient that lies among the parameters is copied, since the step overwrites those.
    const View gradient = staged(view_of(grad), self_.footprint.may_overlap(view_of(grad)));
    std::array<std::byte*, 2> averages = {};
    for (std::size_t i = 0; i < averages.size() && self_.averages[i] != nullptr; ++i) {
      averages[i] = view_of(self_.state.find(self_.averages[i] + name)->second).data;
    }
    constexpr Index kRun = 8192;
    const Index size = values.size();
    for (Index start = 0; start < size; start += kRun) {
      const Index bytes = start * element_size(values.dtype);
      const auto at = [&](std::byte* data) { return data == nullptr ? nullptr : data + bytes; };
      tasks_.push_back({{at(values.data), at(gradient.data), at(averages[0]), at(averages[1]),
                         static_cast<Offset>(std::min(kRun, size - start))},
                        values.dtype == DType::float64});
    }
    elements_ += size;
  }

  void apply(const UpdateRule& rule) const {
    const auto& kernels = engine_.kernels<TrainingKernels>();
    engine_.parallel(std::ssize(tasks_), engine_.threads_for(static_cast<double>(elements_)), 0,
                     [&](Index i, std::byte* /*scratch*/) {
                       const Task& task = tasks_[static_cast<std::size_t>(i)];
                       kernels.update[task.wide ? 1 : 0](rule, task.run);
                     });
    for (const auto& [to, from] : written_back_) copy_here(engine_, to, from);
  }

 private:
  struct Task {
    UpdateRun run;
    bool wide;
  };

  /// The kernel takes dense tensors of the compute type, so any other view is copied.
  View staged(const View& view, bool always) {
    const DType dtype = compute_type(view.dtype);
    if (!always && view.dtype == dtype && view.is_dense()) return view;
    return view_of(copies_.emplace_back(copy_of(engine_, view, dtype)));
  }

  Engine& engine_;
  const OptimizerState& self_;
  std::vector<Task> tasks_;
  std::vector<Tensor> copies_;
  std::vector<std::array<View, 2>> written_back_;
  Index elements_ = 0;
};

NamedTensors copies_of(Engine& engine, NamedTensors tensors) {
  for (auto& [name, tensor] : tensors) tensor = copy_of(engine, view_of(tensor), tensor.dtype());
  return tensors;
}

/// Runs a method as the public call `name`.
void with_state(const char* name, const Optimizer& optimizer,
                FunctionRef<void(Engine&, OptimizerState&)> body) {
  run_named(name, [&] {
    OptimizerState& self = optimizer_of(optimizer);
    run_entry(name, self.context, [&](Engine& engine) { body(engine, self); });
  });
}

}  // namespace
}  // namespace detail

using namespace detail;  // NOLINT(google-build-using-namespace)

void Optimizer::step(const NamedTensors& grads) const {
  with_state("step", *this, [&](Engine& engine, OptimizerState& self) {
    refuse_while_recording("an optimizer");
    check_matching("grads", grads, self.parameters);
    Updates updates(engine, self);
    for (const auto& [name, tensor] : self.parameters) {
      updates.add(name, tensor, grads.find(name)->second);
    }
    updates.apply(next_rule(self));
    ++*self.steps;
  });
}

double Optimizer::learning_rate() const {
  double rate = 0;
  with_state(kLearningRate, *this,
             [&](Engine&, OptimizerState& self) { rate = *self.learning_rate; });
  return rate;
}

void Optimizer::set_learning_rate(double learning_rate) const {
  with_state(kLearningRate, *this, [&](Engine&, OptimizerState& self) {
    check_amount("it", learning_rate);
    *self.learning_rate = learning_rate;
  });
}

NamedTensors Optimizer::state() const {
  NamedTensors copies;
  with_state("state", *this,
             [&](Engine& engine, OptimizerState& self) { copies = copies_of(engine, self.state); });
  return copies;
}

void Optimizer::load_state(const NamedTensors& state) const {
  with_state("loadState", *this, [&](Engine& engine, OptimizerState& self) {
    check_matching("the state", state, self.state);
    const Index steps = *state.find(kStep)->second.data<const Index>();
    if (steps < 0 || steps > Index{1} << 62) fail("'step' must be a count, got {}", {steps});
    check_amount("'learningRate'", *state.find(kLearningRate)->second.data<const double>());
    for (const auto& [name, tensor] : self.state) {
      copy_here(engine, view_of(tensor), view_of(state.find(name)->second));
    }
  });
}

Optimizer sgd(const NamedTensors& parameters, const SgdOptions& options, Context& context) {
  return entry("sgd", context, [&](Engine& /*engine*/) {
    check_amount("momentum", options.momentum);
    if (options.nesterov && options.momentum == 0) fail("nesterov needs a momentum above 0");
    const UpdateRule rule = {.rate = options.learning_rate,
                             .decay = options.weight_decay,
                             .beta1 = options.momentum,
                             .nesterov = options.nesterov};
    return make_optimizer({context, rule, parameters, {rule.beta1 > 0 ? "velocity." : nullptr}});
  });
}

Optimizer adam(const NamedTensors& parameters, const AdamOptions& options, Context& context) {
  return entry("adam", context, [&](Engine& /*engine*/) {
    check_fraction("beta1", options.beta1);
    check_fraction("beta2", options.beta2);
    check_amount("epsilon", options.epsilon);
    const UpdateRule rule = {options.learning_rate, options.weight_decay, options.beta1,
                             options.beta2, options.epsilon};
    return make_optimizer({context, rule, parameters, {"mean.", "square."}});
  });
}

}  // namespace convkit

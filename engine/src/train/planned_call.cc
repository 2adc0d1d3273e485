// The two passes of a training plan, each as one primitive. Between them the tape keeps the arena,
// which holds all that the backward pass needs.
#include <algorithm>

#include "core/tensor_state.h"
#include "model/run.h"
#include "primitives/backward.h"
#include "primitives/copy.h"
#include "train/trainable.h"

namespace convkit::detail {
namespace {

/// The memory of one forward pass and its backward pass.
struct Session {
  explicit Session(std::shared_ptr<Trainable> owner) : trainable(std::move(owner)) {
    workspace.arena = trainable->planner().take_arena();
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { trainable->planner().keep_arena(std::move(workspace.arena)); }

  std::shared_ptr<Trainable> trainable;
  graph::Workspace workspace;
  /// Set while the caller's own forward pass runs.
  const RunOptions* options = nullptr;
};

Types types_of(std::span<const Type> list) {
  Types types;
  for (const Type& type : list) types.push_back(type);
  return types;
}

void append_views(std::vector<View>& list, Views views, std::size_t begin, std::size_t end) {
  for (std::size_t i = begin; i < end; ++i) list.push_back(views.or_none(i));
}

Value row_major(Builder& b, const Value& x) {
  return view_of(x).is_dense() ? x : b.apply(Cast(x.dtype()), {x});
}

/// Its inputs are those of the plan, and then the outputs of the forward pass. Those that it does
/// not read are left out.
struct BackwardPass final : PrimitiveOf<BackwardPass> {
  static constexpr char kName[] = "BackwardPass";
  BackwardPass(const TrainingPlan& plan, Session& session) : plan(plan), session(session) {}

  [[nodiscard]] Types infer(Views /*inputs*/) const override {
    return types_of(std::span(plan.plan->output_types()).subspan(plan.forward_outputs));
  }
  void eval(Engine& engine, Views inputs, Views outputs) const override {
    graph::Workspace& workspace = session.workspace;
    const std::size_t count = inputs.size() - plan.forward_outputs;
    workspace.bind({}, {});
    append_views(workspace.inputs, inputs, 0, count);
    append_views(workspace.outputs, inputs, count, inputs.size());
    append_views(workspace.outputs, outputs, 0, outputs.size());
    for (std::size_t layer = plan.plan->layers_for(plan.forward_outputs);
         layer < plan.plan->layers().size(); ++layer) {
      plan.plan->run_layer(engine, workspace, layer);
    }
  }
  void vjp(Backward& back) const override { back.refuse(); }

  const TrainingPlan& plan;
  Session& session;
};

/// Its inputs are the operands of the plan's key.
struct ForwardPass final : PrimitiveOf<ForwardPass> {
  static constexpr char kName[] = "ForwardPass";
  ForwardPass(std::shared_ptr<const TrainingPlan> plan, std::shared_ptr<Session> session)
      : plan(std::move(plan)), session(std::move(session)) {}

  [[nodiscard]] Types infer(Views /*inputs*/) const override {
    return types_of(std::span(plan->plan->output_types()).first(plan->forward_outputs));
  }

  void eval(Engine& engine, Views inputs, Views outputs) const override {
    graph::Workspace& workspace = session->workspace;
    workspace.bind({}, {});
    workspace.arena.reserve(plan->plan->arena_bytes());
    append_views(workspace.inputs, inputs, 0, inputs.size());
    append_views(workspace.outputs, outputs, 0, outputs.size());
    const RunOptions* options = std::exchange(session->options, nullptr);
    const std::size_t total = plan->plan->layers_for(plan->forward_outputs);
    for (std::size_t layer = 0; layer < total; ++layer) {
      if (options != nullptr) model::check_cancel(*options, layer, total);
      plan->plan->run_layer(engine, workspace, layer);
      if (options == nullptr || !options->on_progress) continue;
      const CallName suspended(nullptr);
      options->on_progress({layer + 1, total, model::name_of(plan->plan->layers()[layer])});
    }
  }

  void vjp(Backward& back) const override {
    Trainable& trainable = *session->trainable;
    std::vector<bool> seeded(plan->key.seeded.size());
    for (std::size_t i = 0; i < seeded.size(); ++i) seeded[i] = static_cast<bool>(back.grad(i));
    if (seeded == plan->key.seeded) {
      return go_back(back, *plan, [&](std::size_t i) { return back.output(i); });
    }
    // The plan has kept what other outputs' gradients need, so the forward pass must run again.
    TrainingKey key = plan->key;
    key.seeded = seeded;
    const ForwardPass again(trainable.plan_for(back.b.engine(), key), session);
    trainable.set_last_seeded(seeded);
    std::vector<Value> operands(back.inputs());
    for (std::size_t i = 0; i < operands.size(); ++i) operands[i] = operand(back, i);
    const Values outputs = back.b.apply_all(again, operands);
    go_back(back, *again.plan, [&](std::size_t i) { return outputs[i]; });
  }

  std::shared_ptr<const TrainingPlan> plan;
  std::shared_ptr<Session> session;

 private:
  /// An input, which must not have been overwritten, unless it is a running statistic.
  [[nodiscard]] Value operand(const Backward& back, std::size_t index) const {
    const ModelWeights& weights = session->trainable->weights();
    const std::size_t weight = index - plan->key.inputs.size();
    const bool is_buffer = weight < weights.all.size() && weights.is_buffer[weight];
    return is_buffer ? weights.all[weight]->tensor : back.input(index);
  }

  void go_back(Backward& back, const TrainingPlan& chosen,
               FunctionRef<Value(std::size_t)> output) const {
    if (chosen.gradients.empty()) return;
    std::vector<Value> inputs;
    for (std::size_t i = 0; i < back.inputs(); ++i) {
      // A frozen weight is read as a constant, which the list does not show.
      const bool is_read = chosen.read_by_backward[i] || i >= chosen.key.inputs.size();
      inputs.push_back(is_read ? operand(back, i) : Value());
    }
    for (std::size_t i = 0; i < chosen.key.seeded.size(); ++i) {
      if (chosen.key.seeded[i]) inputs.push_back(row_major(back.b, back.grad(i)));
    }
    for (std::size_t i = 0; i < chosen.forward_outputs; ++i) {
      inputs.push_back(chosen.read_by_backward[inputs.size()] ? output(i) : Value());
    }
    Values gradients = back.b.apply_all(BackwardPass(chosen, *session), inputs);
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      back.give(chosen.gradients[i], std::move(gradients[i]));
    }
  }
};

std::shared_ptr<const TrainingPlan> likely_plan(Engine& engine, Trainable& trainable,
                                                TrainingKey key) {
  const std::vector<bool> none(trainable.planner().network().outputs.size());
  if (std::ranges::find(key.wanted, true) != key.wanted.end()) key.seeded = trainable.last_seeded();
  if (!key.seeded.empty() && key.seeded != none) {
    try {
      return trainable.plan_for(engine, key);
    } catch (const Error& error) {
      // An output may have no gradient, which matters only if one comes back through it.
      if (error.code() != ErrorCode::invalid_argument) throw;
      trainable.set_last_seeded(none);
    }
  }
  key.seeded = none;
  return trainable.plan_for(engine, key);
}

}  // namespace

Values run_planned(const std::shared_ptr<Trainable>& trainable, Eager& b, const Recorder* recorder,
                   const std::vector<Tensor>& inputs, const Tensor& seed, const RunOptions& options,
                   std::vector<std::pair<Tensor, Value>>& updates) {
  const model::Planner& planner = trainable->planner();
  TrainingKey key = {.training = options.training};
  std::vector<Value> operands;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto is_this = [&](const model::Program::Input& input) {
      return input.is_known && input.place == i;
    };
    key.inputs.emplace_back(b.engine(), inputs[i],
                            std::ranges::any_of(planner.program().steps[0].inputs, is_this));
    operands.push_back(row_major(b, inputs[i]));
  }
  for (const model::Weight* weight : trainable->weights().all) operands.push_back(weight->tensor);
  for (const Value& operand : operands) {
    key.wanted.push_back(recorder != nullptr && is_float(operand.dtype()) &&
                         recorder->tracks(operand));
  }
  operands.push_back(seed);

  const ForwardPass pass(likely_plan(b.engine(), *trainable, std::move(key)),
                         std::make_shared<Session>(trainable));
  pass.session->options = &options;
  Values outputs = b.apply_all(pass, operands);
  const std::size_t first = planner.network().outputs.size();
  for (std::size_t i = first; i < outputs.size(); ++i) {
    updates.emplace_back(pass.plan->updated[i - first], outputs[i]);
  }
  return outputs;
}

}  // namespace convkit::detail

#include "train/trainable.h"

#include "core/copy.h"
#include "core/fail.h"
#include "core/tensor_state.h"
#include "train/recorded_value.h"

namespace convkit::detail::graph {
namespace {

/// Gives the running statistics their values back, unless the run gets to its end.
class Undo {
 public:
  explicit Undo(Engine& engine) : engine_(engine) {}
  Undo(const Undo&) = delete;
  Undo& operator=(const Undo&) = delete;
  ~Undo() {
    for (std::size_t i = 0; i + 1 < pairs_.size(); i += 2) {
      copy_here(engine_, view_of(pairs_[i]), view_of(pairs_[i + 1]));
    }
  }

  void add(const Tensor& buffer) {
    pairs_.push_back(buffer);
    pairs_.push_back(copy_of(engine_, view_of(buffer), buffer.dtype()));
  }
  void dismiss() { pairs_.clear(); }

 private:
  Engine& engine_;
  std::vector<Tensor> pairs_;
};

}  // namespace

Trainable::Trainable(const Network& network)
    : network_(network),
      weights_(find_weights(network.file())),
      fixed_(network.file().names.size()) {
  for (const Weight& weight : network.file().weights) {
    if (weight.name != kNone) fixed_[weight.name] = weight.tensor;
  }
  for (const Weight* weight : weights_.all) fixed_[weight->name] = {};
}

std::shared_ptr<const Program> Trainable::program_for(const Machine& machine,
                                                      std::span<const Tensor> inputs) {
  std::vector<Given> wanted = network_.given(machine.engine, inputs);
  for (const Weight* weight : weights_.all) {
    wanted.push_back({weight->name, weight->shape, weight->tensor.dtype()});
  }
  const std::scoped_lock lock(mutex_);
  if (!program_ || !same_givens(machine.engine, wanted, given_)) {
    auto program = std::make_shared<Program>();
    Builder builder(machine, *program);
    builder.trainable = true;
    trace(builder, network_.file(), wanted, fixed_, ErrorCode::invalid_argument);
    program_ = std::move(program);
    given_ = std::move(wanted);
  }
  return program_;
}

NamedTensors Trainable::run(const Machine& machine, const NamedTensors& named,
                            const RunOptions& options) {
  const File& file = network_.file();
  if (options.training && weights_.shares_statistics != nullptr) {
    fail(ErrorCode::unsupported,
         "the running statistics of node '{}' are shared or computed, so training cannot update "
         "them; run without training, which keeps them fixed",
         {printable(weights_.shares_statistics->name)});
  }
  std::vector<Tensor> inputs = network_.checked_inputs(named);
  const std::shared_ptr<const Program> program = program_for(machine, inputs);
  for (const Weight* weight : weights_.all) inputs.push_back(weight->tensor);
  Undo undo(machine.engine);
  for (const auto& [name, buffer] : weights_.buffers) {
    if (options.training) undo.add(buffer);
  }

  const Phase phase = {options.training, options.seed.value_or(training_runs_.load())};
  Progress progress;
  for (const auto& value : program->values) progress.total += value->kind > Kind::constant ? 1 : 0;
  const std::vector<Tensor> results =
      interpret(*program, inputs, [&](const Value& value, FunctionRef<Tensor(Id)> operand) {
        check_cancel(options, progress.done, progress.total);
        Tensor result = evaluate_recorded(machine, value, phase, operand);
        ++progress.done;
        progress.layer = network_.name_of(value);
        const CallName suspended(nullptr);
        if (options.on_progress) options.on_progress(progress);
        return result;
      });

  NamedTensors outputs;
  for (std::size_t i = 0; i < results.size(); ++i) outputs[file.outputs[i].name] = results[i];
  undo.dismiss();
  if (options.training) ++training_runs_;
  return outputs;
}

}  // namespace convkit::detail::graph

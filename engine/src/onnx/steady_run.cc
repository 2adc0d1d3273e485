#include "onnx/steady_run.h"

#include <algorithm>

#include "core/copy.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "onnx/bands.h"
#include "onnx/run.h"

namespace convkit::detail::onnx {
namespace {

std::size_t place_of(const std::vector<Id>& names, Id name) {
  return static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
}

/// Whether one plan computes each of the outputs, and none is an input or a constant.
bool is_one_plan(const Network& network) {
  const std::vector<Program::Step>& steps = network.program().steps;
  return steps.size() == 1 && steps[0].outputs.size() == network.file().outputs.size();
}

}  // namespace

struct SteadyRuns::Slot {
  /// All that follows from the types of the inputs.
  struct Size {
    /// For the file's inputs, as the caller gives them.
    std::vector<InputSpec> inputs;
    std::shared_ptr<const graph::Plan> plan;
    /// For each of the plan's inputs and then outputs: its place among the operands, and a staging
    /// buffer once one has been needed. The seed's place is past the last operand.
    std::vector<std::size_t> places;
    std::vector<Buffer> staged;
  };

  Slot* next = nullptr;
  std::atomic<bool> is_taken = true;
  std::atomic<const Engine*> engine = nullptr;
  /// Tells when the slot is free for another context. The list's mutex guards it.
  std::weak_ptr<Engine> owner = {};

  std::shared_ptr<Network::State> state = nullptr;
  /// The one that was used last is last.
  std::vector<Size> sizes = {};
  std::vector<Tensor> operands = {};
  graph::Workspace workspace = {};
};

/// One run. It gives the slot back at its end.
class SteadyRuns::Pass final : public Steps {
 public:
  Pass(Network& network, const Context& context, Slot& slot)
      : network_(network), file_(network.file()), context_(context), slot_(slot) {}
  ~Pass() override {
    slot_.operands.clear();
    slot_.is_taken = false;
  }

  bool begin(Engine& engine, Operands operands, Index most_bytes, bool wants_all) {
    for (std::size_t i = 0; i < file_.inputs.size() + file_.outputs.size(); ++i) {
      slot_.operands.push_back(operands(i));
    }
    size_ = &size_for_inputs(engine);
    const graph::Plan& plan = *size_->plan;
    if (plan.arena_bytes() > most_bytes) return false;
    Buffer& arena = slot_.workspace.arena;
    if (arena.data() == nullptr) arena = network_.take_arena();
    network_.budget().make_room_for([&] { arena.reserve(plan.arena_bytes()); });
    bind_inputs(engine);
    bind_outputs(wants_all);
    return true;
  }

  [[nodiscard]] bool finished() const override { return done_ == layers().size(); }
  [[nodiscard]] Progress upcoming() const override {
    return {done_, layers().size(), name_of(layers()[done_])};
  }
  Progress advance(bool to_end) override {
    entry("run", context_, [&](Engine& engine) {
      do {
        size_->plan->run_layer(engine, slot_.workspace, done_++);
      } while (to_end && !finished());
      if (finished()) copy_staged_outputs(engine);
    });
    return {done_, layers().size(), name_of(layers()[done_ - 1])};
  }

 private:
  using Size = Slot::Size;

  NamedTensors take_outputs() override { return {}; }
  [[nodiscard]] const std::vector<graph::Plan::Layer>& layers() const {
    return size_->plan->layers();
  }
  [[nodiscard]] Inputs inputs() const { return Inputs(slot_.operands).first(file_.inputs.size()); }

  Size& size_for_inputs(Engine& engine) {
    std::vector<Size>& sizes = slot_.sizes;
    // Only a trainable model's state can change.
    if (!slot_.state || !file_.source.empty()) {
      const std::shared_ptr<Network::State> state = network_.state();
      if (std::exchange(slot_.state, state) != state) sizes.clear();
    }
    const auto fits = [&](const InputSpec& spec, const Tensor& input) {
      return input && spec.fits(engine, input);
    };
    for (std::size_t i = sizes.size(); i-- > 0;) {
      if (!std::ranges::equal(sizes[i].inputs, inputs(), fits)) continue;
      for (; i + 1 < sizes.size(); ++i) std::swap(sizes[i], sizes[i + 1]);
      return sizes.back();
    }
    sizes.push_back(new_size(engine));
    if (sizes.size() > kMostPlans) sizes.erase(sizes.begin());
    return sizes.back();
  }

  Size new_size(Engine& engine) {
    NamedTensors named;
    for (std::size_t i = 0; i < file_.inputs.size(); ++i) named[file_.inputs[i].name] = inputs()[i];
    Size size;
    for (const Tensor& input : network_.checked_inputs(named)) {
      size.inputs.emplace_back(engine, input, false);
    }
    const Program::Step& segment = network_.program().steps[0];
    Eager b(engine);
    std::vector<Tensor> held;
    for (const Program::Input& input : segment.inputs) {
      if (input.name == file_.seed) {
        size.places.push_back(slot_.operands.size());
        held.push_back(b.filled(0, DType::int64, {}));
        continue;
      }
      const std::size_t place = size.places.emplace_back(place_of(file_.graph.inputs, input.name));
      const Tensor& given = inputs()[place];
      size.inputs[place] = InputSpec(engine, given, input.is_known);
      held.push_back(b.cast(given, held_type(given.dtype())));
    }
    for (const Id name : segment.outputs) {
      size.places.push_back(file_.inputs.size() + place_of(file_.graph.outputs, name));
    }
    size.staged.resize(size.places.size());
    size.plan = network_.plan_for(engine, *slot_.state, segment, held);
    return size;
  }

  View staged(std::size_t index, const Type& type) {
    Buffer& buffer = size_->staged[index];
    buffer.reserve(element_count(type.shape) * element_size(type.dtype));
    return View::dense(buffer.data(), type.dtype, type.shape);
  }

  void bind_inputs(Engine& engine) {
    std::vector<View>& views = slot_.workspace.inputs;
    views.resize(network_.program().steps[0].inputs.size());
    for (std::size_t i = 0; i < views.size(); ++i) {
      if (size_->places[i] == slot_.operands.size()) {
        seed_ = network_.next_seed();
        views[i] = View::dense(&seed_, DType::int64, {});
        views[i].foreign = true;
        continue;
      }
      const View& given = view_of(slot_.operands[size_->places[i]]);
      const bool is_ready = given.dtype == held_type(given.dtype) && given.is_dense();
      views[i] = is_ready ? given : staged(i, {held_type(given.dtype), given.shape});
      if (!is_ready) copy(engine, views[i], given);
    }
  }

  void bind_outputs(bool wants_all) {
    const std::vector<Type>& types = size_->plan->output_types();
    std::vector<View>& views = slot_.workspace.outputs;
    views.resize(types.size());
    for (std::size_t i = 0; i < views.size(); ++i) {
      const std::size_t index = slot_.workspace.inputs.size() + i;
      const std::size_t output = size_->places[index] - file_.inputs.size();
      Tensor& out = slot_.operands[size_->places[index]];
      if (out) {
        claim_output(file_, Inputs(slot_.operands).subspan(file_.inputs.size()), output, types[i]);
      } else if (wants_all) {
        out = allocate(types[i].shape, output_type(file_, output, types[i].dtype));
      }
      bool is_ready = out && out.dtype() == types[i].dtype && view_of(out).is_dense();
      for (const Tensor& input : inputs()) {
        is_ready = is_ready && !overlaps(view_of(out), view_of(input));
      }
      views[i] = is_ready ? view_of(out) : staged(index, types[i]);
    }
  }

  void copy_staged_outputs(Engine& engine) {
    const graph::Workspace& workspace = slot_.workspace;
    for (std::size_t i = 0; i < workspace.outputs.size(); ++i) {
      const Tensor& out = slot_.operands[size_->places[workspace.inputs.size() + i]];
      if (out && view_of(out).data != workspace.outputs[i].data) {
        copy(engine, view_of(out), workspace.outputs[i]);
      }
    }
  }

  Network& network_;
  const File& file_;
  const Context& context_;
  Slot& slot_;
  Size* size_ = nullptr;
  Index seed_ = 0;
  std::size_t done_ = 0;
};

SteadyRuns::~SteadyRuns() {
  for (const Slot* slot = slots_; slot != nullptr;) delete std::exchange(slot, slot->next);
}

SteadyRuns::Slot& SteadyRuns::take_slot(const Context& context) {
  const std::shared_ptr<Engine>& engine = Access::engine(context);
  for (Slot* slot = slots_; slot != nullptr; slot = slot->next) {
    if (slot->engine == engine.get() && !slot->is_taken.exchange(true)) return *slot;
  }
  const std::scoped_lock lock(mutex_);
  Slot* slot = slots_;
  while (slot != nullptr && (!slot->owner.expired() || slot->is_taken.exchange(true))) {
    slot = slot->next;
  }
  if (slot == nullptr) slots_ = slot = new Slot{slots_};
  slot->owner = engine;
  slot->engine = engine.get();
  return *slot;
}

bool SteadyRuns::run(Network& network, const Context& context, Operands operands,
                     const RunOptions& options, NamedTensors* results) {
  if (!is_one_plan(network)) return false;
  Slot* slot = nullptr;
  run_named("run", [&] { slot = &take_slot(context); });
  Pass pass(network, context, *slot);
  const auto begin = [&](Engine& engine) {
    return pass.begin(engine, operands, options.max_memory.value_or(kLargestWholeRun),
                      results != nullptr);
  };
  if (!entry("run", context, begin)) return false;
  pass.finish(options);
  if (results == nullptr) return true;
  run_named("run", [&] {
    const Tensor* output = slot->operands.data() + network.file().inputs.size();
    for (const TensorInfo& info : network.file().outputs) (*results)[info.name] = *output++;
  });
  return true;
}

void claim_output(const File& file, Inputs outs, std::size_t index, const Type& type) {
  const View& view = view_of(outs[index]);
  const DType declared = output_type(file, index, type.dtype);
  if (view.shape != type.shape || (view.dtype != declared && view.dtype != held_type(declared))) {
    fail("out '{}' is {} {} but the output is {} {}",
         {printable(file.outputs[index].name), view.dtype, view.shape, declared, type.shape});
  }
  for (std::size_t i = 0; i < index; ++i) {
    if (!outs[i] || !overlaps(view, view_of(outs[i]))) continue;
    fail("out '{}' overlaps out '{}'; pass separate tensors",
         {printable(file.outputs[index].name), printable(file.outputs[i].name)});
  }
  writable_view(outs[index], "out");
}

}  // namespace convkit::detail::onnx

// ONNX's If, Loop and Scan. Each is written once, as a `ControlFlow`: a graph unrolls it, and a run
// steps through it between plans.
#include <algorithm>

#include "onnx/operators/definition.h"
#include "primitives/pad.h"

namespace convkit::detail::onnx {
namespace {

const Body& body_of(const Call& call, const char* name, std::size_t inputs, std::size_t outputs) {
  const Body& body = call.node.bodies[static_cast<std::size_t>(call.integer(name))];
  if (body.inputs.size() != inputs || body.outputs.size() < outputs) {
    fail(ErrorCode::bad_model, "{} has {} inputs and {} outputs, but the node needs {} and {}",
         {name, body.inputs.size(), body.outputs.size(), inputs, outputs});
  }
  return body;
}

Index scalar(Builder& b, const Value& x, const char* name) {
  if (!x || x.size() != 1) fail("{} must be a tensor of one element", {name});
  return b.integers(x)[0];
}

const Value& tensor_output(Call& call, Id name) {
  const Value& value = call.lowering.get(name).tensor;
  if (!value) fail("a scan output is a sequence");
  return value;
}

/// What lies at `index` along `axis`, without that axis.
Value entry_of(Builder& b, const Value& x, Index axis, Index index) {
  const Value slice = b.slice(x, static_cast<std::size_t>(axis), index, 1);
  return b.reshape(slice, without_axes(slice.shape(), 1U << axis));
}

class Branch final : public ControlFlow {
 public:
  explicit Branch(const Body& body) : body_(body) {}

  const Body* next(Call& call) override {
    if (!std::exchange(has_run_, true)) return &body_;
    for (std::size_t i = 0; i < call.node.outputs.size(); ++i) {
      call.give(i, call.lowering.get(body_.outputs[i]));
    }
    return nullptr;
  }

 private:
  const Body& body_;
  bool has_run_ = false;
};

Value branch(Call& call) {
  const char* name = scalar(call.b, call[0], "the condition") != 0 ? "then_branch" : "else_branch";
  call.start(std::make_unique<Branch>(body_of(call, name, 0, call.node.outputs.size())));
  return {};
}

/// What Loop and Scan share: values that are carried from one iteration to the next, and results
/// that are collected from each.
class Iterations : public ControlFlow {
 protected:
  /// In the body, the `count` carried values follow `skipped_inputs` and `skipped_outputs`.
  Iterations(const Body& body, std::size_t count, std::size_t skipped_inputs,
             std::size_t skipped_outputs)
      : body_(body),
        inputs_(std::span(body.inputs).subspan(skipped_inputs, count)),
        outputs_(std::span(body.outputs).subspan(skipped_outputs)),
        collected_(outputs_.size() - count) {}

  /// Takes the results of the iteration that has just run, if one has.
  void collect(Call& call) {
    for (std::size_t i = 0; i < outputs_.size() && done_ > 0; ++i) {
      if (i < carried_.size()) {
        carried_[i] = call.lowering.get(outputs_[i]);
      } else {
        collected_[i - carried_.size()].push_back(tensor_output(call, outputs_[i]));
      }
    }
  }

  const Body* iterate(Call& call) {
    call.b.spend(64 * (std::ssize(body_.nodes) + 1));
    for (std::size_t i = 0; i < carried_.size(); ++i) call.lowering.set(inputs_[i], carried_[i]);
    ++done_;
    // A body that draws random numbers gets another seed on each iteration.
    const Id seed = call.lowering.network.seed;
    if (std::ranges::find(call.node.captures, seed) != call.node.captures.end()) {
      call.lowering.set(seed, call.b.map(ElementOp::add, call.seed(), 0x1p32));
    }
    return &body_;
  }

  /// `axes` and `reversed` have an entry for each collected result, or none.
  const Body* finish(Call& call, const std::vector<Index>& axes = {},
                     const std::vector<Index>& reversed = {}) {
    for (std::size_t i = 0; i < carried_.size(); ++i) call.give(i, carried_[i]);
    for (std::size_t i = 0; i < collected_.size(); ++i) {
      if (!call.wants(carried_.size() + i)) continue;
      if (i < reversed.size() && reversed[i] != 0) std::ranges::reverse(collected_[i]);
      const Index axis = i < axes.size() ? axes[i] : 0;
      call.give(carried_.size() + i,
                done_ == 0 ? empty_result(call.b, i, axis) : call.b.stack(collected_[i], axis));
    }
    return nullptr;
  }

  const Body& body_;
  Index done_ = 0;
  /// The constructor of a derived class fills in their first values.
  std::vector<Item> carried_;

 private:
  /// Without an iteration, only the body's declaration gives a collected result's type and shape.
  [[nodiscard]] Value empty_result(Builder& b, std::size_t index, Index axis) const {
    const Type& type = std::span(body_.declared_outputs).last(collected_.size())[index];
    const std::size_t at = type.shape.empty() ? 0 : resolve_axis(axis, type.shape.size() + 1);
    return b.filled(0, type.dtype,
                    joined(joined(part(type.shape, 0, at), {0}), part(type.shape, at)));
  }

  std::span<const Id> inputs_;
  std::span<const Id> outputs_;
  std::vector<std::vector<Value>> collected_;
};

class Loop final : public Iterations {
 public:
  Loop(Call& call, std::size_t carried)
      : Iterations(
            body_of(call, "body", 2 + carried, 1 + std::max(carried, call.node.outputs.size())),
            carried, 2, 1),
        trips_(call[0] ? scalar(call.b, call[0], "the trip count") : kMostIterations + 1),
        goes_on_(!call[1] || scalar(call.b, call[1], "the condition") != 0) {
    for (std::size_t i = 0; i < carried; ++i) carried_.push_back(call.item(2 + i));
  }

  const Body* next(Call& call) override {
    collect(call);
    if (done_ > 0) {
      goes_on_ = scalar(call.b, call.lowering.get(body_.outputs[0]).tensor, "the condition") != 0;
    }
    if (!goes_on_ || done_ >= trips_) return finish(call);
    call.lowering.count_iteration();
    call.lowering.set(body_.inputs[0], call.b.integer_list({&done_, 1}, {}));
    call.lowering.set(body_.inputs[1], call.b.filled(1, DType::boolean, {}));
    return iterate(call);
  }

 private:
  Index trips_;
  bool goes_on_;
};

Value loop(Call& call) {
  call.start(std::make_unique<Loop>(call, std::max<std::size_t>(call.inputs(), 2) - 2));
  return {};
}

class Scan final : public Iterations {
 public:
  /// `inputs` are the `states`, and then the tensors to scan.
  Scan(Call& call, std::vector<Value> inputs, std::size_t states)
      : Iterations(body_of(call, "body", inputs.size(), std::max(states, call.node.outputs.size())),
                   states, 0, 0),
        inputs_(std::move(inputs)),
        axes_(call.integers("scan_input_axes")),
        reversed_(call.integers(call.version() < 9 ? "directions" : "scan_input_directions")) {
    for (std::size_t i = 0; i < states; ++i) carried_.emplace_back(inputs_[i]);
    axes_.resize(inputs_.size() - states);
    reversed_.resize(axes_.size());
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      const Shape& shape = inputs_[states + i].shape();
      axes_[i] = static_cast<Index>(resolve_axis(axes_[i], shape.size()));
      const Index length = shape[static_cast<std::size_t>(axes_[i])];
      if (i > 0 && length != length_)
        fail("the scan inputs have {} and {} steps", {length_, length});
      length_ = length;
    }
  }

  const Body* next(Call& call) override {
    collect(call);
    if (done_ == length_) {
      return finish(call, call.integers("scan_output_axes"),
                    call.integers("scan_output_directions"));
    }
    call.lowering.count_iteration();
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      const std::size_t place = carried_.size() + i;
      const Index step = reversed_[i] != 0 ? length_ - 1 - done_ : done_;
      call.lowering.set(body_.inputs[place], entry_of(call.b, inputs_[place], axes_[i], step));
    }
    return iterate(call);
  }

 private:
  std::vector<Value> inputs_;
  std::vector<Index> axes_;
  std::vector<Index> reversed_;
  Index length_ = 0;
};

/// In opset 8 all tensors have a batch axis in front, whose items are scanned one after the other,
/// and the first input may give each its own number of steps.
class BatchedScan final : public ControlFlow {
 public:
  BatchedScan(Call& call, std::vector<Value> inputs, std::size_t states)
      : inputs_(std::move(inputs)),
        states_(states),
        lengths_(call.integers("sequence_lens", 0)),
        results_(call.node.outputs.size()) {
    const Shape& shape = inputs_.back().shape();
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const std::size_t shared = i < states ? 1 : 2;
      if (shape.size() < 2 || shape[0] == 0 ||
          part(inputs_[i].shape(), 0, shared) != part(shape, 0, shared)) {
        fail("inputs {} and {} share no batch of sequences", {inputs_[i].shape(), shape});
      }
    }
    if (call[0]) expect_count("sequence_lens", lengths_.size(), static_cast<std::size_t>(shape[0]));
  }

  const Body* next(Call& call) override {
    for (; item_ < inputs_.back().shape()[0]; ++item_) {
      if (!scan_) start_item(call);
      if (const Body* body = scan_->next(call)) return body;
      scan_.reset();
      for (std::size_t i = 0; i < results_.size(); ++i) {
        if (call.wants(i)) results_[i].push_back(result_of_item(call, i));
      }
    }
    for (std::size_t i = 0; i < results_.size(); ++i) {
      if (call.wants(i)) call.give(i, call.b.stack(results_[i], 0));
    }
    return nullptr;
  }

 private:
  [[nodiscard]] Index steps() const { return inputs_.back().shape()[1]; }

  void start_item(Call& call) {
    const Index length = lengths_.empty() ? steps() : lengths_[static_cast<std::size_t>(item_)];
    if (length < 1 || length > steps())
      fail("a sequence has {} steps, expected 1 to {}", {length, steps()});
    std::vector<Value> inputs = inputs_;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = entry_of(call.b, inputs[i], 0, item_);
      if (i >= states_) inputs[i] = call.b.slice(inputs[i], 0, 0, length);
    }
    scan_ = std::make_unique<Scan>(call, std::move(inputs), states_);
  }

  /// Zeros fill the steps that a short sequence lacks.
  Value result_of_item(Call& call, std::size_t output) const {
    const Value& result = tensor_output(call, call.node.outputs[output]);
    if (output < states_) return result;
    const Dims none = repeated(result.shape().size(), 0);
    return call.b.apply(Pad(none, joined({steps() - result.shape()[0]}, part(none, 1))), {result});
  }

  std::vector<Value> inputs_;
  std::size_t states_;
  std::vector<Index> lengths_;
  std::vector<std::vector<Value>> results_;
  Index item_ = 0;
  std::unique_ptr<ControlFlow> scan_;
};

Value scan(Call& call) {
  const bool is_batched = call.version() < 9;
  std::vector<Value> inputs;
  for (std::size_t i = is_batched ? 1 : 0; i < call.inputs(); ++i) {
    if (!call[i]) fail(ErrorCode::bad_model, "input {} is not a tensor", {i});
    inputs.push_back(call[i]);
  }
  const Index scanned = call.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs)) {
    fail(ErrorCode::bad_model, "num_scan_inputs is {}, of {} inputs", {scanned, inputs.size()});
  }
  const std::size_t states = inputs.size() - static_cast<std::size_t>(scanned);
  if (is_batched) {
    call.start(std::make_unique<BatchedScan>(call, std::move(inputs), states));
  } else {
    call.start(std::make_unique<Scan>(call, std::move(inputs), states));
  }
  return {};
}

constexpr OperatorDefinition kControlFlowOperators[] = {
    {"If",
     branch,
     {in::known("cond")},
     {attr::graph("then_branch"), attr::graph("else_branch")},
     kAnyNumber,
     Behaviour::branches},
    {"Loop",
     loop,
     {in::optional(in::known("M")), in::optional(in::known("cond")),
      in::repeated(in::any("v_initial"))},
     {attr::graph("body")},
     kAnyNumber,
     Behaviour::loops},
    {"Scan",
     scan,
     // In opset 8 the first input is the optional `sequence_lens`.
     {in::optional(in::any("first")), in::repeated(in::any("initial_state_and_scan_inputs"))},
     {attr::graph("body"), attr::required(attr::integer("num_scan_inputs")),
      attr::integers("scan_input_axes"), attr::integers("scan_input_directions"),
      attr::integers("scan_output_axes"), attr::integers("scan_output_directions"),
      attr::integers("directions")},
     kAnyNumber,
     Behaviour::loops},
};

}  // namespace

OperatorTable control_flow_operators() { return kControlFlowOperators; }

}  // namespace convkit::detail::onnx

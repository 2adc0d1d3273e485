// ONNX's If, Loop and Scan. Each is written once, as a `ControlFlow`: a graph unrolls it, and a run
// steps through it between plans.
#include <algorithm>

#include "onnx/operators/call.h"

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
  /// The carried values start as the `count` inputs from `first_input` on. In the body, they follow
  /// `skipped_inputs` and `skipped_outputs`.
  Iterations(const Call& call, const Body& body, std::size_t first_input, std::size_t count,
             std::size_t skipped_inputs, std::size_t skipped_outputs)
      : body_(body),
        inputs_(std::span(body.inputs).subspan(skipped_inputs, count)),
        outputs_(std::span(body.outputs).subspan(skipped_outputs)),
        collected_(outputs_.size() - count) {
    for (std::size_t i = 0; i < count; ++i) carried_.push_back(call.item(first_input + i));
  }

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
    const Id seed = call.lowering.file.seed;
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
      // Without an iteration there is no shape to go by, so the result is an empty vector.
      call.give(carried_.size() + i,
                done_ == 0 ? call.b.filled(0, DType::float32, {0})
                           : call.b.stack(collected_[i], i < axes.size() ? axes[i] : 0));
    }
    return nullptr;
  }

  const Body& body_;
  Index done_ = 0;

 private:
  std::span<const Id> inputs_;
  std::span<const Id> outputs_;
  std::vector<Item> carried_;
  std::vector<std::vector<Value>> collected_;
};

class Loop final : public Iterations {
 public:
  Loop(Call& call, std::size_t carried)
      : Iterations(
            call,
            body_of(call, "body", 2 + carried, 1 + std::max(carried, call.node.outputs.size())), 2,
            carried, 2, 1),
        trips_(call[0] ? scalar(call.b, call[0], "the trip count") : kMostIterations + 1),
        goes_on_(!call[1] || scalar(call.b, call[1], "the condition") != 0) {}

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
  Scan(Call& call, std::size_t states)
      : Iterations(call,
                   body_of(call, "body", call.inputs(), std::max(states, call.node.outputs.size())),
                   0, states, 0, 0),
        states_(states),
        axes_(call.integers("scan_input_axes")),
        reversed_(call.integers("scan_input_directions")) {
    axes_.resize(call.inputs() - states);
    reversed_.resize(axes_.size());
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      const Shape& shape = call.shape(states + i);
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
      const auto axis = static_cast<std::size_t>(axes_[i]);
      const Value step =
          call.b.slice(call[states_ + i], axis, reversed_[i] != 0 ? length_ - 1 - done_ : done_, 1);
      call.lowering.set(body_.inputs[states_ + i],
                        call.b.reshape(step, without_axes(step.shape(), 1U << axis)));
    }
    return iterate(call);
  }

 private:
  std::size_t states_;
  std::vector<Index> axes_;
  std::vector<Index> reversed_;
  Index length_ = 0;
};

Value scan(Call& call) {
  if (call.opset() < 9) fail(ErrorCode::unsupported, "it needs opset 9 or later");
  const Index scanned = call.integer("num_scan_inputs");
  if (scanned < 1 || scanned > static_cast<Index>(call.inputs())) {
    fail(ErrorCode::bad_model, "num_scan_inputs is {}, of {} inputs", {scanned, call.inputs()});
  }
  call.start(std::make_unique<Scan>(call, call.inputs() - static_cast<std::size_t>(scanned)));
  return {};
}

constexpr OperatorDefinition kOperators[] = {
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
     {in::repeated(in::any("initial_state_and_scan_inputs"))},
     {attr::graph("body"), attr::required(attr::integer("num_scan_inputs")),
      attr::integers("scan_input_axes"), attr::integers("scan_input_directions"),
      attr::integers("scan_output_axes"), attr::integers("scan_output_directions")},
     kAnyNumber,
     Behaviour::loops},
};

}  // namespace

OperatorTable control_flow_operators() { return kOperators; }

}  // namespace convkit::detail::onnx

#include "autodiff/tape.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "primitives/backward.h"
#include "primitives/eager.h"

namespace convkit::detail {
namespace {

/// Orders values by their memory first, so that the views of one buffer are neighbours.
std::pair<const void*, const void*> identity_of(const Value& value) {
  const TensorState* state = Access::state(value);
  return {state->storage.get(), state};
}

}  // namespace

/// One node on the way back.
class Tape::Step final : public Backward {
 public:
  Step(Builder& builder, Tape& tape, const Application& node, Values gradients)
      : Backward(builder), tape_(tape), node_(node), gradients_(std::move(gradients)) {}

  [[nodiscard]] std::size_t inputs() const override { return node_.inputs; }
  [[nodiscard]] const Type* type(std::size_t index) const override {
    return index < node_.inputs && node_.operands[index].present ? &node_.operands[index].type
                                                                 : nullptr;
  }
  [[nodiscard]] bool wants(std::size_t index) const override {
    return index < node_.inputs && node_.operands[index].number != 0;
  }
  [[nodiscard]] const Value& input(std::size_t index) const override {
    return type(index) != nullptr ? saved(node_.operands[index]) : absent_;
  }
  [[nodiscard]] const Value& output(std::size_t index) const override {
    return saved(node_.operands[node_.inputs + index]);
  }
  [[nodiscard]] const Value& grad(std::size_t index) const override { return gradients_[index]; }

  void give(std::size_t index, Value gradient) override {
    if (wants(index)) tape_.accumulate(b, node_.operands[index].number, std::move(gradient));
  }
  void give_slice(const Slice& slice, Value gradient) override {
    if (wants(0)) tape_.accumulate_slice(b, node_.operands[0], slice, std::move(gradient));
  }
  [[noreturn]] void refuse(const char* argument) const override {
    if (argument != nullptr) fail("{} has no gradient with respect to {}", {node_.name, argument});
    fail("the result depends on {}, which has no gradient", {node_.name});
  }

 private:
  [[nodiscard]] const Value& saved(const SavedOperand& operand) const {
    if (!operand.saved) {
      fail(ErrorCode::internal, "the gradient of {} reads what it has not saved", {node_.name});
    }
    if (version_of(operand.saved) != operand.version) {
      fail(
          "a tensor {} that the gradient of {} needs was overwritten after that call; write to a "
          "clone instead",
          {operand.type.shape, node_.name});
    }
    return operand.saved;
  }

  Tape& tape_;
  const Application& node_;
  Values gradients_;
  Value absent_;
};

std::uint32_t new_recording_serial() {
  static std::atomic<std::uint32_t> count = 0;
  std::uint32_t serial = 0;
  while (serial == 0) serial = ++count;
  return serial;
}

Tape::Tape(std::vector<Value> parameters)
    : serial_(new_recording_serial()),
      parameters_(std::move(parameters)),
      gradients_(parameters_.size() + 1) {
  // A heap sort needs the least code.
  std::ranges::make_heap(parameters_, {}, identity_of);
  std::ranges::sort_heap(parameters_, {}, identity_of);
  earlier_views_ = add_opaque_node("a view of a parameter that was made outside the function");
}

Tape::Number Tape::parameter_number(const Value& x) const {
  const auto found = std::ranges::lower_bound(parameters_, identity_of(x), {}, identity_of);
  const bool is_parameter = found != parameters_.end() && is_same(*found, x);
  return is_parameter ? static_cast<Number>(found - parameters_.begin()) + 1 : 0;
}

Tape::Number Tape::number_of(const Value& x) const {
  const TensorState* state = Access::state(x);
  if (state == nullptr) return 0;
  const Storage* storage = state->storage.get();
  if (storage != nullptr && storage->written.recording == serial_) return storage->written.number;
  if (state->made.recording == serial_) return state->made.number;
  if (const Number number = parameter_number(x)) return number;
  if (state->storage.use_count() <= 1) return 0;
  // Taken for a constant, an earlier view would give its parameter a silent zero.
  auto sharer = std::ranges::lower_bound(
      parameters_, std::pair<const void*, const void*>(storage, {}), {}, identity_of);
  for (; sharer != parameters_.end() && identity_of(*sharer).first == storage; ++sharer) {
    if (state->is_detached && !state_of(*sharer).is_detached) continue;
    if (overlaps(view_of(*sharer), state->view)) return earlier_views_;
  }
  return 0;
}

Tape::Number Tape::new_number() {
  gradients_.emplace_back();
  return static_cast<Number>(gradients_.size() - 1);
}

Tape::Number Tape::add_opaque_node(const char* name) {
  const Number number = new_number();
  nodes_.push_back({.name = name, .operands = {{.number = number}}});
  return number;
}

void Tape::record(const char* name, const Primitive& primitive, Inputs inputs, Inputs outputs,
                  const Origin* origin) {
  Application node = {.name = name, .origin = origin, .inputs = inputs.size()};
  node.operands.resize(inputs.size() + outputs.size());
  OperandSet wanted = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    node.operands[i].number = number_of(inputs[i]);
    if (node.operands[i].number != 0) wanted |= operand_bit(i);
  }
  const Saved saved = primitive.saved(wanted);
  if (wanted == 0 || saved.constant) return;
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    const bool is_input = i < inputs.size();
    const std::size_t place = is_input ? i : i - inputs.size();
    const Value& value = (is_input ? inputs : outputs)[place];
    if (!value) continue;
    SavedOperand& operand = node.operands[i];
    operand.present = true;
    operand.type = {value.dtype(), value.shape()};
    if (!is_input) operand.number = new_number();
    if (((is_input ? saved.inputs : saved.outputs) & operand_bit(place)) == 0) continue;
    operand.saved = value;
    operand.version = version_of(value);
  }
  node.primitive = primitive.clone();
  const Application& added = nodes_.emplace_back(std::move(node));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    state_of(outputs[i]).made = {serial_, added.operands[inputs.size() + i].number};
  }
}

void Tape::record_write(const char* name, const Tensor& target) {
  state_of(target).storage->written = {serial_, add_opaque_node(name)};
}

void Tape::accumulate(Builder& b, Number number, Value gradient) {
  Value& total = gradients_[number];
  if (!total) {
    total = std::move(gradient);
    return;
  }
  if (!is_private(total)) std::swap(total, gradient);
  b.donate(total);
  total = b.map(ElementOp::add, total, gradient);
}

void Tape::accumulate_slice(Builder& b, const SavedOperand& whole, const Slice& slice,
                            Value gradient) {
  // All the views that share one number without being one value end in a refusal, but may differ in
  // shape before they do.
  if (const auto found = slices_.find(whole.number);
      found != slices_.end() && found->second.adjoint.shape != whole.type.shape) {
    return;
  }
  Slices& waiting = slices_.try_emplace(whole.number, Slices{{{}, whole.type.shape}}).first->second;
  waiting.elements += gradient.size();
  waiting.adjoint.slices.push_back(slice);
  waiting.gradients.push_back(std::move(gradient));
  if (waiting.elements >= element_count(whole.type.shape)) add_waiting_slices(b, whole.number);
}

void Tape::add_waiting_slices(Builder& b, Number number) {
  const auto waiting = slices_.extract(number);
  if (!waiting) return;
  accumulate(b, number, b.apply(waiting.mapped().adjoint, waiting.mapped().gradients));
}

void Tape::add_gradient(Builder& b, const Value& x, Value gradient) {
  if (const Number number = number_of(x)) accumulate(b, number, std::move(gradient));
}

void Tape::go_back(Builder& b) {
  for (; !nodes_.empty(); nodes_.pop_back()) {
    const Application& node = nodes_.back();
    Values gradients;
    bool reached = false;
    for (const SavedOperand& output : std::span(node.operands).subspan(node.inputs)) {
      add_waiting_slices(b, output.number);
      reached = reached || gradients_[output.number];
      gradients.push_back(std::move(gradients_[output.number]));
    }
    if (!reached) continue;
    b.set_origin(node.origin);
    Step step(b, *this, node, std::move(gradients));
    if (!node.primitive) step.refuse(nullptr);
    node.primitive->vjp(step);
  }
  while (!slices_.empty()) add_waiting_slices(b, slices_.begin()->first);
}

const Value& Tape::gradient_of(const Value& parameter) const {
  return gradients_[parameter_number(parameter)];
}

}  // namespace convkit::detail

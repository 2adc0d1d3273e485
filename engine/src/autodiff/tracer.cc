#include "autodiff/tracer.h"

#include <algorithm>

#include "autodiff/tape.h"
#include "core/copy.h"
#include "core/tensor_state.h"

namespace convkit::detail {

Tracer::Tracer(graph::NamedGraph& result, const NamedTensors& parameters, Copies& copies,
               bool is_probe)
    : result_(result), copies_(copies), is_probe_(is_probe), serial_(new_recording_serial()) {
  keeps_quantized_weights = true;
  for (const auto& [name, tensor] : parameters) {
    if (!tensor) fail("parameter '{}' is not a tensor", {name});
    note_name(tensor, name);
    capture(tensor).is_parameter = true;
  }
}

Tracer::Capture& Tracer::capture(const Tensor& tensor) {
  return captures_.try_emplace(Access::state(tensor), Capture{tensor}).first->second;
}

void Tracer::note_name(const Tensor& weight, const std::string& name) {
  if (Capture& found = capture(weight); found.name.empty()) found.name = name;
}

const Tracer::Computed* Tracer::computed(const Value& x) const {
  const RecordMark& made = state_of(x).made;
  return made.recording == serial_ ? &computed_[made.number] : nullptr;
}

bool Tracer::tracks(const Value& x) const {
  if (computed(x) != nullptr) return true;
  const auto found = captures_.find(Access::state(x));
  return found != captures_.end() && found->second.is_parameter;
}

void Tracer::mark(const Tensor& tensor, Value value, bool depends) {
  computed_.push_back({std::move(value), depends});
  state_of(tensor).made = {serial_, static_cast<std::uint32_t>(computed_.size() - 1)};
}

bool Tracer::depends_on_inputs(Inputs values) const {
  return std::ranges::any_of(values, [&](const Value& x) {
    return x && computed(x) != nullptr && computed(x)->depends_on_inputs;
  });
}

bool Tracer::follows_shapes_alone(Inputs inputs) const {
  return is_probe_ && depends_on_inputs(inputs);
}

Tensor Tracer::copy_for(const Tensor& x) {
  const auto found = copies_.find(Access::state(x));
  if (found != copies_.end() && found->second.version == version_of(x)) return found->second.copy;
  Tensor copy = copy_of(result_.graph.engine(), view_of(x), x.dtype());
  if (!is_probe_) copies_[Access::state(x)] = {x, version_of(x), copy};
  return copy;
}

Value Tracer::in_graph(const Value& x) {
  if (!x) return {};
  if (const Computed* found = computed(x)) return found->value;
  Capture& found = capture(x);
  if (found.value && found.version == version_of(x)) return found.value;
  found.version = version_of(x);
  found.value = copy_for(x);
  if (!found.name.empty()) {
    result_.inputs.push_back({found.name, found.value});
    found.value = result_.graph.add_input(x.shape(), x.dtype());
  }
  return found.value;
}

Tensor Tracer::add_input(const std::string& name, const Tensor& example) {
  // The function gets a handle of its own, since it may also use the example as a constant.
  Tensor input = alias(example, view_of(example));
  result_.inputs.push_back({name});
  mark(input, result_.graph.add_input(input.shape(), input.dtype()), true);
  return input;
}

void Tracer::add_output(const std::string& name, const Tensor& value) {
  if (!value) fail("the function's result '{}' is not a tensor", {name});
  result_.graph.add_output(in_graph(value));
  result_.outputs.push_back(name);
}

void Tracer::record(const Primitive& primitive, Inputs inputs, Inputs outputs) {
  if (computed_.size() > most_results)
    fail(ErrorCode::unsupported, "the number of the function's calls grows with a dynamic size");
  Values operands;
  for (const Value& input : inputs) operands.push_back(in_graph(input));
  const bool depends = depends_on_inputs(inputs);
  const Values results = result_.graph.apply_all(primitive, operands);
  for (std::size_t i = 0; i < outputs.size(); ++i) mark(outputs[i], results[i], depends);
}

void Tracer::note_read(const Value& x) const {
  if (!depends_on_inputs({x})) return;
  fail(ErrorCode::unsupported,
       "the elements of a tensor {} that depends on the inputs are read while trace records, so "
       "the model would hold for the example alone; compute with operators such as where",
       {x.shape()});
}

void Tracer::record_write(const Tensor& /*target*/) {
  refuse_while_recording("a write in place of a parameter, an input or what depends on them");
}

void Tracer::record_side_effect(const Context& /*context*/, const Tensor& /*buffer*/) {
  refuse_while_recording("training: true");
}

}  // namespace convkit::detail

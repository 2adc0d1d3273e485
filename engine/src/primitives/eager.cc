#include "primitives/eager.h"

#include <algorithm>
#include <utility>

#include "core/copy.h"
#include "core/tensor_state.h"
#include "primitives/quantized_weight.h"
#include "primitives/views.h"

namespace convkit::detail {
namespace {

bool has_type(const View& view, const Type& type) {
  return view.dtype == type.dtype && view.shape == type.shape;
}

/// Whether the first output of `primitive` may be written to `target` while it reads `inputs`.
bool can_write(const Primitive& primitive, Inputs inputs, const View& target) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    const View& input = view_of(inputs[i]);
    const bool same = input.data == target.data && input.dtype == target.dtype &&
                      input.shape == target.shape && input.strides == target.strides;
    if (same ? (primitive.in_place() & operand_bit(i)) == 0 : overlaps(input, target)) return false;
  }
  return true;
}

}  // namespace

bool Recorder::tracks_any(Inputs values) const {
  return std::ranges::any_of(values, [&](const Value& value) { return value && tracks(value); });
}

Tensor stand_in(const Type& type) {
  const Tensor zero = allocate({}, type.dtype);
  std::fill_n(view_of(zero).data, element_size(type.dtype), std::byte{});
  return alias(zero, view_of(zero).broadcast(make_placeholder(type.shape, type.dtype, 0).shape()));
}

Tensor view_through(const Primitive& primitive, const Tensor& x, const Shape& shape) {
  Index offset = 0;
  std::optional<View> view = primitive.view(view_of(x), shape, offset);
  if (!view) return {};
  view->data = view->at(offset);
  Tensor result = alias(x, *view);
  state_of(result).is_detached = state_of(x).is_detached || primitive.as<Detach>() != nullptr;
  return result;
}

void claim_out(const Tensor& out, const Type& type, Inputs inputs) {
  const View& view = view_of(out);
  if (view.shape != type.shape) {
    fail("out has shape {} but the result has shape {}", {view.shape, type.shape});
  }
  if (view.dtype != type.dtype) fail("out is {} but the result is {}", {view.dtype, type.dtype});
  for (const Tensor& input : inputs) {
    if (input && overlaps(view, view_of(input))) {
      fail("out overlaps an input; pass a separate tensor");
    }
  }
  writable_view(out, "out");
}

bool is_private(const Tensor& tensor) {
  const TensorState& state = state_of(tensor);
  return state.handles == 1 && state.storage.use_count() == 1 &&
         state.storage->buffer.data() == state.view.data && state.view.is_dense();
}

Values Eager::make(const Primitive& primitive, Inputs inputs, const Types& types) {
  const TensorState* donated = std::exchange(donated_, nullptr);
  if (const auto* weight = primitive.as<DequantizeWeight>()) {
    const Tensor floats = weight->floats(engine(), inputs);
    Values outputs = {alias(floats, view_of(floats))};
    if (recorder_ != nullptr && recorder_->keeps_quantized_weights)
      recorder_->record(primitive, inputs, outputs);
    return outputs;
  }
  const ViewsOf views(inputs);
  Tensor first;
  if (!inputs.empty() && inputs[0]) first = view_through(primitive, inputs[0], types[0].shape);
  const bool is_view = static_cast<bool>(first);
  const bool computes = !is_view && !follows_shapes_alone(inputs);
  if (computes && donated != nullptr && has_type(donated->view, types[0]) &&
      can_write(primitive, inputs, donated->view)) {
    first = make_tensor(donated->view, donated->storage);
  }
  Values outputs;
  for (const Type& type : types) {
    outputs.push_back(first      ? std::exchange(first, {})
                      : computes ? allocate(type.shape, type.dtype)
                                 : stand_in(type));
  }
  if (computes) primitive.eval(engine(), views, ViewsOf(outputs));
  if (recorder_ != nullptr && recorder_->tracks_any(inputs)) {
    recorder_->record(primitive, inputs, outputs);
  }
  return outputs;
}

Value Eager::apply_into(const Primitive& primitive, Inputs inputs, const Tensor& out,
                        Overlap overlap) {
  if (!out) return apply(primitive, inputs);
  const ViewsOf views(inputs);
  primitive.resolved(views, [&](const Primitive& own, const Types& types) {
    if (recorder_ != nullptr) fail("out cannot be used while {} records", {recorder_->name()});
    claim_out(out, types[0], overlap == Overlap::refused ? inputs : Inputs());
    const bool direct = overlap == Overlap::refused || can_write(own, inputs, view_of(out));
    const Tensor target = direct ? out : allocate(types[0].shape, types[0].dtype);
    own.eval(engine(), views, ViewsOf(std::span(&target, 1)));
    if (!direct) copy(engine(), view_of(out), view_of(target));
  });
  return out;
}

bool Eager::is_constant(const Value& x) const {
  return knows_constants && (recorder_ == nullptr || !recorder_->tracks(x));
}

const View& Eager::elements(const Value& x) const {
  if (recorder_ != nullptr && recorder_->tracks(x)) recorder_->note_read(x);
  return view_of(x);
}

void Eager::donate(const Value& x) { donated_ = is_private(x) ? &state_of(x) : nullptr; }

}  // namespace convkit::detail

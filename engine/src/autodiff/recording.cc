#include "autodiff/recording.h"

namespace convkit::detail {
namespace {

Recording*& active() { return platform::call_state().recording; }

}  // namespace

Recording::Recording() {
  if (active() != nullptr) {
    fail("calls cannot be nested: this one is inside {}{}",
         {active()->name(), active()->differentiates() ? ", and gradients have no gradients" : ""});
  }
  active() = this;
}

Recording::~Recording() { stop(); }

void Recording::stop() {
  if (active() == this) active() = nullptr;
}

Recording* active_recording() noexcept { return active(); }

void refuse_while_recording(const char* what) {
  if (active() != nullptr) fail("{} cannot be used while {} records", {what, active()->name()});
}

void record_write(const Tensor& target, const Tensor& source) {
  if (active() == nullptr || !active()->tracks_any({target, source})) return;
  if (!active()->tracks(target)) active()->note_read(source);
  active()->record_write(target);
}

Tensor eager(const char* name, const Context& context, FunctionRef<Tensor(Eager&)> body) {
  return entry(name, context, [&](Engine& engine) {
    Eager builder(engine, active());
    return body(builder);
  });
}

Tensor eager(const char* name, const Context& context, const Primitive& primitive, Inputs inputs,
             const Tensor& out) {
  return entry(name, context, [&](Engine& engine) {
    return Eager(engine, active()).apply_into(primitive, inputs, out);
  });
}

Tensor eager_view(const char* name, const Primitive& primitive, const Tensor& x) {
  Tensor y;
  run_named(name, [&] {
    const Inputs inputs = std::span(&x, 1);
    y = view_through(primitive, x, primitive.infer(ViewsOf(inputs))[0].shape);
    if (active() != nullptr && active()->tracks(x)) active()->record(primitive, inputs, {y});
  });
  return y;
}

}  // namespace convkit::detail

// What this thread's operators are recorded by, and the entry of the public operators.
#pragma once

#include "core/engine.h"
#include "primitives/eager.h"

namespace convkit::detail {

/// The state of a running `valueAndGrad` or `trace`. It records this thread's operators from its
/// making until `stop` or its end. A thread has one at a time.
class Recording : public Recorder {
 public:
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  /// Whether it is a tape, which needs gradients, and not a trace, which needs every operator.
  [[nodiscard]] virtual bool differentiates() const = 0;
  /// Called before `target` is overwritten in place, if it or the source is tracked.
  virtual void record_write(const Tensor& target) = 0;
  /// Called before `buffer`, such as a running statistic, is overwritten as a side effect.
  virtual void record_side_effect(const Context& context, const Tensor& buffer) = 0;
  /// Tells it what a model calls one of its weights.
  virtual void note_name(const Tensor& /*weight*/, const std::string& /*name*/) {}

  void stop();

 protected:
  Recording();
  ~Recording();
};

/// Null outside the function of a `valueAndGrad` or a `trace`.
Recording* active_recording() noexcept;

/// Fails while recording, with "`what` cannot be used while valueAndGrad records".
void refuse_while_recording(const char* what);

/// Call this before `target` is overwritten in place from `source`, which may be absent.
void record_write(const Tensor& target, const Tensor& source);

/// Runs `body` as the public call `name`, with a builder that computes at once and records.
Tensor eager(const char* name, const Context& context, FunctionRef<Tensor(Eager&)> body);

/// The same for a call that is one primitive.
Tensor eager(const char* name, const Context& context, const Primitive& primitive, Inputs inputs,
             const Tensor& out = {});

/// The same for a primitive that always gives a view, and so needs no context.
Tensor eager_view(const char* name, const Primitive& primitive, const Tensor& x);

}  // namespace convkit::detail

// How an operator puts itself on the tape that `value_and_grad` keeps for this thread.
//
//   Tensor y = …;
//   if (tracked({x})) {
//     record(y, {x}, {y}, [](Backward& back) { back.give(0, mul(back.grad, back.saved(0), …)); });
//   }
//
// A public call that is made of other public calls needs none of this: they record themselves.
#pragma once

#include <functional>
#include <initializer_list>
#include <span>

#include "convkit/context.h"
#include "convkit/tensor.h"

namespace convkit::detail {

class Engine;
struct TapeNode;
class Tape;

/// What an operator's gradient works with. Nothing is recorded while it runs.
class Backward {
 public:
  Backward(Tape& tape, TapeNode& node, Tensor grad, Context& context, Engine& engine);

  /// Whether input `index` depends on a parameter. The others need no gradient.
  [[nodiscard]] bool wants(std::size_t index) const;
  /// One of the tensors that were saved. It is an error if that has been overwritten since.
  [[nodiscard]] const Tensor& saved(std::size_t index) const;
  /// Adds to the gradient of input `index`, if that is wanted. `gradient` has the input's shape and
  /// type, and may be any view, also of `grad`.
  void give(std::size_t index, Tensor gradient);
  /// Memory for a result of the shape and type of `grad`: `grad` itself where nothing else sees
  /// it, else a new tensor.
  [[nodiscard]] Tensor spare() const;
  /// Fails if input `index`, which has no gradient and is called `argument`, wants one.
  void refuse(std::size_t index, const char* argument) const;

  /// The gradient of the operator's result, in its shape and type, with any strides (also 0).
  Tensor grad;
  Context& context;
  Engine& engine;

 private:
  Tape& tape_;
  TapeNode& node_;
};

/// Captures shapes and options by value, and no tensor: those go into `saved`.
using Gradient = std::function<void(Backward&)>;

/// Whether this thread is within the function of a `value_and_grad`.
bool recording() noexcept;
/// Whether it is, and one of `tensors` depends on a parameter. Absent tensors are allowed.
bool tracked(std::span<const Tensor> tensors) noexcept;
bool tracked(std::initializer_list<Tensor> tensors) noexcept;

/// Notes that `result`, a new handle, was computed from `inputs`, of which one is `tracked`. The
/// tape keeps `saved` alive until `gradient` has run, and neither `result` nor `inputs`. With an
/// empty `gradient`, it is an error for the value to depend on `result`.
void record(const Tensor& result, std::span<const Tensor> inputs,
            std::initializer_list<Tensor> saved, Gradient gradient);
void record(const Tensor& result, std::initializer_list<Tensor> inputs,
            std::initializer_list<Tensor> saved, Gradient gradient);

/// Records each of `results` that is present without a gradient, if one of `inputs` is `tracked`.
void record_opaque(std::initializer_list<Tensor> results, std::initializer_list<Tensor> inputs);

/// Call before `target` is overwritten in place from `source`. If either is `tracked`, it becomes
/// an error for the value to depend on any view of `target`'s memory from now on.
void record_write(const Tensor& target, const Tensor& source);

/// Fails while recording, with "`what` cannot be used while valueAndGrad records".
void refuse_while_recording(const char* what);

/// While it lives nothing is recorded: for an operator that has a gradient of its own, but
/// computes with public calls.
class Unrecorded {
 public:
  Unrecorded() noexcept;
  Unrecorded(const Unrecorded&) = delete;
  Unrecorded& operator=(const Unrecorded&) = delete;
  ~Unrecorded();

 private:
  Tape* tape_;
};

/// Call before overwriting `buffer`, such as a running statistic, as a side effect of an operator.
/// If the `value_and_grad` that is recording throws, the buffer gets its present values back.
void restore_on_failure(const Context& context, const Tensor& buffer);

}  // namespace convkit::detail

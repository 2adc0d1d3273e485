#include "convkit/autodiff.h"

#include <optional>

#include "autodiff/recording.h"
#include "autodiff/tape.h"
#include "core/copy.h"

namespace convkit {
namespace detail {
namespace {

constexpr const char* kName = "valueAndGrad";

std::vector<Value> checked_parameters(const NamedTensors& parameters) {
  if (parameters.empty()) fail("parameters is empty; pass the tensors to differentiate by name");
  std::vector<Value> list;
  for (const auto& [name, tensor] : parameters) {
    if (!tensor || !is_float(tensor.dtype())) {
      fail("parameter '{}' must be a float tensor, got {}",
           {name, tensor ? to_string(tensor.dtype()) : "none"});
    }
    list.push_back(tensor);
  }
  return list;
}

/// Puts this thread's operators on a tape. If it ends unfinished, it undoes their side effects.
class TapeRecording final : public Recording {
 public:
  explicit TapeRecording(const NamedTensors& parameters)
      : parameters_(parameters), tape_(checked_parameters(parameters)) {}
  ~TapeRecording() {
    for (std::size_t i = undo_.size(); i-- > 0;) {
      copy_here(*undo_engine_, view_of(undo_[i].first), view_of(undo_[i].second));
      // What was computed from the values in between is stale now.
      ++state_of(undo_[i].first).storage->version;
    }
  }

  [[nodiscard]] const char* name() const override { return kName; }
  [[nodiscard]] bool differentiates() const override { return true; }
  [[nodiscard]] bool tracks(const Value& x) const override { return tape_.tracks(x); }
  void record(const Primitive& primitive, Inputs inputs, Inputs outputs) override {
    tape_.record(running_call_name(), primitive, inputs, outputs);
  }
  void record_write(const Tensor& target) override {
    tape_.record_write(running_call_name(), target);
  }
  void record_side_effect(const Context& context, const Tensor& buffer) override {
    undo_engine_ = Access::engine(context);
    undo_.emplace_back(buffer, copy_of(*undo_engine_, view_of(buffer), buffer.dtype()));
  }

  /// Stops recording, and gives the gradients of `value`.
  NamedTensors finish(Engine& engine, const Tensor& value) {
    stop();
    const View& result = view_of(value, "the function's result");
    if (result.size() != 1 || !is_float(result.dtype)) {
      fail(
          "the function must return a float tensor of one element, got {} {}; reduce it with mean "
          "or sum",
          {result.dtype, result.shape});
    }
    if (!tracks(value)) {
      fail(
          "the function's result depends on none of the parameters; compute it from them, with "
          "convkit's operators, inside the function");
    }
    Eager b(engine);
    tape_.add_gradient(b, value, b.filled(1, result.dtype, result.shape));
    tape_.go_back(b);
    NamedTensors grads = parameters_;
    for (auto& [name, tensor] : grads) {
      const Value& grad = tape_.gradient_of(tensor);
      if (grad && is_private(grad)) {
        tensor = grad;
      } else {
        const Value source = grad ? grad : b.filled(0, tensor.dtype(), tensor.shape());
        tensor = copy_of(engine, view_of(source), source.dtype());
      }
    }
    undo_.clear();
    return grads;
  }

 private:
  NamedTensors parameters_;
  Tape tape_;
  /// Buffers and their earlier values, and the engine that copies those back.
  std::vector<std::pair<Tensor, Tensor>> undo_;
  std::shared_ptr<Engine> undo_engine_;
};

}  // namespace
}  // namespace detail

ValueAndGrad value_and_grad(const std::function<Tensor()>& function, const NamedTensors& parameters,
                            Context& context) {
  std::optional<detail::TapeRecording> recording;
  detail::run_named(detail::kName, [&] {
    if (!function) detail::fail("the function is empty");
    recording.emplace(parameters);
  });
  Tensor value = function();
  NamedTensors grads = detail::entry(detail::kName, context, [&](detail::Engine& engine) {
    return recording->finish(engine, value);
  });
  return {std::move(value), std::move(grads)};
}

}  // namespace convkit

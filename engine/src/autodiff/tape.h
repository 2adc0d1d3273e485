// A tape: a list of applied primitives, and the way back through it to the gradients.
//
// It serves eager calls, whose values are tensors, and graphs, whose values are placeholders.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "core/tensor_state.h"
#include "primitives/builder.h"

namespace convkit::detail {

class Tape {
 public:
  /// `parameters` are the values whose gradients are wanted. It keeps them alive.
  explicit Tape(std::vector<Value> parameters);

  /// Whether `x` depends on a parameter.
  [[nodiscard]] bool tracks(const Value& x) const { return number_of(x) != 0; }
  /// Notes an application, if one of its inputs is tracked. It keeps what the primitive's gradient
  /// needs, and no other operand. `name` stands for it in messages, and must outlive the tape.
  /// The nodes of its gradient get `origin`.
  void record(const char* name, const Primitive& primitive, Inputs inputs, Inputs outputs,
              const Origin* origin = nullptr);
  /// Notes that `target` is overwritten in place by `name`. From now on it is an error for a
  /// gradient to reach any view of its memory.
  void record_write(const char* name, const Tensor& target);

  /// Adds to the gradient of `x`, which is where the way back starts.
  void add_gradient(Builder& b, const Value& x, Value gradient);
  /// Goes back through all the applications, and frees each as it passes. Call it once.
  void go_back(Builder& b);
  /// The gradient of a parameter after that, or `Value{}` if none has reached it.
  [[nodiscard]] const Value& gradient_of(const Value& parameter) const;

 private:
  class Step;  // NOLINT(cppcoreguidelines-virtual-class-destructor): it is final.
  /// Numbers the tracked values. 0 stands for any other.
  using Number = std::uint32_t;

  struct SavedOperand {
    bool present = false;
    Number number = 0;
    Type type = {};
    Value saved = {};
    std::uint32_t version = 0;
  };
  struct Application {
    const char* name = "";
    const Origin* origin = nullptr;
    /// Null for what has no gradient.
    std::shared_ptr<const Primitive> primitive = {};
    std::size_t inputs = 0;
    /// The inputs, and then the outputs.
    std::vector<SavedOperand> operands = {};
  };

  /// The gradients of slices of one value. They wait until they are as large as the value, so that
  /// many small slices do not each cost a pass over all of it.
  struct Slices {
    SliceGradient adjoint;
    std::vector<Value> gradients = {};
    Index elements = 0;
  };

  [[nodiscard]] Number number_of(const Value& x) const;
  [[nodiscard]] Number parameter_number(const Value& x) const;
  Number new_number();
  Number add_opaque_node(const char* name);
  void accumulate(Builder& b, Number number, Value gradient);
  void accumulate_slice(Builder& b, const SavedOperand& whole, const Slice& slice, Value gradient);
  void add_waiting_slices(Builder& b, Number number);

  std::uint32_t serial_;
  /// Sorted by their memory. They bear no mark, since the tapes of several threads may share one.
  std::vector<Value> parameters_;
  /// Stands for all the views of parameters that were made before the tape.
  Number earlier_views_ = 0;
  std::vector<Application> nodes_;
  /// The sum so far for each number.
  std::vector<Value> gradients_;
  std::map<Number, Slices> slices_;
};

/// A number that no other tape or trace of this process has, and that is not 0.
std::uint32_t new_recording_serial();

}  // namespace convkit::detail

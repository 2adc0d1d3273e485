// A chain of element-wise functions, as an attribute of a primitive.
#pragma once

#include <array>

#include "math/map.h"
#include "primitives/builder.h"

namespace convkit::detail {

/// Each step has two of the primitive's inputs, for its `b` and its `c`, from some first input on.
/// Where such an input is left out, the step's number stands in for it.
class PostOps {
 public:
  struct Entry {
    ElementOp op = ElementOp::identity;
    bool swapped = false;
    double b = 0;
    double c = 0;
  };

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  const Entry& operator[](std::size_t index) const { return entries_[index]; }

  /// Appends a step, and its two inputs to `inputs`.
  void append(const MapStep& step, Values& inputs);
  /// Step `index` with its operands, where `inputs` starts at the chain's first input.
  [[nodiscard]] MapStep step(std::size_t index, Inputs inputs) const;
  /// The shape that `shape` and the operands broadcast to.
  [[nodiscard]] Shape broadcast(Shape shape, Views inputs, std::size_t first) const;

 private:
  std::array<Entry, kMaxSteps> entries_ = {};
  std::size_t size_ = 0;
};

/// Calls `use` with the steps on views, as `map` takes them. `use` may change them.
void with_steps(const PostOps& post_ops, Views inputs, std::size_t first,
                FunctionRef<void(std::span<Step>)> use);

struct Geometry;
/// Calls `use` with the steps as the epilogue of a window operator, which is empty if there are
/// none. Returns false, having done nothing, if the layout of an operand does not allow that.
bool with_epilogue(const Engine& engine, const PostOps& post_ops, const Geometry& geometry,
                   DType dtype, Views inputs, std::size_t first, FunctionRef<void(Epilogue)> use);

/// The gradient of the sums that `clamp` turned into the first output. It is 0 at the bounds.
Value unclamped_gradient(Backward& back, const Clamp& clamp);

}  // namespace convkit::detail

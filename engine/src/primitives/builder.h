// A builder applies primitives: at once, or by appending nodes to a graph. Gradients and composite
// operators are written once, over a builder.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include "convkit/elementwise.h"
#include "core/axes.h"
#include "kernels/element_op.h"
#include "math/reduce.h"
#include "primitives/primitive.h"
#include "primitives/views.h"

namespace convkit::detail {

/// One step of an element-wise chain: `value = op(value, b, c)`, or with `swapped`,
/// `op(b, value, c)`. `b` and `c` are values or numbers.
struct MapStep {
  ElementOp op = ElementOp::identity;
  Operand b = 0.0;
  Operand c = 0.0;
  bool swapped = false;
};

/// Where a node of a graph comes from, for messages and profiles.
struct Origin {
  std::string name;
  /// The operator, as the file calls it.
  std::string op;
};

class Builder {
 public:
  /// The most elements that `integers` and `reals` read.
  static constexpr Index kLongestList = 1 << 20;

  explicit Builder(Engine& engine) : engine_(&engine) {}
  virtual ~Builder() = default;

  [[nodiscard]] Engine& engine() const { return *engine_; }

  /// Checks the inputs, and gives all the outputs.
  Values apply_all(const Primitive& primitive, Inputs inputs);
  /// The same for the first output.
  Value apply(const Primitive& primitive, Inputs inputs);
  Value apply(const Primitive& primitive, const Value& input);

  /// Whether `x` is a tensor that is the same on every run and takes no gradient, so that its
  /// elements may become attributes.
  [[nodiscard]] virtual bool is_constant(const Value& x) const = 0;
  /// The elements of a value that must be known now, as those of a shape must.
  [[nodiscard]] virtual const View& elements(const Value& x) const = 0;
  /// Promises that the next primitive is the last to read `x`, which it may then overwrite.
  virtual void donate(const Value& /*x*/) {}
  /// Announces work on so many elements outside a primitive. While a model loads, a builder throws
  /// where that is too much.
  virtual void spend(Index /*elements*/) {}
  /// Announces that a slice's bound is clamped where `difference`, between two sizes, is 0. It is
  /// NaN for an empty slice, in which the bound makes no difference.
  virtual void note_crop(double /*difference*/) {}
  /// Sets the origin of the nodes that follow. It must outlive them.
  virtual void set_origin(const Origin* /*origin*/) {}

  /// `number` in every element.
  Value filled(double number, DType dtype, const Shape& shape);
  /// An int64 constant.
  Value integer_list(std::span<const Index> list, const Shape& shape);
  /// The int64 constant 0, 1, 2 and so on.
  Value counting(Index count);
  /// The elements of a known value, in row-major order.
  std::vector<Index> integers(const Value& x);
  std::vector<double> reals(const Value& x);

  // The commonest primitives. Those that make a view or a cast return `x` itself where there is
  // nothing to do.

  Value permute(const Value& x, const Dims& axes);
  /// `count` elements from `start` on, `step` apart. The step may be negative.
  Value slice(const Value& x, std::size_t axis, Index start, Index count, Index step = 1);
  /// A slice as ONNX and NumPy give it.
  Value slice(const Value& x, std::size_t axis, const SliceBounds& bounds);
  /// `x` repeated to the shape that it and `shape` broadcast to.
  Value broadcast(const Value& x, const Shape& shape);
  Value reshape(const Value& x, const Shape& shape);
  Value cast(const Value& x, DType dtype);
  Value concat(Inputs pieces, std::size_t axis);
  /// Joins pieces of one shape along a new axis, which may be negative.
  Value stack(Inputs pieces, Index axis);
  /// `op(a, b, c)` with broadcasting. The result is bool for a comparison. Otherwise it has the
  /// type of the first operand that is a value, apart from the condition of `where`.
  Value map(ElementOp op, const Operand& a, const Operand& b, const Operand& c = 0.0);
  // These spare each of their many callers the making and freeing of three operands.
  Value map(ElementOp op, const Value& a);
  Value map(ElementOp op, const Value& a, const Value& b);
  Value map(ElementOp op, const Value& a, double b);
  Value map(ElementOp op, double a, const Value& b);
  Value map(ElementOp op, const Value& a, const Value& b, const Value& c);
  Value map(ElementOp op, const Value& a, const Value& b, double c);
  Value map(ElementOp op, const Value& a, double b, double c);
  /// Up to `kMaxSteps` steps in one pass. A chain of several steps has no gradient, so this is for
  /// `vjp` rules; elsewhere call `map` for each step, and a plan fuses them.
  Value map_chain(const Operand& first, std::span<const MapStep> steps, DType dtype);
  /// Over the axes whose bits are set in `axes`, which keep size 1.
  Value reduce(Reduction reduction, const Value& x, unsigned axes);
  /// The adjoint of broadcasting and casting: sums `x` down to `type`.
  Value sum_to(const Value& x, const Type& type);
  /// NumPy's `matmul`, vectors included.
  Value matmul(const Value& a, const Value& b);

  /// Whether a file's slices and pads stay where they do nothing, so that a network has the same
  /// nodes at every length.
  bool keeps_crops = false;
  /// The same for every slice, reshape and broadcast of a value that is not a constant.
  bool keeps_views = false;
  /// Whether a network's layers go to XNNPACK where it serves them.
  bool prefers_xnnpack = false;

 protected:
  /// Applies a primitive that has been resolved, and whose outputs have these types.
  virtual Values make(const Primitive& primitive, Inputs inputs, const Types& types) = 0;

  Builder(const Builder&) = default;
  Builder& operator=(const Builder&) = default;

 private:
  [[nodiscard]] bool may_skip_view(const Value& x) const { return !keeps_views || is_constant(x); }
  void read(const Value& x, DType dtype, FunctionRef<void*(std::size_t)> make_room);

  Engine* engine_;
};

/// Whether two handles are the same value.
bool is_same(const Value& a, const Value& b);

}  // namespace convkit::detail

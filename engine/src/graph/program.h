// A network at one input size, as a list of primitive values with known shapes.
//
// ONNX's operators are lowered to these few kinds, which passes rewrite and a plan lays out in
// memory. A value's shape is in the file's own axis order, whatever its layout in memory.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "convkit/context.h"
#include "graph/onnx/file.h"
#include "kernels/element_op.h"
#include "window/filter.h"
#include "window/pooling.h"

namespace convkit::detail {
struct Resampling;
}

namespace convkit::detail::graph {

class PackedFilter;

/// Beside each kind: its inputs, and the fields of `Value` that it uses. `[]` may be `kNone`.
enum class Kind : std::uint8_t {
  input,     // `axis` is its place among the program's inputs.
  constant,  // `tensor`

  permute,    // x; `dims` are the axes.
  slice,      // x; along `axis`, from `dims[0]` in steps of `dims[1]`, which may be negative.
  broadcast,  // x
  reshape,    // x

  cast,          // x; for an output, `axis` is its place among the program's outputs.
  map,           // x; `chain`
  concat,        // any number; `axis`
  gather,        // x, indices of one axis; `axis`
  pad,           // x; `dims` before each axis, `mode` a PadMode, `numbers[0]` the filling.
  resample,      // x; `resampling`
  conv,          // x, weight in ONNX's order, [bias], [factor for each output channel]; `sliding`,
                 // then `clamp`, then `chain`.
  pool,          // x; `sliding`
  pool_indices,  // x; `sliding`, `mode` 1 for column-major.
  fold,          // columns as the public `fold` takes them, channels first; `sliding`
  matmul,        // a, b
  reduce,        // x; over the axes whose size becomes 1, `mode` a Reduction.
  arg_max,       // x; `axis`, which keeps size 1, `mode` 1 for the last of a tie.
  softmax,       // x; `axis`, `mode` 1 for the logarithm.
  group_norm,    // x, weight, bias; `dims[0]` groups, `numbers[0]` epsilon.
  layer_norm,    // x, weight, [bias]; from `axis` on, `numbers[0]` epsilon.
  local_norm,    // x; `dims[0]` the size, `numbers` alpha, beta and bias.

  // These are in the programs of trainable models alone.
  batch_norm,  // x, weight, bias, mean, variance; `numbers` epsilon and the batch's share.
  dropout,     // x; `numbers[0]` the ratio, `mode` 1 to drop from ones instead.
};

constexpr bool is_view(Kind kind) { return kind >= Kind::permute && kind <= Kind::reshape; }

/// Between its inputs and outputs, a program holds 16-bit floats as float32.
constexpr DType held_type(DType dtype) { return is_float(dtype) ? compute_type(dtype) : dtype; }

/// A value or a number.
struct Argument {
  Argument() = default;
  Argument(Id value) : id(value) {}
  Argument(double value) : number(value) {}

  Id id = kNone;
  double number = 0;
};

/// One element-wise function of a chain: a `Step` whose arguments are values.
struct Link {
  ElementOp op = ElementOp::identity;
  Argument b = {};
  Argument c = {};
  bool swapped = false;
};

struct Sliding {
  Window window = {};
  /// The axes that, given to `View::permuted`, show the input and the result as images.
  Dims image = {};
  Index groups = 1;
  Pooling pooling = {};
};

struct Value {
  Kind kind = Kind::input;
  DType dtype = DType::float32;
  Shape shape = {};
  std::vector<Id> inputs = {};

  std::size_t axis = 0;
  int mode = 0;
  Dims dims = {};
  std::array<double, 3> numbers = {};
  Tensor tensor = {};
  std::vector<Link> chain = {};
  Clamp clamp = {};
  std::shared_ptr<const Sliding> sliding = {};
  std::shared_ptr<const Resampling> resampling = {};
  /// A convolution's constant weights, once a plan has claimed them.
  std::shared_ptr<const PackedFilter> filter = {};

  /// The node that it comes from, and those that were fused into it.
  Id node = kNone;
  std::vector<Id> fused = {};
  /// How often other values and the outputs name it.
  Id uses = 0;

  /// Its inputs, and the values in its chain.
  [[nodiscard]] std::vector<Id> operands() const;
  /// Replaces each operand `id` by `new_ids[id]`.
  void renumber(const std::vector<Id>& new_ids);
};

struct Program {
  /// Each follows its operands. They do not move when others are added.
  std::vector<std::unique_ptr<Value>> values;
  std::vector<Id> outputs;

  [[nodiscard]] Id size() const { return static_cast<Id>(values.size()); }
  Value& operator[](Id id) { return *values[id]; }
  const Value& operator[](Id id) const { return *values[id]; }

  /// Drops what the outputs do not need, sorts the rest depth first, and counts the uses.
  void sweep();
};

/// A context whose turn the caller holds, and its engine.
struct Machine {
  Context& context;
  Engine& engine;
};

/// Computes `value`, of any kind after `Kind::broadcast`, into `y`. A reshape is copied.
void compute(const Machine& machine, const Value& value, const View& y,
             FunctionRef<View(Id)> operand);

/// `value` as a view of `x`, its input, where strides can express it. `offset` is set to the
/// distance of its first element from that of `x`, in elements; its `data` is that of `x`.
std::optional<View> view_for(const Value& value, const View& x, Index& offset);

/// Computes `value`, of any kind after `Kind::constant`, as a new tensor or a view.
Tensor evaluate(const Machine& machine, const Value& value, FunctionRef<Tensor(Id)> operand);

/// Runs a program as it stands, one new tensor after the other, with no plan.
std::vector<Tensor> interpret(const Machine& machine, const Program& program,
                              std::span<const Tensor> inputs);
/// The same, with another function in place of `evaluate`.
std::vector<Tensor> interpret(const Program& program, std::span<const Tensor> inputs,
                              FunctionRef<Tensor(const Value&, FunctionRef<Tensor(Id)>)> evaluator);

}  // namespace convkit::detail::graph

// A primitive is the one definition of an operator: its checks, its result's shape and type, its
// evaluation and its gradient. An eager call applies one, a tape stores them, and each node of a
// graph holds one. Its fields are the operator's attributes.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/access.h"
#include "core/fail.h"
#include "core/function_ref.h"
#include "core/small_vector.h"
#include "core/view.h"

namespace convkit::detail {

class Backward;
class Engine;
class PreparedCache;
class ReachFinder;
struct Band;

/// An input or output of a primitive: a tensor or, while a graph is built, a placeholder that has a
/// shape and a type but no elements. `Value{}` is an optional input that was left out.
using Value = Tensor;
using Values = SmallVector<Value, 4>;

/// A borrowed list of values.
class Inputs : public std::span<const Value> {
 public:
  Inputs() = default;
  Inputs(std::span<const Value> list) : span(list) {}
  Inputs(std::initializer_list<Value> list) : span(list.begin(), list.size()) {}
  Inputs(const std::vector<Value>& list) : span(list) {}
  Inputs(const Values& list) : span(list.data(), list.size()) {}
};

struct Type {
  DType dtype = DType::float32;
  Shape shape = {};
};
using Types = SmallVector<Type, 3>;

/// The views of a primitive's inputs or outputs. Null stands for an input that was left out.
class Views {
 public:
  Views(const View* const* views, std::size_t count) : views_(views), count_(count) {}

  [[nodiscard]] std::size_t size() const { return count_; }
  [[nodiscard]] bool has(std::size_t index) const {
    return index < count_ && views_[index] != nullptr;
  }
  const View& operator[](std::size_t index) const { return *views_[index]; }
  [[nodiscard]] Views part(std::size_t first, std::size_t count) const {
    return {views_ + first, count};
  }
  /// An optional input as the algorithms take it: with null `data` where it was left out.
  [[nodiscard]] View or_none(std::size_t index) const {
    return has(index) ? *views_[index] : View();
  }

  // These fail with a message that calls the input `name`.
  const View& required(std::size_t index, const char* name = "input") const;
  const View& floating(std::size_t index, const char* name = "input") const;
  /// An input that must have the type of `other`.
  const View& matching(std::size_t index, const char* name, const View& other,
                       const char* other_name = "input") const;

 private:
  const View* const* views_;
  std::size_t count_;
};

/// Holds the views of a list of values, which must outlive it.
class ViewsOf {
 public:
  explicit ViewsOf(Inputs values);
  operator Views() const { return {views_.data(), views_.size()}; }

 private:
  SmallVector<const View*, 8> views_;
};

/// A set of inputs or outputs has a bit for each. The last bit also stands for all later ones.
using OperandSet = std::uint32_t;
inline constexpr OperandSet kAllOperands = ~OperandSet{0};
constexpr OperandSet operand_bit(std::size_t index) {
  return OperandSet{1} << (index < 31 ? index : 31);
}

/// What a tape must keep of one application for its gradient.
struct Saved {
  OperandSet inputs = 0;
  OperandSet outputs = 0;
  /// The results count as constants, as those of a comparison do, so nothing is recorded.
  bool constant = false;
};

inline constexpr std::size_t kNoAxis = Dims::kCapacity;

/// The order in memory that a plan should give a primitive's operands. It is only a preference:
/// `eval` takes views of any strides.
struct LayoutRule {
  enum class Result : std::uint8_t {
    /// The order of the largest input.
    like_inputs,
    /// The order that the readers prefer, because the primitive copies anyway.
    as_preferred,
    row_major,
    /// With `channel_axis` fastest.
    channels_last,
  };

  Result result = Result::like_inputs;
  /// The axis that it prefers to be the fastest in its inputs.
  std::size_t channel_axis = kNoAxis;
};

/// Whether integers may pass through a primitive in place of the values that they stand for.
enum class QuantizedRule : std::uint8_t {
  /// It computes new values.
  computes,
  /// Each element of its result is the largest of some elements of its first input.
  compares,
  /// Each is an element of its first input.
  selects,
  /// Its result holds each element of each of its inputs once.
  rearranges,
};

/// Derive from `PrimitiveOf`. The first three rules are required, and the others are optional.
class Primitive {
 public:
  virtual ~Primitive() = default;

  /// Checks the attributes and the inputs, of which it may read shapes and types alone, and gives
  /// the type of each output. A mistake is `invalid_argument`.
  [[nodiscard]] virtual Types infer(Views inputs) const = 0;
  /// Computes the outputs, for inputs that `infer` has accepted. An output may be empty.
  virtual void eval(Engine& engine, Views inputs, Views outputs) const = 0;
  /// The vector-Jacobian product: gives each input that wants one its gradient, or calls
  /// `back.refuse()`. It works through a builder, so it serves a tape and a graph alike.
  virtual void vjp(Backward& back) const = 0;

  /// Calls `use` with the outputs' types and with the primitive that is to be run or stored. For
  /// one with fields that follow from its inputs' shapes, that is a copy in which they are set.
  virtual void resolved(Views inputs, FunctionRef<void(const Primitive&, const Types&)> use) const;
  /// What `vjp` reads where the inputs in `wanted` want gradients. The default is everything.
  [[nodiscard]] virtual Saved saved(OperandSet wanted) const;
  /// The result, of `shape`, as a view of the first input, where strides can express it. Its `data`
  /// stays that of `x`, and `offset` is set to the distance of its first element, in elements.
  [[nodiscard]] virtual std::optional<View> view(const View& x, const Shape& shape,
                                                 Index& offset) const;
  [[nodiscard]] virtual LayoutRule layout(Views inputs) const;
  /// The inputs that the first output may overwrite, if it is the very same view.
  [[nodiscard]] virtual OperandSet in_place() const;
  /// Whether its work grows no faster than its operands. Only these are folded while a model loads.
  [[nodiscard]] virtual bool takes_linear_time() const;
  /// The multiplications and additions of its definition, if it is a product. The default is 0.
  [[nodiscard]] virtual double flops(Views inputs, const Shape& result) const;
  /// Tells `rows` which rows of its input a band of its result reads. It returns false, as the
  /// default does, if a row of the result can depend on all of them.
  [[nodiscard]] virtual bool reach(ReachFinder& rows) const;
  /// Computes one band of the result from those rows, and may change its own fields for that. The
  /// default is `eval`.
  virtual void eval_band(Engine& engine, const Band& band, Views inputs, Views outputs);
  [[nodiscard]] virtual QuantizedRule quantized() const;
  /// A copy that has packed those of `inputs` that are constants, or null if there is nothing to
  /// do. A plan calls this once, and runs the copy.
  [[nodiscard]] virtual std::shared_ptr<const Primitive> prepare(PreparedCache& cache,
                                                                 Inputs inputs) const;

  [[nodiscard]] virtual const char* name() const = 0;
  [[nodiscard]] virtual std::shared_ptr<const Primitive> clone() const = 0;
  /// Itself if it is a `Derived`, else null.
  template <class Derived>
  [[nodiscard]] const Derived* as() const {
    return name() == &Derived::kName[0] ? static_cast<const Derived*>(this) : nullptr;
  }

 protected:
  Primitive() = default;
  Primitive(const Primitive&) = default;
  Primitive& operator=(const Primitive&) = default;
};

/// `Derived` declares `static constexpr char kName[]`.
template <class Derived>
class PrimitiveOf : public Primitive {  // NOLINT(bugprone-crtp-constructor-accessibility)
 public:
  [[nodiscard]] const char* name() const final { return &Derived::kName[0]; }
  [[nodiscard]] std::shared_ptr<const Primitive> clone() const final {
    // One type of control block serves all the primitives, which keeps the download small.
    const Primitive* copy = new Derived(static_cast<const Derived&>(*this));
    return std::shared_ptr<const Primitive>(copy);
  }
};

/// Declares the three required rules in the body of a primitive.
#define CONVKIT_PRIMITIVE_RULES                                          \
  [[nodiscard]] Types infer(Views inputs) const override;                \
  void eval(Engine& engine, Views inputs, Views outputs) const override; \
  void vjp(Backward& back) const override

/// The same for a primitive with fields that follow from its inputs' shapes. In place of `infer` it
/// defines `resolve`, which also sets those fields, and which a builder calls on a copy.
#define CONVKIT_RESOLVING_RULES(Derived)                                             \
  Types resolve(Views inputs);                                                       \
  [[nodiscard]] Types infer(Views inputs) const override {                           \
    return Derived(*this).resolve(inputs);                                           \
  }                                                                                  \
  void resolved(Views inputs, FunctionRef<void(const Primitive&, const Types&)> use) \
      const override {                                                               \
    Derived own(*this);                                                              \
    use(own, own.resolve(inputs));                                                   \
  }                                                                                  \
  void eval(Engine& engine, Views inputs, Views outputs) const override;             \
  void vjp(Backward& back) const override

}  // namespace convkit::detail

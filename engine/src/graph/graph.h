// A computation at one set of input sizes: nodes that apply primitives to values of known shapes.
//
// A value is a placeholder, or a tensor if it is a constant. Its shape does not say how it lies in
// memory: a plan decides that.
#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "graph/order.h"
#include "graph/size_tests.h"
#include "primitives/builder.h"

namespace convkit::detail::graph {

/// Thrown where a graph with a budget cannot go on: the budget is spent, or a value is not known.
struct OverBudget {};

struct Node {
  std::shared_ptr<const Primitive> primitive;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  /// Where it comes from, and the nodes that were fused into it. Null for the copy into an output.
  const Origin* origin = nullptr;
  std::vector<const Origin*> fused = {};
};

/// The builder that appends nodes. A primitive whose inputs are all constants is computed at once,
/// unless it is a `DequantizeWeight`.
class Graph final : public Builder {
 public:
  static constexpr Index kUnlimited = std::numeric_limits<Index>::max();

  /// Folding constants may read and write `budget` elements in all.
  explicit Graph(Engine& engine, Index budget = kUnlimited) : Builder(engine), budget_(budget) {}

  Value add_input(const Shape& shape, DType dtype);
  /// Each output is a copy of its own, since the caller owns it. A plan spares most of the copies.
  void add_output(const Value& value);

  Values make(const Primitive& primitive, Inputs inputs, const Types& types) override;
  [[nodiscard]] bool is_constant(const Value& x) const override;
  [[nodiscard]] const View& elements(const Value& x) const override;
  void spend(Index elements) override;
  void note_crop(double difference) override;
  void set_origin(const Origin* origin) override { origin_ = origin; }

  /// If this is set, the graph adds the tests that it makes on constants, which include sizes.
  SizeTests* size_tests = nullptr;

  /// Each node follows those whose outputs it reads, except while a pass is running.
  [[nodiscard]] const std::vector<std::unique_ptr<Node>>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<Value>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Value>& outputs() const { return outputs_; }
  /// Placeholders are numbered below this.
  [[nodiscard]] Id value_count() const { return static_cast<Id>(values_.size()); }

  /// The node that computes `x`; null for an input, a constant or no value.
  [[nodiscard]] Node* producer(const Value& x) const;
  /// The primitive of that node, if it is a `P` and `x` is its first output.
  template <class P>
  [[nodiscard]] const P* made_by(const Value& x) const {
    const Node* node = producer(x);
    return node != nullptr && is_same(node->outputs[0], x) ? node->primitive->as<P>() : nullptr;
  }
  /// How often nodes read the placeholder `x`.
  [[nodiscard]] Id uses(const Value& x) const;

  /// Gives `node` another primitive and inputs, whose outputs have the same types.
  void update(Node& node, const Primitive& primitive, Inputs inputs);
  /// Calls `rule` on each node in turn. Where that returns a value, the nodes that read the first
  /// output read that value instead. Then it removes what is dead.
  void rewrite(FunctionRef<Value(const Node&)> rule);
  /// Drops the nodes that no output needs, sorts the rest depth first from each output in turn, and
  /// counts the uses.
  void remove_dead_nodes();

 private:
  struct ValueInfo {
    Id node = kNone;
    Id uses = 0;
  };

  Values append(const Primitive& primitive, Inputs inputs, const Types& types);
  Value new_placeholder(const Type& type, Id node);
  void count_uses(Inputs values);
  /// Takes back a use of each value, and those of the nodes that are then no longer needed.
  void release(std::vector<Value> values);
  [[nodiscard]] bool is_dead(const Node& node) const;

  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<ValueInfo> values_;
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
  Index budget_;
  const Origin* origin_ = nullptr;
};

/// A placeholder's number, or `kNone` for a constant or no value.
Id id_of(const Value& x);

}  // namespace convkit::detail::graph

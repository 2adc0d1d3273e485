// Lowers a network's nodes to primitives, through a builder: into a graph, or at once on tensors.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "model/network.h"
#include "primitives/quantized_weight.h"

namespace convkit::detail::model {

class Call;

/// The most iterations of all the `Loop` and `Scan` nodes of one run together, and the most tensors
/// in a sequence.
inline constexpr Index kMostIterations = 250'000;

/// What a name holds: a tensor, or a sequence of them.
struct Item {
  Item() = default;
  Item(Value value) : tensor(std::move(value)) {}
  explicit Item(std::vector<Value> list);

  [[nodiscard]] bool is_sequence() const { return list_ != nullptr; }
  [[nodiscard]] std::span<const Value> sequence() const { return {list_->data(), length_}; }
  /// This sequence with `value` at its end. Appending to the newest one takes constant time.
  [[nodiscard]] Item appended(Value value) const;

  Value tensor;

 private:
  /// Sequences that grew from one another share a list.
  std::shared_ptr<std::vector<Value>> list_;
  std::size_t length_ = 0;
};

/// A network's weights, and what follows from them alone, by name. Lowering adds the latter, so
/// that the plans of all input sizes share it.
class Constants {
 public:
  explicit Constants(const Network& network);

  [[nodiscard]] Tensor get(Id name) const;
  void set(Id name, const Tensor& tensor);
  /// What `make` gave for that node before, or else what it gives now.
  Tensor once(const Node& node, FunctionRef<Tensor()> make);
  /// The quantised weight that a name stands for in place of a tensor, or null.
  [[nodiscard]] const QuantizedWeight* quantized(Id name) const;
  /// Keeps `weight` under `key`, unless one is there already, and returns the one that is.
  const QuantizedWeight& keep(Id key, const QuantizedWeight& weight);

 private:
  mutable std::mutex mutex_;
  std::vector<Tensor> tensors_;
  /// By name, and beyond the names, by the node that holds one.
  std::map<Id, QuantizedWeight> quantized_;
  /// `make` may call `get`, so these have a mutex of their own.
  std::mutex once_mutex_;
  std::map<Id, Tensor> by_node_;
};

/// Decides, body by body, how an `If`, a `Loop` or a `Scan` goes on.
class ControlFlow {
 public:
  ControlFlow() = default;
  ControlFlow(const ControlFlow&) = delete;
  ControlFlow& operator=(const ControlFlow&) = delete;
  virtual ~ControlFlow() = default;

  /// Takes the outputs of the body that ran last, if one did. Then it sets the inputs of the body
  /// that must run next and returns that, or gives the node's outputs and returns null.
  virtual const Body* next(Call& call) = 0;
};

/// What lowering for a training run needs and yields.
struct Training {
  /// The name of each running statistic, and its value after the run.
  std::vector<std::pair<Id, Value>> updates;
};

/// The values of the names so far, and the way from nodes to further ones.
class Lowering {
 public:
  /// A node that cannot take its inputs is named in an error, whose code is `mismatch`.
  Lowering(Builder& builder, const Network& network, Constants& constants, ErrorCode mismatch)
      : b(builder), network(network), constants_(constants), mismatch_(mismatch) {
    b.prefers_xnnpack = network.algorithm == Algorithm::xnnpack;
  }

  /// Sets the network's inputs, in their order and any of their types, and its seed.
  void bind(Inputs inputs, const Value& seed);
  /// What `name` has been set to, or else its constant. It is empty for `kNone`.
  const Item& get(Id name);
  void set(Id name, Item item) { items_[name] = std::move(item); }
  void erase(Id name) { items_.erase(name); }
  void clear() { items_.clear(); }

  /// Lowers a node whose inputs have values, and its bodies as far as they run.
  void lower(const Node& node);
  void lower(const Body& body);
  /// Lowers a node. For one with bodies, it returns the call that `next` goes on with.
  std::unique_ptr<Call> start(const Node& node);
  /// The body that must run now, or null if the node is done.
  const Body* next(Call& call);
  /// What `make` derives from the inputs of `node` at `places`, such as a rearranged weight. If
  /// they are constants, all plans share one result. A node can have one such value.
  Value derived(const Node& node, std::span<const std::size_t> places, FunctionRef<Value()> make);
  /// The same for a quantised weight, which it dequantises. A constant stays quantised in a graph.
  Value dequantized(const Node& node, std::span<const std::size_t> places,
                    FunctionRef<QuantizedWeight()> make);
  /// The quantised weight that `name` stands for, or null.
  [[nodiscard]] const QuantizedWeight* quantized(Id name) const {
    return constants_.quantized(name);
  }
  /// Whether the inputs of `node` at `places` follow from the weights alone.
  bool are_weights(const Node& node, std::span<const std::size_t> places);
  /// Counts an iteration of a loop against the limit.
  void count_iteration();

  Builder& b;
  const Network& network;
  /// Null unless batch normalisation and dropout are to behave as in training.
  Training* training = nullptr;

 private:
  /// Runs `step`, and puts the node's name in front of its errors.
  void as_node(const Node& node, FunctionRef<void()> step);

  Constants& constants_;
  ErrorCode mismatch_;
  std::map<Id, Item> items_;
  Index iterations_ = 0;
  /// Set while a node of constants is lowered, whose results must be tensors.
  bool folds_ = false;
  /// The quantised weights that such nodes have read, in float32.
  std::map<Id, Item> folded_;
};

}  // namespace convkit::detail::model

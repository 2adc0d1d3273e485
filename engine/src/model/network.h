// A network without sizes: its nodes in an order that can run, its weights, inputs and outputs. A
// reader of a file format makes one, and so does a trace.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "convkit/model.h"
#include "graph/order.h"
#include "primitives/builder.h"

namespace convkit::detail::model {

using graph::Id;
using graph::kNone;

struct OperatorDefinition;

/// How deep branches, loops and calls of local functions may nest.
inline constexpr int kDeepestNesting = 32;

struct Attribute {
  enum class Type : std::uint8_t { real = 1, integer, text, tensor, graph, reals, integers, texts };

  std::string name;
  Type type = {};
  /// Also the place of a named choice in its list, a `DType`, a tensor's place in the network's
  /// `weights`, or a graph's place in the node's `bodies`.
  std::vector<Index> integers = {};
  std::vector<double> reals = {};
  /// One for `Type::text`.
  std::vector<std::string> texts = {};

  bool operator==(const Attribute&) const = default;
};

struct Node;

/// The main graph, a branch, or the body of a loop. All of a network's names are distinct,
/// whichever body defines them.
struct Body {
  std::vector<Node> nodes;
  std::vector<Id> inputs;
  std::vector<Id> outputs;
  /// Of a branch or a loop's body: what is declared of each output, with 0 for an open size.
  std::vector<Type> declared_outputs;
};

struct Node {
  /// Its name is its own, or else that of its first output.
  Origin origin;
  /// Null for an operator that convkit lacks.
  const OperatorDefinition* definition = nullptr;
  /// Which version of its operator it means.
  Index version = 0;
  /// A number that no other node of the network has.
  Id serial = 0;
  /// `kNone` for one that is left out.
  std::vector<Id> inputs;
  std::vector<Id> outputs;
  std::vector<Attribute> attributes;
  std::vector<Body> bodies;
  /// The names from outside that its bodies read, and the run's seed if it reads that.
  std::vector<Id> captures;
  /// The algorithm that a traced convolution was given.
  Algorithm algorithm = Algorithm::automatic;
  /// Whether its second input is a weight that `as_panels` has cut.
  bool reads_panels = false;

  [[nodiscard]] const Attribute* attribute(std::string_view wanted) const;
};

/// A constant with a name, or the tensor in an attribute.
struct Weight {
  /// 16-bit floats are widened to float32. It is absent if no output needs it.
  Tensor tensor;
  Id name = kNone;
};

struct Name {
  std::string text;
  /// Whether the main graph defines it, and not a branch, a loop or a function.
  bool is_public = false;
  /// Whether an output depends on it.
  bool is_needed = false;
  /// 4 or 2 for integers of so few bits. They are held as int8 or uint8.
  std::uint8_t packed_bits = 0;
};

struct Network {
  /// The size of what it was made from, which bounds the work of loading it.
  Index bytes = 0;
  std::vector<Name> names;
  std::vector<Weight> weights;
  Body graph;
  /// The name of an int64 scalar that each run defines, for random numbers.
  Id seed = kNone;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  /// For each output, whether its type is declared.
  std::vector<bool> typed_outputs;
  /// The names of all that the main graph's nodes compute, needed or not.
  std::vector<std::string> values;
  /// What its maker has noted, such as the names of its classes.
  std::map<std::string, std::string> metadata;
  /// The inputs that the chosen outputs do not need. A run accepts them, and ignores them.
  std::vector<std::string> unused_inputs;
  /// Whether the caller has chosen other outputs or input shapes than it was made with.
  bool is_overridden = false;
  /// Whether its weights may change.
  bool is_trainable = false;
  /// What its convolutions and pools are lowered with.
  Algorithm algorithm = Algorithm::automatic;

  /// `named` in the order of `inputs`, checked. An error names what the network expects.
  [[nodiscard]] std::vector<Tensor> checked_inputs(const NamedTensors& named) const;
  /// Its two halves, which allocate nothing. The second takes the tensors in that order.
  void check_input_names(const NamedTensors& named) const;
  void check_inputs(Inputs given) const;
  /// The type in which output `index` is returned, which was computed as `computed`.
  [[nodiscard]] DType output_type(std::size_t index, DType computed) const;
};

/// Text from a network, made fit for a message: short, and without control characters.
std::string printable(std::string_view text);

/// Between its inputs and outputs, a model holds 16-bit floats as float32.
constexpr DType held_type(DType dtype) { return is_float(dtype) ? compute_type(dtype) : dtype; }

}  // namespace convkit::detail::model

// An ONNX graph at one set of input sizes, before it is written.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include "graph/named_graph.h"
#include "onnx/file.h"

namespace convkit::detail::onnx {

/// The attributes of a node.
struct Attributes {
  Attributes& integer(const char* name, Index value);
  Attributes& real(const char* name, double value);
  Attributes& text(const char* name, std::string_view value);
  Attributes& integers(const char* name, const Dims& values);
  Attributes& texts(const char* name, std::span<const char* const> values);
  bool operator==(const Attributes&) const = default;

  std::vector<Attribute> list;
  Algorithm algorithm = Algorithm::automatic;
};

struct ExportGraph {
  /// Stands for an entry of `shorthands` that has none.
  static constexpr Index kNoShorthand = std::numeric_limits<Index>::min() + 1;

  /// An input, an initializer or the output of a node.
  struct Wire {
    Type type;
    /// The name that it should have, if any.
    std::string name = {};
    Tensor constant = {};
    /// For a list of sizes: what its reader would take to mean the same as each entry, such as
    /// Reshape's 0 for the size of its input. A shorthand may hold at all sizes where its entry
    /// does not.
    std::vector<Index> shorthands = {};
    /// Whether one of its entries may be -1, for its reader to work out.
    bool may_infer = false;
  };
  struct Node {
    const char* op;
    /// Places in `wires`, or `kNone`.
    std::vector<Id> inputs;
    std::vector<Id> outputs;
    Attributes attributes;
  };

  /// The first `inputs` of them are the inputs, and then the weights that have names.
  std::vector<Wire> wires;
  Id inputs = 0;
  std::vector<Node> nodes;
  /// Each is computed by a node, and has its name.
  std::vector<Id> outputs;
};

/// Applies the export rules to each node. With `is_dynamic`, they write nothing that holds for
/// these sizes alone where they have the choice.
ExportGraph draft_of(const graph::NamedGraph& source, bool is_dynamic);

}  // namespace convkit::detail::onnx

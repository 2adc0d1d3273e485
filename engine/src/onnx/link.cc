// Turns the names in a file into graphs that can run.
#include <algorithm>

#include "onnx/file.h"
#include "onnx/operators/definition.h"

namespace convkit::detail::onnx {
namespace {

class Linker {
 public:
  Linker(File& file, Refusals& refusals)
      : file_(file), refusals_(refusals), sources_(file.names.size()) {}

  void link() {
    if (file_.graph.outputs.empty()) fail(ErrorCode::bad_model, "the graph has no outputs");
    for (const StoredWeight& weight : file_.stored_weights) define(weight.name, nullptr, kNone);
    define(file_.seed, &file_.graph, kNone);
    sort_body(file_.graph);
    for (const StoredWeight& weight : file_.stored_weights) {
      note_type(weight.name, weight.stored);
      if (weight.name != kNone) file_.names[weight.name].packed_bits = weight.packed_bits;
    }
    for (std::size_t i = 0; i < file_.inputs.size(); ++i)
      note_type(file_.graph.inputs[i], file_.inputs[i].dtype);
    check_body(file_.graph);
  }

 private:
  struct Source {
    bool is_defined = false;
    /// Null for a weight.
    const Body* body = nullptr;
    /// `kNone` for an input or a weight.
    Id node = kNone;
    /// The 16-bit float type that the file gives it, if it does. A run holds it as float32.
    std::optional<DType> half = {};
  };

  void note_type(Id name, std::optional<DType> dtype) {
    if (name != kNone && dtype && held_type(*dtype) != dtype) sources_[name].half = dtype;
  }

  /// Follows 16-bit floats through a node, so that a `CastLike` can round to its target's type.
  void follow_halves(Node& node) {
    using Role = InputRule::Role;
    if (node.origin.op == "CastLike" && node.inputs.size() == 2 && node.inputs[1] != kNone) {
      if (const std::optional<DType> half = sources_[node.inputs[1]].half) {
        node.attributes.push_back({"to", Attribute::Type::integer, {static_cast<Index>(*half)}});
      }
    }
    const Attribute* to = node.attribute("to");
    std::optional<DType> dtype;
    if (to != nullptr && to->integers.size() == 1) dtype = static_cast<DType>(to->integers[0]);
    for (std::size_t place = 0; place < node.inputs.size() && !dtype; ++place) {
      const Role role = node.definition->role(place);
      const bool passes_type =
          role == Role::typed || role == Role::floating || role == Role::passed;
      if (passes_type && node.inputs[place] != kNone) dtype = sources_[node.inputs[place]].half;
    }
    for (const Id name : node.outputs) note_type(name, dtype);
  }

  /// Follows integers of 4 or 2 bits through a node, so that a zero point tells its range.
  void follow_packed_bits(const Node& node) {
    constexpr std::string_view kKeepTheirType[] = {
        "Identity", "Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "Pad",
        "Slice",    "Gather",  "Concat",    "Split",   "Expand",  "Tile"};
    const auto bits_of = [&](std::size_t place) -> std::uint8_t {
      const bool is_given = place < node.inputs.size() && node.inputs[place] != kNone;
      return is_given ? file_.names[node.inputs[place]].packed_bits : 0;
    };
    const std::string& op = node.origin.op;
    const Attribute* value = node.attribute("value");
    std::uint8_t bits = std::ranges::count(kKeepTheirType, op) > 0 ? bits_of(0) : 0;
    if (op == "QuantizeLinear") {
      const Attribute* type = node.attribute("output_dtype");
      Index code = type != nullptr && !type->integers.empty() ? type->integers[0] : 0;
      bits = std::max(bits_of(2), unpack_type_code(code));
    } else if (value != nullptr && value->type == Attribute::Type::tensor &&
               !value->integers.empty()) {
      bits = file_.stored_weights[static_cast<std::size_t>(value->integers[0])].packed_bits;
    } else if (op == "CastLike" && bits_of(1) != 0) {
      refusals_.add(format("a CastLike to integers of {} bits", {bits_of(1)}));
    }
    for (const Id name : node.outputs) {
      if (name != kNone) file_.names[name].packed_bits = bits;
    }
  }

  /// Gives each of `to` the narrow type of its counterpart in `from`.
  void pass_types(std::span<const Id> from, std::span<const Id> to) {
    for (std::size_t i = 0; i < std::min(from.size(), to.size()); ++i) {
      if (from[i] == kNone || to[i] == kNone) continue;
      file_.names[to[i]].packed_bits = file_.names[from[i]].packed_bits;
      sources_[to[i]].half = sources_[from[i]].half;
    }
  }

  void define(Id name, const Body* body, Id node) {
    if (name == kNone) return;
    if (sources_[name].is_defined) {
      fail(ErrorCode::bad_model, "tensor '{}' is defined twice",
           {printable(file_.names[name].text)});
    }
    sources_[name] = {true, body, node};
  }

  static void for_each_read(const Node& node, FunctionRef<void(Id)> visit) {
    for (const auto* names : {&node.inputs, &node.captures}) {
      for (const Id name : *names) {
        if (name != kNone) visit(name);
      }
    }
  }

  /// Keeps the nodes that the outputs need, in an order that can run. Returns the names that they
  /// read from the bodies around it.
  std::vector<Id> sort_body(Body& body) {
    for (const Id name : body.inputs) define(name, &body, kNone);
    std::vector<Id> all;
    for (const Node& node : body.nodes) {
      for (const Id name : node.outputs) define(name, &body, static_cast<Id>(all.size()));
      all.push_back(static_cast<Id>(all.size()));
    }
    for (Node& node : body.nodes) {
      for (Body& inner : node.bodies) {
        for (const Id name : sort_body(inner)) node.captures.push_back(name);
      }
      if (node.definition != nullptr && node.definition->behaviour == Behaviour::random) {
        node.captures.push_back(file_.seed);
      }
    }
    const auto maker = [&](Id name) {
      return sources_[name].body == &body ? sources_[name].node : kNone;
    };
    const auto sorted = [&](const std::vector<Id>& roots) {
      graph::Order order =
          graph::dependency_order(all.size(), roots, [&](Id node, std::vector<Id>& list) {
            for_each_read(body.nodes[node], [&](Id name) { list.push_back(maker(name)); });
          });
      if (order.in_cycle != kNone) {
        fail(ErrorCode::bad_model, "the graph has a cycle through node '{}'",
             {printable(body.nodes[order.in_cycle].origin.name)});
      }
      return std::move(order.items);
    };
    sorted(all);  // A cycle is damage even where no output needs it.
    std::vector<Id> roots = body.outputs;
    for (Id& root : roots) root = maker(root);
    std::vector<Node> nodes;
    for (const Id node : sorted(roots)) nodes.push_back(std::move(body.nodes[node]));
    body.nodes = std::move(nodes);

    std::vector<Id> captures;
    const auto capture = [&](Id name) {
      const Source& source = sources_[name];
      if (source.is_defined && source.body != nullptr && source.body != &body) {
        captures.push_back(name);
      }
    };
    for (const Node& node : body.nodes) for_each_read(node, capture);
    for (const Id name : body.outputs) capture(name);
    return captures;
  }

  void check_body(Body& body) {
    const auto need = [&](Id name) {
      if (!sources_[name].is_defined) {
        fail(ErrorCode::bad_model, "tensor '{}' is read but never defined",
             {printable(file_.names[name].text)});
      }
      file_.names[name].is_needed = true;
    };
    for (const Id name : body.outputs) need(name);
    for (Node& node : body.nodes) {
      for_each_read(node, need);
      if (node.definition == nullptr) {
        refusals_.add(format("the operator {}", {printable(node.origin.op)}));
      } else if (node.version >= kFirstOpset) {
        // The operators of older opsets have other inputs: their nodes are refused, not damaged.
        check_node(file_, node, refusals_);
        follow_halves(node);
        follow_packed_bits(node);
      } else {
        refusals_.add(
            format("opset {} (it reads {} to {})", {node.version, kFirstOpset, kLastOpset}));
      }
      for (Body& inner : node.bodies) {
        // The first input of an old Scan, and the first output of a Loop's body, have no
        // counterpart.
        const auto past_first = [](std::span<const Id> names, bool skips) {
          return names.subspan(skips && !names.empty() ? 1 : 0);
        };
        pass_types(past_first(node.inputs, node.origin.op == "Scan" && node.version < 9),
                   inner.inputs);
        check_body(inner);
        pass_types(past_first(inner.outputs, node.origin.op == "Loop"), node.outputs);
      }
    }
  }

  File& file_;
  Refusals& refusals_;
  std::vector<Source> sources_;
};

}  // namespace

void link(File& file, Refusals& refusals) { Linker(file, refusals).link(); }

}  // namespace convkit::detail::onnx

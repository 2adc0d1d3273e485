#include "onnx/export/drafts.h"

#include <algorithm>
#include <array>

#include "primitives/eager.h"
#include "primitives/prepared.h"

namespace convkit::detail::onnx {
namespace {

bool is_op(const ExportGraph::Node& node, std::string_view op) { return node.op == op; }

/// Finds, for each wire of a whole draft, what stands for it in another.
class Alignment {
 public:
  Alignment(Engine& engine, const ExportGraph& whole, const ExportGraph& other)
      : twins(whole.wires.size()),
        b_(engine),
        whole_(whole),
        other_(other),
        places_(whole.wires.size(), kNone) {}

  std::optional<Dependence> align() {
    for (Id wire = 0; wire < whole_.inputs; ++wire) {
      if (!is_like(wire, wire)) return Dependence{"the choice", "the weights"};
      pair(wire, wire);
    }
    std::size_t next = 0;
    for (std::size_t i = 0; i < whole_.nodes.size(); ++i) {
      const ExportGraph::Node& node = whole_.nodes[i];
      const char* difference =
          next < other_.nodes.size() ? compare(node, other_.nodes[next]) : "the use";
      if (difference == nullptr) {
        pair(node.inputs, other_.nodes[next].inputs);
        pair(node.outputs, other_.nodes[next++].outputs);
      } else if (whole_.nodes.size() - i <= other_.nodes.size() - next || !skip(node)) {
        return Dependence{difference, node.op};
      }
    }
    if (next < other_.nodes.size()) return Dependence{"the use", other_.nodes[next].op};
    const auto is_twin = [&](Id own, Id twin) {
      return places_[own] == twin && whole_.wires[own].name == other_.wires[twin].name;
    };
    if (std::ranges::equal(whole_.outputs, other_.outputs, is_twin)) return std::nullopt;
    return Dependence{"the choice", "the outputs"};
  }

  std::vector<ExportGraph::Wire> twins;

 private:
  [[nodiscard]] bool is_like(Id own, Id twin) const {
    if (own == kNone || twin >= other_.wires.size()) return own == twin;
    if (places_[own] != kNone) return places_[own] == twin;
    const ExportGraph::Wire& a = whole_.wires[own];
    const ExportGraph::Wire& b = other_.wires[twin];
    return !a.constant == !b.constant && a.type.dtype == b.type.dtype &&
           a.type.shape.size() == b.type.shape.size() && a.shorthands.size() == b.shorthands.size();
  }

  /// Returns what differs between two nodes, or null.
  [[nodiscard]] const char* compare(const ExportGraph::Node& node,
                                    const ExportGraph::Node& twin) const {
    const auto are_like = [&](Id own, Id other) { return is_like(own, other); };
    if (!is_op(twin, node.op) || !std::ranges::equal(node.inputs, twin.inputs, are_like))
      return "the use";
    if (is_op(node, "Slice") && !same_elements(b_.engine(), whole_.wires[node.inputs[3]].constant,
                                               other_.wires[twin.inputs[3]].constant)) {
      return "the axis";
    }
    if (twin.attributes != node.attributes) return "an option";
    return std::ranges::equal(node.outputs, twin.outputs, are_like) ? nullptr : "the rank";
  }

  void pair(Id own, Id twin) {
    if (own == kNone) return;
    places_[own] = twin;
    twins[own] = other_.wires[twin];
  }
  void pair(const std::vector<Id>& own, const std::vector<Id>& twins_of_own) {
    for (std::size_t i = 0; i < own.size(); ++i) pair(own[i], twins_of_own[i]);
  }

  /// Gives a node that the other draft lacks the sizes with which it does nothing, if there are
  /// any.
  bool skip(const ExportGraph::Node& node) {
    if (places_[node.inputs[0]] == kNone) return false;
    const Shape shape = twins[node.inputs[0]].type.shape;
    for (const Id wire : node.inputs) {
      if (wire != kNone && places_[wire] == kNone) twins[wire] = whole_.wires[wire];
    }
    const auto first_entry = [&](std::size_t place) {
      return b_.integers(twins[node.inputs[place]].constant)[0];
    };
    const auto set = [&](std::size_t place, std::span<const Index> list) {
      ExportGraph::Wire& wire = twins[node.inputs[place]];
      wire.constant = b_.integer_list(list, wire.type.shape);
      std::ranges::fill(wire.shorthands, ExportGraph::kNoShorthand);
    };
    if (is_op(node, "Pad")) {
      set(1, std::vector<Index>(2 * shape.size()));
    } else if (is_op(node, "Slice") && first_entry(4) == 1) {
      set(1, std::array{Index{0}});
      set(2, std::array{shape[static_cast<std::size_t>(first_entry(3))]});
    } else if (is_op(node, "Resize") && node.inputs.size() == 4) {
      set(3, shape);
    } else {
      return false;
    }
    pair(node.outputs[0], places_[node.inputs[0]]);
    return true;
  }

  Eager b_;
  const ExportGraph& whole_;
  const ExportGraph& other_;
  std::vector<Id> places_;
};

void append(std::vector<Samples>& samples, std::span<const Index> values) {
  samples.resize(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) samples[i].push_back(values[i]);
}

/// Finds a formula for each size. With `may_infer`, one of them can be left to the reader as -1.
bool fit_list(SizeFitter& fitter, const std::vector<Samples>& sizes, bool may_infer,
              std::vector<SizeFormula>& formulas) {
  std::size_t inferred = sizes.size();
  bool is_needed = false;
  for (const Samples& size : sizes) {
    std::optional<SizeFormula> found = fitter.fit(size);
    if (!found && (!may_infer || is_needed)) return false;
    // The entry that is left to the reader is the one without a formula, or else the last.
    if (may_infer && varies(size) && !is_needed) inferred = formulas.size();
    is_needed = is_needed || !found;
    if (found) fitter.learn(*found);
    formulas.push_back(found.value_or(SizeFormula{}));
  }
  if (inferred < sizes.size()) formulas[inferred] = {SizeFormula::Op::number, {-1}};
  return true;
}

}  // namespace

void Dependence::refuse() const {
  fail(ErrorCode::unsupported,
       "{} of {} depends on the dynamic axes in a way that a model cannot follow; give those axes "
       "fixed sizes",
       {what, op});
}

Value corner_of(Engine& engine, const Tensor& constant) {
  Eager b(engine);
  Value first = constant;
  for (std::size_t axis = 0; axis < constant.shape().size(); ++axis)
    first = b.slice(first, axis, 0, 1);
  return b.reshape(first, {});
}

Drafts::Drafts(ExportGraph whole) : draft(std::move(whole)), wires(draft.wires.size()) {}

std::optional<Dependence> Drafts::add(Engine& engine, const ExportGraph& other,
                                      const Probe& probe) {
  Alignment alignment(engine, draft, other);
  if (const auto difference = alignment.align()) return difference;
  Eager b(engine);
  for (const ExportGraph::Node& node : draft.nodes) {
    for (const Id wire : node.inputs) {
      if (wire == kNone || !draft.wires[wire].shorthands.empty()) continue;
      const Tensor& own = draft.wires[wire].constant;
      const Tensor& twin = alignment.twins[wire].constant;
      if (same_elements(engine, own, twin)) continue;
      // One number in every element can fill any shape.
      const auto is_filled = [&](const Tensor& constant) {
        return same_elements(engine, constant,
                             b.broadcast(corner_of(engine, own), constant.shape()));
      };
      if (own.size() == 0 || !is_filled(own) || !is_filled(twin))
        return Dependence{"a constant or a number", node.op};
      wires[wire].is_fill = true;
    }
  }
  for (Id wire = 0; wire < wires.size(); ++wire) {
    const ExportGraph::Wire& twin = alignment.twins[wire];
    append(wires[wire].axes, twin.type.shape);
    if (twin.shorthands.empty()) continue;
    append(wires[wire].entries, b.integers(twin.constant));
    append(wires[wire].shorthands, twin.shorthands);
  }
  probes.push_back(probe);
  return std::nullopt;
}

bool Drafts::does_nothing(const ExportGraph::Node& node) const {
  return (is_op(node, "Reshape") || is_op(node, "Expand")) &&
         draft.wires[node.outputs[0]].name.empty() &&
         wires[node.inputs[0]].axes == wires[node.outputs[0]].axes;
}

Index Drafts::largest_fill() const {
  Index largest = 0;
  for (const Wire& wire : wires) {
    Index count = wire.is_fill ? 1 : 0;
    for (const Samples& size : wire.axes) count *= std::max<Index>(size[0], 1);
    largest = std::max(largest, count);
  }
  return largest;
}

std::optional<Dependence> Drafts::fit(Formulas& formulas, std::set<Probe>& wanted) const {
  SizeFitter fitter(probes);
  const auto learn_sizes = [&](Id wire) {
    for (std::size_t axis = 0; axis < wires[wire].axes.size(); ++axis)
      fitter.learn({SizeFormula::Op::size, wires[wire].axes[axis], {}, wire, axis});
  };
  const auto fit_constant = [&](const ExportGraph::Node& node, Id wire) {
    std::vector<Samples> sizes = wires[wire].is_fill ? wires[wire].axes : wires[wire].entries;
    if (formulas.contains(wire) || std::ranges::none_of(sizes, varies)) return true;
    for (std::size_t i = 0; i < wires[wire].shorthands.size(); ++i) {
      const Samples& shorthand = wires[wire].shorthands[i];
      if (varies(sizes[i]) && !varies(shorthand) && shorthand[0] != ExportGraph::kNoShorthand)
        sizes[i] = shorthand;
    }
    const bool may_infer = draft.wires[wire].may_infer;
    if (fit_list(fitter, sizes, may_infer, formulas[wire])) return true;
    // Amounts and bounds often follow from the size that the result is meant to have.
    for (const Samples& size : wires[node.outputs[0]].axes) {
      if (const auto found = fitter.fit(size)) fitter.learn(*found);
    }
    formulas[wire].clear();
    return fit_list(fitter, sizes, may_infer, formulas[wire]);
  };

  formulas.clear();
  std::optional<Dependence> failure;
  for (Id wire = 0; wire < draft.inputs; ++wire) learn_sizes(wire);
  for (const ExportGraph::Node& node : draft.nodes) {
    if (failure || does_nothing(node)) continue;
    for (const Id wire : node.inputs) {
      if (wire != kNone && !fit_constant(node, wire)) failure = Dependence{"a size", node.op};
    }
    for (const Id wire : node.outputs) learn_sizes(wire);
  }
  wanted = std::move(fitter.wanted);
  return failure;
}

}  // namespace convkit::detail::onnx

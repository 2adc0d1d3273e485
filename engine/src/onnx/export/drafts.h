// The drafts of one function at many sizes of its dynamic axes, held as one draft with samples.
#pragma once

#include <map>
#include <optional>

#include "onnx/export/draft.h"
#include "onnx/export/size_formula.h"

namespace convkit::detail::onnx {

/// What keeps one model from serving every size, such as "an option" of "Conv".
struct Dependence {
  const char* what;
  const char* op;

  /// Fails with `unsupported`.
  [[noreturn]] void refuse() const;
};

class Drafts {
 public:
  /// What one wire is at each probe.
  struct Wire {
    std::vector<Samples> axes = {};
    /// For a list of sizes: each entry, and its shorthand.
    std::vector<Samples> entries = {};
    std::vector<Samples> shorthands = {};
    /// For another constant: whether it is one number in a shape that varies.
    bool is_fill = false;
  };
  /// For each constant that varies, a formula for each of its entries, or for each axis of a fill.
  using Formulas = std::map<Id, std::vector<SizeFormula>>;

  /// `whole` is the draft that gives the nodes.
  explicit Drafts(ExportGraph whole);

  /// Adds a draft's samples, or says how it differs. The draft may lack pads, slices and resizes,
  /// which a function is free to skip where they would do nothing.
  std::optional<Dependence> add(Engine& engine, const ExportGraph& other, const Probe& probe);
  /// Fills in `formulas`, or says what has none. It may then still want further probes.
  std::optional<Dependence> fit(Formulas& formulas, std::set<Probe>& wanted) const;

  /// Whether a node only hands on its input, at every probe.
  [[nodiscard]] bool does_nothing(const ExportGraph::Node& node) const;
  /// The most elements that a fill has at the example, or 0 if there is no fill.
  [[nodiscard]] Index largest_fill() const;

  ExportGraph draft;
  std::vector<Wire> wires;
  std::vector<Probe> probes;
};

/// The first element of a constant that has one, as a scalar.
Value corner_of(Engine& engine, const Tensor& constant);

}  // namespace convkit::detail::onnx

// Finds how a size follows the dynamic axes, from its values at many sizes of those.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "core/index.h"
#include "graph/order.h"

namespace convkit::detail::onnx {

/// A size at each probe. The first probe is the example.
using Samples = std::vector<Index>;
/// The size of each dynamic axis at one probe.
using Probe = std::vector<Index>;

bool varies(const Samples& size);

/// Arithmetic on the sizes of values.
struct SizeFormula {
  /// `quotient` rounds down. `lookup` is `table[operand mod table.size()]`.
  enum class Op : std::uint8_t { number, size, add, sub, mul, quotient, min, max, lookup };

  Op op = Op::number;
  /// What it gives at each probe.
  Samples values;
  std::vector<SizeFormula> operands = {};
  /// For `size`: the wire and the axis that have it.
  graph::Id wire = graph::kNone;
  std::size_t axis = 0;
  std::vector<Index> table = {};
};

/// It tries lines, roundings to any multiple, caps and short periods, of one known size or of the
/// sum, difference, product, smaller or larger of two. A formula must hold at every probe.
class SizeFitter {
 public:
  explicit SizeFitter(const std::vector<Probe>& probes) : probes_(probes) {}

  /// Lets later formulas use this one, unless it is constant or known already.
  void learn(const SizeFormula& formula);
  /// The simplest formula that gives `size`, if the probes leave no doubt about it.
  std::optional<SizeFormula> fit(const Samples& size);

  /// Further probes that would settle a formula, or check it where it is most likely to fail.
  std::set<Probe> wanted;

 private:
  using Indices = std::vector<std::size_t>;
  /// In the order in which they are tried.
  enum class Form : std::uint8_t { same, line, rounding, periodic };

  std::optional<SizeFormula> fit(const Samples& size, const SizeFormula& x, Form form,
                                 bool is_capped);
  std::optional<SizeFormula> fit_pairs(const Samples& size, Form form);
  std::optional<SizeFormula> rounding(const Samples& size, const SizeFormula& x, const Indices& at,
                                      Index factor);
  /// Asks for a probe at which `x` has `value`.
  void want(const SizeFormula& x, Index value);

  const std::vector<Probe>& probes_;
  std::vector<SizeFormula> known_;
};

}  // namespace convkit::detail::onnx

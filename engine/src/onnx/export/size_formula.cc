#include "onnx/export/size_formula.h"

#include <algorithm>

namespace convkit::detail::onnx {
namespace {

/// The forms from the simplest on.
enum Form : std::uint8_t { kSame, kMultiple, kFloor, kCeiling, kLine, kProduct, kDifference, kSum };

/// The only formula of a form with one known size that can give `size`.
SizeFormula guess(Form form, const Samples& size, const Samples& known) {
  const auto [low, high] = std::ranges::minmax_element(known);
  const Index run = *high - *low;
  const Index top = size[static_cast<std::size_t>(high - known.begin())];
  const Index rise = top - size[static_cast<std::size_t>(low - known.begin())];
  SizeFormula formula;
  if (form == kMultiple || form == kLine) formula.factor = rise / run;
  if (form == kLine) formula.offset = top - formula.factor * *high;
  if ((form == kFloor || form == kCeiling) && top > 0) {
    formula.divisor = std::max<Index>((*high + top / 2) / top, 1);
    formula.offset = form == kCeiling ? formula.divisor - 1 : 0;
  }
  return formula;
}

Index value_of(const SizeFormula& formula, Form form, Index a, Index b) {
  if (form == kProduct) return a * b;
  if (form >= kDifference) return form == kSum ? a + b : a - b;
  return (a * formula.factor + formula.offset) / formula.divisor;
}

}  // namespace

bool varies(const Samples& size) { return std::ranges::count(size, size[0]) != std::ssize(size); }

std::optional<SizeFormula> fit_size(const Samples& size, std::span<const Samples> known) {
  // Within this limit no formula overflows.
  const auto is_small = [](const Samples& list) {
    return std::ranges::all_of(list, [](Index n) { return n > -(1 << 30) && n < 1 << 30; });
  };
  if (!is_small(size)) return std::nullopt;
  for (const Form form : {kSame, kMultiple, kFloor, kCeiling, kLine, kProduct, kDifference, kSum}) {
    const bool is_binary = form >= kProduct;
    for (std::size_t second = is_binary ? known.size() : 1; second-- > 0;) {
      for (std::size_t first = known.size(); first-- > 0;) {
        if (!is_small(known[first]) || (is_binary && !is_small(known[second]))) continue;
        SizeFormula formula = is_binary ? SizeFormula() : guess(form, size, known[first]);
        bool fits = true;
        for (std::size_t i = 0; i < size.size() && fits; ++i) {
          fits = value_of(formula, form, known[first][i], known[second][i]) == size[i];
        }
        if (!fits) continue;
        formula.first = first;
        formula.second = second;
        if (is_binary) formula.op = form == kProduct ? "Mul" : form == kSum ? "Add" : "Sub";
        return formula;
      }
    }
  }
  return std::nullopt;
}

}  // namespace convkit::detail::onnx

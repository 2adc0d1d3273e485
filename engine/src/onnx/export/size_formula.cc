#include "onnx/export/size_formula.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace convkit::detail::onnx {
namespace {

using Indices = std::vector<std::size_t>;

/// No formula overflows on sizes up to the first limit, with factors up to the second.
constexpr Index kLargestSize = Index{1} << 40;
constexpr Index kLargestFactor = Index{1} << 20;
constexpr Index kLongestPeriod = 16;
constexpr Index kLargestNumerator = 16;

bool is_moderate(const Samples& size) {
  return std::ranges::all_of(size, [](Index n) { return n > -kLargestSize && n < kLargestSize; });
}

Index remainder_of(Index a, Index b) { return a - floor_div(a, b) * b; }

Index evaluate(SizeFormula::Op op, Index a, Index b) {
  if (op == SizeFormula::Op::add || op == SizeFormula::Op::sub)
    return op == SizeFormula::Op::add ? a + b : a - b;
  if (op == SizeFormula::Op::min || op == SizeFormula::Op::max)
    return op == SizeFormula::Op::min ? std::min(a, b) : std::max(a, b);
  if (op == SizeFormula::Op::quotient) return floor_div(a, b);
  return static_cast<Index>(
      std::abs(static_cast<double>(a) * static_cast<double>(b)) < 0x1p61 ? a * b : Index{1} << 61);
}

SizeFormula combined(SizeFormula::Op op, const SizeFormula& a, const SizeFormula& b) {
  SizeFormula result = {op, a.values, {a, b}};
  for (std::size_t i = 0; i < a.values.size(); ++i)
    result.values[i] = evaluate(op, a.values[i], b.values[i]);
  return result;
}

SizeFormula combined(SizeFormula::Op op, const SizeFormula& a, Index number) {
  const bool is_neutral = op == SizeFormula::Op::add ? number == 0
                                                     : number == 1 && op != SizeFormula::Op::min &&
                                                           op != SizeFormula::Op::max;
  return is_neutral ? a
                    : combined(op, a, {SizeFormula::Op::number, Samples(a.values.size(), number)});
}

/// `factor * x + term`, where `term` is a formula or a number.
template <class Term>
SizeFormula affine(const SizeFormula& x, Index factor, const Term& term) {
  return combined(SizeFormula::Op::add, combined(SizeFormula::Op::mul, x, factor), term);
}

/// The probes at which `x` is smallest and largest.
std::pair<std::size_t, std::size_t> extremes(const Samples& x, const Indices& at) {
  const auto [low, high] = std::ranges::minmax(at, {}, [&](std::size_t i) { return x[i]; });
  return {low, high};
}

/// The greatest common divisor of the differences between the values.
template <class Value>
Index spacing(const Indices& at, const Value& value) {
  Index step = 0;
  for (const std::size_t i : at) {
    if (step != 1) step = std::gcd(step, value(i) - value(at[0]));
  }
  return step;
}

Index count_distinct(const Samples& x, const Indices& at) {
  std::set<Index> distinct;
  for (const std::size_t i : at) distinct.insert(x[i]);
  return std::ssize(distinct);
}

std::optional<SizeFormula> line(const Samples& size, const SizeFormula& x, const Indices& at) {
  const Samples& k = x.values;
  const auto [low, high] = extremes(k, at);
  const Index run = k[high] - k[low];
  const Index factor = run == 0 ? 1 : (size[high] - size[low]) / run;
  if (factor == 0 || std::abs(factor) > kLargestFactor) return std::nullopt;
  const Index term = size[low] - factor * k[low];
  if (std::ranges::any_of(at, [&](std::size_t i) { return factor * k[i] + term != size[i]; }))
    return std::nullopt;
  // Any two points lie on a line, so they count only if no size lies between them.
  if (count_distinct(k, at) < 3 && (run > 1 || (run == 0 && term != 0))) return std::nullopt;
  return affine(x, factor, term);
}

/// `rise * floor(x / period) + table[x mod period]`.
std::optional<SizeFormula> periodic(const Samples& size, const SizeFormula& x, const Indices& at) {
  const Samples& k = x.values;
  const auto [low, high] = extremes(k, at);
  if (k[high] - k[low] < 4 * kLongestPeriod) return std::nullopt;
  const double slope =
      static_cast<double>(size[high] - size[low]) / static_cast<double>(k[high] - k[low]);
  for (Index period = 2; period <= kLongestPeriod && std::abs(slope) < 1024; ++period) {
    const Index rise = std::llround(slope * static_cast<double>(period));
    SizeFormula lookup = {SizeFormula::Op::lookup};
    lookup.table.resize(static_cast<std::size_t>(period));
    std::vector<int> seen(lookup.table.size());
    const bool fits = std::ranges::all_of(at, [&](std::size_t i) {
      const auto place = static_cast<std::size_t>(remainder_of(k[i], period));
      const Index rest = size[i] - rise * floor_div(k[i], period);
      if (seen[place]++ == 0) lookup.table[place] = rest;
      return lookup.table[place] == rest;
    });
    if (!fits || std::ranges::min(seen) < 3) continue;
    lookup.operands = {x};
    for (const Index value : k)
      lookup.values.push_back(lookup.table[static_cast<std::size_t>(remainder_of(value, period))]);
    return rise == 0 ? lookup
                     : affine(combined(SizeFormula::Op::quotient, x, period), rise, lookup);
  }
  return std::nullopt;
}

}  // namespace

bool varies(const Samples& size) { return std::ranges::count(size, size[0]) != std::ssize(size); }

void SizeFitter::learn(const SizeFormula& formula) {
  if (!varies(formula.values) || !is_moderate(formula.values)) return;
  const auto same = std::ranges::find(known_, formula.values, &SizeFormula::values);
  if (same == known_.end()) {
    known_.push_back(formula);
  } else if (same->op != SizeFormula::Op::size) {
    *same = formula;
  }
}

// It moves one axis away from the example, by the rate at which `x` follows that axis.
void SizeFitter::want(const SizeFormula& x, Index value) {
  const Probe& example = probes_[0];
  for (std::size_t axis = 0; axis < example.size(); ++axis) {
    std::size_t farthest = 0;
    for (std::size_t i = 1; i < probes_.size(); ++i) {
      Probe others = probes_[i];
      others[axis] = example[axis];
      if (others == example && probes_[i][axis] > probes_[farthest][axis]) farthest = i;
    }
    const auto rise = static_cast<double>(x.values[farthest] - x.values[0]);
    const auto run = static_cast<double>(probes_[farthest][axis] - example[axis]);
    if (rise == 0) continue;
    const double size = static_cast<double>(example[axis]) +
                        std::round(static_cast<double>(value - x.values[0]) * run / rise);
    if (size < 1 || size > 0x1p30) continue;
    Probe probe = example;
    probe[axis] = static_cast<Index>(size);
    wanted.insert(probe);
  }
}

// It fits `factor * x + multiple * floor((numerator * x + offset) / divisor) + term`.
std::optional<SizeFormula> SizeFitter::rounding(const Samples& size, const SizeFormula& x,
                                                const Indices& at, Index factor) {
  const Samples& k = x.values;
  const auto [low, high] = extremes(k, at);
  const auto rest = [&](std::size_t i) { return size[i] - factor * k[i]; };
  const Index term = rest(low);
  if (rest(high) == term || k[high] == k[low]) return std::nullopt;
  const Index multiple = spacing(at, rest) * (rest(high) < term ? -1 : 1);
  const Index steps = (rest(high) - term) / multiple;
  const double run = static_cast<double>(k[high] - k[low]) / static_cast<double>(steps);
  for (Index numerator = 1; numerator <= kLargestNumerator; ++numerator) {
    // The least and the most offset with which a divisor gives every sample.
    const auto offsets = [&](Index divisor) {
      std::pair<Index, Index> range = {std::numeric_limits<Index>::min(),
                                       std::numeric_limits<Index>::max()};
      for (std::size_t n = 0; n < at.size() && range.first <= range.second; ++n) {
        const Index least = (rest(at[n]) - term) / multiple * divisor - numerator * k[at[n]];
        range = {std::max(range.first, least), std::min(range.second, least + divisor - 1)};
      }
      return range;
    };
    const Index divisor = std::llround(run * static_cast<double>(numerator));
    if (divisor < 2 || divisor > kLargestFactor || std::gcd(numerator, divisor) != 1) continue;
    const auto [least, most] = offsets(divisor);
    if (least > most) continue;

    const Index gap = spacing(at, [&](std::size_t i) { return k[i]; });
    const Index count = count_distinct(k, at);
    if (count != (k[high] - k[low]) / gap + 1) {
      // Sizes between the samples could tell this formula from its neighbours.
      const auto fits = [&](Index other) { return offsets(other).first <= offsets(other).second; };
      if (count < 8 || fits(divisor - 1) || fits(divisor + 1)) return std::nullopt;
      if (most - least >= std::gcd(numerator * gap, divisor)) {
        Index value = k[at[0]];
        while (remainder_of(numerator * value + (least + most + 1) / 2, divisor) != 0) ++value;
        want(x, value);
        return std::nullopt;
      }
    }
    // A function that multiplies by a fraction such as 0.7 may round some exact products wrongly.
    const double fraction = static_cast<double>(numerator) / static_cast<double>(divisor);
    for (const bool is_above : {false, true}) {
      for (Index n = 1; n < 1000; ++n) {
        const double error =
            static_cast<double>(n * divisor) * fraction - static_cast<double>(n * numerator);
        if (error == 0 || (error > 0) != is_above) continue;
        want(x, n * divisor);
        break;
      }
    }
    // Whole multiples of the divisor move from the offset to the term.
    const Index whole = floor_div(least, divisor);
    const SizeFormula rounded = affine(
        combined(SizeFormula::Op::quotient, affine(x, numerator, least - whole * divisor), divisor),
        multiple, term + whole * multiple);
    return factor == 0
               ? rounded
               : combined(factor > 0 ? SizeFormula::Op::add : SizeFormula::Op::sub, rounded, x);
  }
  return std::nullopt;
}

std::optional<SizeFormula> SizeFitter::fit(const Samples& size, const SizeFormula& x, Form form,
                                           bool is_capped) {
  if (form == Form::same) return !is_capped && x.values == size ? std::optional(x) : std::nullopt;
  const auto [floor, ceiling] = std::ranges::minmax(size);
  // Bit 0 stands for a cap from below, and bit 1 for one from above.
  for (unsigned caps = is_capped ? 1 : 0; caps < (is_capped ? 4U : 1U); ++caps) {
    Indices at;
    for (std::size_t i = 0; i < size.size(); ++i) {
      if (((caps & 1U) == 0 || size[i] > floor) && ((caps & 2U) == 0 || size[i] < ceiling))
        at.push_back(i);
    }
    if (at.empty()) continue;
    std::optional<SizeFormula> found;
    if (form == Form::line) found = line(size, x, at);
    if (form == Form::periodic) found = periodic(size, x, at);
    for (const Index factor : {0, -1, 1}) {
      if (form == Form::rounding && !found) found = rounding(size, x, at, factor);
    }
    if (!found) continue;
    const SizeFormula inner = *found;
    if ((caps & 1U) != 0) found = combined(SizeFormula::Op::max, *found, floor);
    if ((caps & 2U) != 0) found = combined(SizeFormula::Op::min, *found, ceiling);
    if (found->values != size) continue;
    for (const Index beside : {-1, 1}) {
      if ((caps & 1U) != 0) want(inner, floor + beside);
      if ((caps & 2U) != 0) want(inner, ceiling + beside);
    }
    return found;
  }
  return std::nullopt;
}

// One of the two is among the latest sizes, which are those of the node's own inputs.
std::optional<SizeFormula> SizeFitter::fit_pairs(const Samples& size, Form form) {
  constexpr std::size_t kLatest = 8;
  for (std::size_t first = known_.size(); first-- > 0 && known_.size() - first <= kLatest;) {
    for (std::size_t second = first; second-- > 0;) {
      for (const SizeFormula::Op op :
           {SizeFormula::Op::sub, SizeFormula::Op::mul, SizeFormula::Op::add, SizeFormula::Op::min,
            SizeFormula::Op::max}) {
        const SizeFormula pair = combined(op, known_[first], known_[second]);
        if (!varies(pair.values) || !is_moderate(pair.values)) continue;
        for (const bool is_capped : {false, true}) {
          if (auto found = fit(size, pair, form, is_capped)) return found;
        }
      }
    }
  }
  return std::nullopt;
}

std::optional<SizeFormula> SizeFitter::fit(const Samples& size) {
  if (!varies(size)) return SizeFormula{SizeFormula::Op::number, size};
  if (!is_moderate(size)) return std::nullopt;
  for (const Form form : {Form::same, Form::line, Form::rounding, Form::periodic}) {
    for (const bool is_capped : {false, true}) {
      for (std::size_t i = known_.size(); i-- > 0;) {
        if (auto found = fit(size, known_[i], form, is_capped)) return found;
      }
    }
    if (form != Form::line) continue;
    if (auto found = fit_pairs(size, form)) return found;
  }
  return fit_pairs(size, Form::rounding);
}

}  // namespace convkit::detail::onnx

#include "primitives/einsum.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/tensor_state.h"
#include "primitives/checks.h"
#include "primitives/reduce.h"

namespace convkit::detail {
namespace {

/// The labels below this one stand for the axes of "...", which line up at their ends. The 52
/// letters follow, in the order of ASCII.
constexpr Index kFirstLetter = Dims::kCapacity;
constexpr Index kLabels = kFirstLetter + 52;

using LabelSet = std::uint64_t;
constexpr LabelSet bit(Index label) { return LabelSet{1} << label; }
constexpr LabelSet kEllipsis = bit(kFirstLetter) - 1;

LabelSet set_of(const Dims& labels) {
  LabelSet set = 0;
  for (const Index label : labels) set |= bit(label);
  return set;
}

/// Those of `labels` that are in `set`, in their order.
Dims among(const Dims& labels, LabelSet set) {
  Dims found;
  for (const Index label : labels) {
    if ((set & bit(label)) != 0) found.push_back(label);
  }
  return found;
}

/// The labels of one term of the equation, in which "..." stands for `dots` axes.
Dims parse(std::string_view term, Index dots) {
  Dims labels;
  for (std::size_t i = 0; i < term.size(); ++i) {
    const char letter = term[i];
    if (i == term.find("...")) {
      for (Index axis = kFirstLetter - dots; axis < kFirstLetter; ++axis) labels.push_back(axis);
      i += 2;
    } else if (letter >= 'A' && letter <= 'Z') {
      labels.push_back(kFirstLetter + (letter - 'A'));
    } else if (letter >= 'a' && letter <= 'z') {
      labels.push_back(kFirstLetter + 26 + (letter - 'a'));
    } else {
      fail("each term of the equation must consist of letters and at most one '...'");
    }
  }
  return labels;
}

/// A value with a label for each axis.
struct Labelled {
  Value value;
  Dims labels;
};

class Contraction {
 public:
  explicit Contraction(Builder& builder) : b_(builder) { sizes_.fill(1); }

  /// Labels an operand. Its axes of size 1 are dropped, which is how they broadcast.
  void add(std::string_view term, const Value& x) {
    const Shape& shape = x.shape();
    const Dims labels =
        parse(term, std::max<Index>(0, std::ssize(shape) - std::ssize(parse(term, 0))));
    if (labels.size() != shape.size()) {
      fail("'{}' does not name the axes of tensor {}, which is {}",
           {term, operands_.size(), shape});
    }
    Dims kept;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      repeated_ |= seen_ & bit(labels[axis]);
      seen_ |= bit(labels[axis]);
      if (shape[axis] == 1) continue;
      Index& size = sizes_[static_cast<std::size_t>(labels[axis])];
      if (size != 1 && size != shape[axis]) {
        fail("axis {} of '{}' has size {} in tensor {}, but {} before",
             {axis, term, shape[axis], operands_.size(), size});
      }
      size = shape[axis];
      kept.push_back(labels[axis]);
    }
    operands_.push_back(diagonals({b_.reshape(x, shape_of(kept)), kept}));
  }

  /// The axes of "...", and then the letters that appear once.
  [[nodiscard]] Dims implicit_result() const {
    Dims labels;
    for (Index label = 0; label < kLabels; ++label) {
      if ((seen_ & (kEllipsis | ~repeated_) & bit(label)) != 0) labels.push_back(label);
    }
    return labels;
  }

  [[nodiscard]] Dims explicit_result(std::string_view term) const {
    const Dims labels = parse(term, std::popcount(seen_ & kEllipsis));
    if (std::popcount(set_of(labels) & seen_) != std::ssize(labels)) {
      fail("each letter of the result '{}' must appear in it once, and also in an input", {term});
    }
    return labels;
  }

  Value run(const Dims& result) {
    // For each operand, the labels that the later ones and the result need.
    std::vector<LabelSet> later(operands_.size(), set_of(result));
    for (std::size_t i = operands_.size() - 1; i > 0; --i)
      later[i - 1] = later[i] | set_of(operands_[i].labels);
    Labelled total = summed(operands_[0], later[0]);
    for (std::size_t i = 1; i < operands_.size(); ++i) {
      total = multiplied(total, summed(operands_[i], later[i] | set_of(total.labels)), later[i]);
    }
    return b_.reshape(arranged(total, among(result, set_of(total.labels))), shape_of(result));
  }

 private:
  [[nodiscard]] Shape shape_of(Dims labels) const {
    for (Index& label : labels) label = sizes_[static_cast<std::size_t>(label)];
    return labels;
  }

  Value arranged(const Labelled& x, Dims order) {
    for (Index& label : order) label = std::ranges::find(x.labels, label) - x.labels.begin();
    return b_.permute(x.value, order);
  }

  /// Replaces each pair of axes that have one label with their diagonal.
  Labelled diagonals(Labelled x) {
    for (std::size_t i = 0; i < x.labels.size();) {
      const Index label = x.labels[i];
      const Index twin =
          std::find(x.labels.begin() + i + 1, x.labels.end(), label) - x.labels.begin();
      if (twin == std::ssize(x.labels)) {
        ++i;
        continue;
      }
      const unsigned pair = 1U << i | 1U << twin;
      const Dims order =
          joined(without_axes(identity_axes(x.labels.size()), pair), {static_cast<Index>(i), twin});
      const Dims others = without_axes(x.labels, pair);
      const Index size = x.value.shape()[i];
      const Value flat = b_.reshape(b_.permute(x.value, order),
                                    joined(shape_of(others), {checked_mul(size, size)}));
      x = {b_.slice(flat, others.size(), 0, size, size + 1), joined(others, {label})};
    }
    return x;
  }

  /// Sums over the labels that are not `needed`.
  Labelled summed(const Labelled& x, LabelSet needed) {
    unsigned axes = 0;
    for (std::size_t i = 0; i < x.labels.size(); ++i)
      axes |= (needed & bit(x.labels[i])) == 0 ? 1U << i : 0;
    if (axes == 0) return x;
    return {b_.apply(Reduce(Reduction::sum, axes, false), {x.value}), among(x.labels, needed)};
  }

  Labelled multiplied(const Labelled& left, const Labelled& right, LabelSet needed) {
    const LabelSet shared = set_of(left.labels) & set_of(right.labels);
    const Dims batch = among(left.labels, shared & needed);
    const Dims depth = among(left.labels, shared & ~needed);
    const Dims rows = among(left.labels, ~shared);
    const Dims columns = among(right.labels, ~shared);
    const auto matrices = [&](const Labelled& x, const Dims& down, const Dims& across) {
      const Shape matrix = {element_count(shape_of(down)), element_count(shape_of(across))};
      return b_.reshape(arranged(x, joined(joined(batch, down), across)),
                        joined(shape_of(batch), matrix));
    };
    const Value a = matrices(left, rows, depth);
    const Value b = matrices(right, depth, columns);
    const Value product = depth.empty() ? b_.map(ElementOp::mul, a, b) : b_.matmul(a, b);
    const Dims labels = joined(joined(batch, rows), columns);
    return {b_.reshape(product, shape_of(labels)), labels};
  }

  Builder& b_;
  std::array<Index, kLabels> sizes_ = {};
  LabelSet seen_ = 0;
  LabelSet repeated_ = 0;
  std::vector<Labelled> operands_;
};

}  // namespace

Value einsum(Builder& b, std::string_view equation, Inputs operands) {
  std::string text(equation);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::string_view terms = std::string_view(text).substr(0, arrow);
  const auto count = static_cast<std::size_t>(std::ranges::count(terms, ',')) + 1;
  if (count != operands.size())
    fail("the equation has {} inputs, but got {} tensors", {count, operands.size()});
  Contraction contraction(b);
  for (const Value& x : operands) {
    matching_view(x, "a later tensor", view_of(operands[0], "each tensor"), "the first");
    const std::size_t comma = terms.find(',');
    contraction.add(terms.substr(0, comma), x);
    terms = terms.substr(comma + 1);
  }
  return contraction.run(
      arrow == std::string::npos
          ? contraction.implicit_result()
          : contraction.explicit_result(std::string_view(text).substr(arrow + 2)));
}

}  // namespace convkit::detail

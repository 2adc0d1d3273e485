#include "graph/size_tests.h"

#include <climits>

#include "primitives/copy.h"
#include "primitives/eager.h"
#include "primitives/elementwise.h"
#include "primitives/gather.h"
#include "primitives/pad.h"
#include "primitives/reduce.h"
#include "primitives/views.h"

namespace convkit::detail::graph {
namespace {

using Op = ElementOp;

/// A longer constant is no list of sizes, so only its own size is watched.
constexpr Index kLongestList = 32;

/// Whether a function's result grows or repeats with its operands, without any threshold.
bool is_arithmetic(Op op) {
  for (const Op each : {Op::identity, Op::neg, Op::floor, Op::ceil, Op::round, Op::add, Op::sub,
                        Op::mul, Op::div, Op::mod, Op::fmod, Op::mul_add, Op::where}) {
    if (op == each) return true;
  }
  return false;
}

bool holds(Op op, double difference) {
  if (op == Op::equal || op == Op::not_equal) return difference == 0;
  if (op == Op::greater || op == Op::less_equal) return difference > 0;
  return (op == Op::less || op == Op::greater_equal) && difference < 0;
}

class Watcher {
 public:
  Watcher(SizeTests& tests, const Origin* origin, Builder& b)
      : tests_(tests), origin_(origin), b_(b.engine()) {}

  void watch(const Value& x) {
    if (!x) return;
    if (x.size() > kLongestList)
      return add({SizeTest::Kind::opaque, static_cast<double>(x.size())});
    for (const double number : b_.reals(x)) add({SizeTest::Kind::opaque, number});
  }

  void compare(Op op, const Operand& a, const Operand& b) {
    const Value left = widened(a);
    const Value right = widened(b);
    if (element_count(broadcast_shapes(left.shape(), right.shape())) > kLongestList) {
      watch(left);
      return watch(right);
    }
    for (const double difference : b_.reals(b_.map(Op::sub, left, right)))
      add({SizeTest::Kind::threshold, difference, holds(op, difference)});
  }

  void apply(const Elementwise& chain, Inputs inputs) {
    Operand x = inputs[0] ? Operand(inputs[0]) : Operand(chain.first);
    for (std::size_t i = 0; i < chain.steps.size(); ++i) {
      MapStep step = chain.steps.step(i, inputs.subspan(1));
      if (is_arithmetic(step.op)) continue;
      if (step.swapped) std::swap(x, step.b);
      const Op op = step.op;
      if (i == 0 && (op == Op::abs || op == Op::relu)) {
        compare(op, x, 0.0);
      } else if (i == 0 &&
                 (op == Op::min || op == Op::max || op == Op::clamp || traits_of(op).gives_bool)) {
        compare(op, x, step.b);
        if (op == Op::clamp) compare(op, x, step.c);
      } else {
        for (const Value& input : inputs) watch(input);
      }
    }
  }

 private:
  void add(const SizeTest& test) { add_test(tests_, origin_, test); }

  Value widened(const Operand& x) {
    if (!x.tensor()) return b_.filled(x.number(), DType::float64, {});
    return x.tensor().size() > kLongestList ? x.tensor() : b_.cast(x.tensor(), DType::float64);
  }

  SizeTests& tests_;
  const Origin* origin_;
  Eager b_;
};

}  // namespace

void add_test(SizeTests& tests, const Origin* origin, const SizeTest& test) {
  auto last = tests.upper_bound({origin, INT_MAX});
  const bool is_first = last == tests.begin() || (--last)->first.first != origin;
  tests.emplace(std::pair(origin, is_first ? 0 : last->first.second + 1), test);
}

void add_tests(SizeTests& tests, const Origin* origin, Builder& b, const Primitive& primitive,
               Inputs inputs) {
  Watcher watcher(tests, origin, b);
  if (const auto* chain = primitive.as<Elementwise>()) return watcher.apply(*chain, inputs);
  if (const auto* cast = primitive.as<Cast>()) {
    if (cast->dtype == DType::boolean) watcher.compare(Op::equal, inputs[0], 0.0);
    return;
  }
  if (primitive.as<Gather>() || primitive.as<Scatter>()) return watcher.watch(inputs[1]);
  const auto* reduce = primitive.as<Reduce>();
  const bool accumulates = reduce != nullptr && (reduce->reduction == Reduction::sum ||
                                                 reduce->reduction == Reduction::product);
  if (accumulates || primitive.as<Concat>() || primitive.as<Pad>() || primitive.as<Reshape>())
    return;
  for (const Value& input : inputs) watcher.watch(input);
}

}  // namespace convkit::detail::graph

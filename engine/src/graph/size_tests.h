// The places where lowering a network compares sizes, and so may act differently at other sizes.
#pragma once

#include <map>
#include <utility>

#include "primitives/builder.h"

namespace convkit::detail::graph {

struct SizeTest {
  enum class Kind : std::uint8_t {
    /// Something changes where `difference` changes its sign, or `holds` changes.
    threshold,
    /// The same, for the bound of a slice. Only the slice's own start or length changes.
    crop,
    /// `difference` is an operand of a function that may do anything with it.
    opaque,
  };

  Kind kind;
  double difference;
  bool holds = false;
};

/// By the node that makes the test, and the test's number within that node.
using SizeTests = std::map<std::pair<const Origin*, int>, SizeTest>;

void add_test(SizeTests& tests, const Origin* origin, const SizeTest& test);

/// Adds the tests that a primitive makes when it is computed on the constants `inputs`.
void add_tests(SizeTests& tests, const Origin* origin, Builder& b, const Primitive& primitive,
               Inputs inputs);

}  // namespace convkit::detail::graph

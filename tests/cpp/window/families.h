// The kinds of problem that the tests draw from.
#pragma once

#include <vector>

#include "window/problem.h"

namespace convkit::test {

/// For each operator, the shapes that take paths of their own through the engine.
std::vector<Family> all_families();

/// For each operator, problems of about `work` with no special shape.
std::vector<Family> plain_families(Range work);

}  // namespace convkit::test

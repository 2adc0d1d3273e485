// Seeded arrays in awkward layouts, as views for the algorithms beneath the public functions.
#pragma once

#include <list>

#include "core/copy.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "support/placed.h"

namespace convkit::test {

class Arrays {
 public:
  Arrays(Random& random, DType dtype) : random_(random), dtype_(dtype) {}

  /// An array of NaN.
  const Placed& output(const Shape& shape) {
    const Placement placement =
        random_.pick({Placement::at_end, Placement::columns, Placement::scattered});
    return all_.emplace_back(random_, placement, shape, dtype_);
  }

  /// An array that is uniform in `[-bound, bound)`. `elements` gets its values.
  detail::View input(const Shape& shape, Values& elements, double bound = 1) {
    const Tensor source = random_tensor(random_, shape, dtype_, -bound, bound);
    elements = values(source);
    const detail::View view = detail::view_of(output(shape).tensor());
    detail::entry("test", contexts()[0],
                  [&](detail::Engine& engine) { copy(engine, view, detail::view_of(source)); });
    return view;
  }

 private:
  Random& random_;
  DType dtype_;
  std::list<Placed> all_;
};

}  // namespace convkit::test

// The distinct slices of a tensor.
#pragma once

#include "core/view.h"

namespace convkit::detail {

class Engine;

/// Three int64 vectors. A gather with `first` gives the distinct slices themselves.
struct UniqueSlices {
  /// Where each distinct slice first occurs.
  Tensor first;
  /// For each slice of the input, which of the distinct ones it is.
  Tensor inverse;
  Tensor counts;
};

/// Groups the equal slices across `axis`, in lexicographic order if `sorted`, else in the order of
/// their first occurrence. NaNs equal each other and sort last.
UniqueSlices find_unique(Engine& engine, const View& x, std::size_t axis, bool sorted);

}  // namespace convkit::detail

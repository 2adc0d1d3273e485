// The memory that many views occupy together, found without comparing each pair of them.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "core/view.h"

namespace convkit::detail {

class Footprint {
 public:
  Footprint() = default;
  /// No view may overlap itself. Each view costs O(log n), and views that interleave, as the
  /// columns of a matrix do, cost that for each contiguous run of their elements.
  explicit Footprint(std::span<const View* const> views);

  /// The indices of two of the views that share a byte, in ascending order, if there are any.
  [[nodiscard]] const std::optional<std::array<std::size_t, 2>>& shared() const { return shared_; }
  /// False only if `view` shares no byte with any of the views. It needs `shared()` to be empty.
  [[nodiscard]] bool may_overlap(const View& view) const;

 private:
  /// Byte addresses from `begin` up to `end`.
  struct Range {
    Index begin;
    Index end;
  };

  /// The ranges between each view's first and last byte, merged and in ascending order.
  std::vector<Range> ranges_;
  std::optional<std::array<std::size_t, 2>> shared_;
};

}  // namespace convkit::detail

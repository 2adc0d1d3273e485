// Finds out whether views share memory, by a bounded search for a common address.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

#include "core/view.h"

namespace convkit::detail {
namespace {

/// The sums `Σ step[i] * n[i]` with each `n[i]` in `[0, most[i]]`, largest step first.
struct Sums {
  static constexpr std::size_t kTerms = 2 * Dims::kCapacity + 1;
  std::array<Index, kTerms> step = {};
  std::array<Index, kTerms> most = {};
  std::size_t terms = 0;
  Index largest = 0;
  int budget = 1 << 16;

  void add(Index new_step, Index new_most) {
    if (new_step == 0 || new_most == 0) return;
    largest += new_step * new_most;
    std::size_t at = 0;
    while (at < terms && step[at] > new_step) ++at;
    if (at == terms || step[at] != new_step) {
      for (std::size_t i = terms++; i > at; --i) {
        step[i] = step[i - 1];
        most[i] = most[i - 1];
      }
      step[at] = new_step;
      most[at] = 0;
    }
    most[at] += new_most;
  }

  /// Whether the terms from `first` on can sum to `target`. `reach` is their largest possible sum.
  /// If the search runs out of its budget it answers true, which is the safe answer.
  bool make(Index target, std::size_t first, Index reach) {  // NOLINT(misc-no-recursion): 17 deep.
    if (target < 0 || target > reach) return false;
    if (first == terms || --budget < 0) return true;
    const Index rest = reach - step[first] * most[first];
    const Index last = std::min(most[first], target / step[first]);
    for (Index n = std::max<Index>(0, ceil_div(target - rest, step[first])); n <= last; ++n) {
      if (make(target - n * step[first], first + 1, rest)) return true;
    }
    return false;
  }
};

/// The addresses of a view's first and last byte.
std::array<Index, 2> bounds(const View& view) {
  const Index bytes = element_size(view.dtype);
  const auto address = static_cast<Index>(reinterpret_cast<std::uintptr_t>(view.data));
  std::array<Index, 2> ends = {address, address + bytes - 1};
  for (std::size_t i = 0; i < view.rank(); ++i) {
    ends[view.strides[i] < 0 ? 0 : 1] += view.strides[i] * (view.shape[i] - 1) * bytes;
  }
  return ends;
}

}  // namespace

bool overlaps(const View& a, const View& b) {
  if (a.size() == 0 || b.size() == 0) return false;
  const auto [a_first, a_last] = bounds(a);
  const auto [b_first, b_last] = bounds(b);
  if (a_last < b_first || b_last < a_first) return false;
  // Walk up from a's first byte and down from b's last, and see whether the walks can meet.
  Sums sums;
  for (const View* view : {&a, &b}) {
    const Index bytes = element_size(view->dtype);
    sums.add(1, bytes - 1);
    for (std::size_t i = 0; i < view->rank(); ++i) {
      if (view->shape[i] > 1) sums.add(std::abs(view->strides[i]) * bytes, view->shape[i] - 1);
    }
  }
  return sums.make(b_last - a_first, 0, sums.largest);
}

bool overlaps_itself(const View& view) {
  if (view.is_dense()) return false;
  // No two indices share an address if each stride exceeds the distance that all the smaller
  // strides can cover together.
  for (std::size_t i = 0; i < view.rank(); ++i) {
    Index reach = 0;
    for (std::size_t j = 0; j < view.rank(); ++j) {
      if (j != i && std::abs(view.strides[j]) <= std::abs(view.strides[i])) {
        reach += std::abs(view.strides[j]) * (view.shape[j] - 1);
      }
    }
    if (view.shape[i] > 1 && std::abs(view.strides[i]) <= reach) return true;
  }
  return false;
}

}  // namespace convkit::detail

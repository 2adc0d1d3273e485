#include "train/footprint.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

namespace convkit::detail {
namespace {

/// Walks over the contiguous runs of a view, from its lowest address upwards.
class RunCursor {
 public:
  explicit RunCursor(const View& view)
      : view_(&view),
        axes_(memory_order(view)),
        outer_axes_(axes_.size()),
        first_(static_cast<Index>(reinterpret_cast<std::uintptr_t>(view.data))),
        run_bytes_(element_size(view.dtype)) {
    Index extent = run_bytes_;
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      const Index reach = step(i) * (size(i) - 1);
      if (view.strides[axis(i)] < 0) first_ -= reach;
      extent += reach;
    }
    limit_ = first_ + extent;
    address_ = first_;
    while (outer_axes_ > 0 && step(outer_axes_ - 1) == run_bytes_)
      run_bytes_ *= size(--outer_axes_);
  }

  [[nodiscard]] bool at_start() const { return run_ == 0; }
  [[nodiscard]] Index begin() const { return address_; }
  [[nodiscard]] Index end() const { return address_ + run_bytes_; }
  /// The end of the last run.
  [[nodiscard]] Index limit() const { return limit_; }

  void advance() {
    address_ = first_;
    Index rest = ++run_;
    for (std::size_t i = outer_axes_; i-- > 0; rest /= size(i))
      address_ += rest % size(i) * step(i);
  }

 private:
  [[nodiscard]] std::size_t axis(std::size_t i) const { return static_cast<std::size_t>(axes_[i]); }
  [[nodiscard]] Index size(std::size_t i) const { return view_->shape[axis(i)]; }
  [[nodiscard]] Index step(std::size_t i) const {
    return std::abs(view_->strides[axis(i)]) * element_size(view_->dtype);
  }

  const View* view_;
  Dims axes_;
  /// How many of `axes_` lead from run to run. The others lie within a run.
  std::size_t outer_axes_;
  Index first_;
  Index run_bytes_;
  Index limit_ = 0;
  Index address_ = 0;
  Index run_ = 0;
};

}  // namespace

// Merges the runs of all views by address. Two views overlap where a run starts inside the last.
Footprint::Footprint(std::span<const View* const> views) {
  std::vector<RunCursor> cursors;
  cursors.reserve(views.size());
  std::vector<std::size_t> heap;
  const auto is_later = [&](std::size_t a, std::size_t b) {
    return cursors[a].begin() > cursors[b].begin();
  };
  for (std::size_t i = 0; i < views.size(); ++i) {
    cursors.emplace_back(*views[i]);
    if (views[i]->size() == 0) continue;
    heap.push_back(i);
    std::ranges::push_heap(heap, is_later);
  }
  std::size_t previous = 0;
  Index previous_end = 0;
  while (!heap.empty()) {
    std::ranges::pop_heap(heap, is_later);
    const std::size_t current = heap.back();
    RunCursor& cursor = cursors[current];
    if (cursor.begin() < previous_end) {
      shared_ = {std::min(previous, current), std::max(previous, current)};
      return;
    }
    if (cursor.at_start()) {
      if (ranges_.empty() || ranges_.back().end < cursor.begin()) {
        ranges_.push_back({cursor.begin(), cursor.limit()});
      }
      ranges_.back().end = std::max(ranges_.back().end, cursor.limit());
    }
    previous = current;
    previous_end = cursor.end();
    const bool interleaved = heap.size() > 1 && cursors[heap.front()].begin() < cursor.limit();
    if (interleaved && cursor.end() < cursor.limit()) {
      cursor.advance();
      std::ranges::push_heap(heap, is_later);
    } else {
      heap.pop_back();
    }
  }
}

bool Footprint::may_overlap(const View& view) const {
  if (view.size() == 0) return false;
  const RunCursor cursor(view);
  const auto next = std::ranges::upper_bound(ranges_, cursor.begin(), {}, &Range::end);
  return next != ranges_.end() && next->begin < cursor.limit();
}

}  // namespace convkit::detail

// Shares one arena among a program's blocks of memory, by their lifetimes.
#include <algorithm>

#include "core/buffer.h"
#include "graph/layout.h"

namespace convkit::detail::graph {
namespace {

/// Hands out ranges of an arena that grows at its end.
class Ranges {
 public:
  [[nodiscard]] Index size() const { return size_; }

  /// From the smallest gap that fits.
  Index take(Index bytes) {
    Gap* best = nullptr;
    for (Gap& gap : gaps_) {
      if (gap.length() >= bytes && (best == nullptr || gap.length() < best->length())) best = &gap;
    }
    if (best == nullptr) {
      if (gaps_.empty() || gaps_.back().end != size_) gaps_.push_back({size_, size_});
      best = &gaps_.back();
      size_ = best->end = checked_add(best->begin, bytes);
    }
    const Index begin = best->begin;
    best->begin += bytes;
    if (best->length() == 0) gaps_.erase(gaps_.begin() + (best - gaps_.data()));
    return begin;
  }

  void give_back(Index begin, Index bytes) {
    Gap freed{begin, begin + bytes};
    auto next = std::ranges::lower_bound(gaps_, begin, {}, &Gap::end);
    while (next != gaps_.end() && next->begin <= freed.end) {
      freed = {std::min(freed.begin, next->begin), std::max(freed.end, next->end)};
      next = gaps_.erase(next);
    }
    gaps_.insert(next, freed);
  }

 private:
  struct Gap {
    Index begin;
    Index end;
    [[nodiscard]] Index length() const { return end - begin; }
  };
  std::vector<Gap> gaps_;  // In order, and none touches another.
  Index size_ = 0;
};

Index block_bytes(const Value& owner) {
  return round_up(std::max<Index>(element_count(owner.shape), 1) * element_size(owner.dtype),
                  kCacheLine);
}

/// Whether the element-wise value `id` may be written over the block of `owner`.
bool can_overwrite(const Program& program, const std::vector<Place>& places, Id id, Id owner) {
  const Value& value = program[id];
  if (value.kind != Kind::map || places[id].owner != id ||
      block_bytes(value) != block_bytes(program[owner])) {
    return false;
  }
  return std::ranges::all_of(value.operands(), [&](Id operand) {
    const Place& place = places[operand];
    return place.owner != owner ||
           (place.offset == 0 && place.strides == places[id].strides &&
            program[operand].shape == value.shape && program[operand].dtype == value.dtype);
  });
}

}  // namespace

Index assign_arena(const Program& program, const std::vector<Place>& places,
                   std::vector<Index>& offsets) {
  // The last value that reads each block, or `kNone` for a block outside the arena.
  std::vector<Id> last(program.size(), 0);
  for (Id id = 0; id < program.size(); ++id) {
    if (!places[id].computed) continue;
    for (const Id operand : program[id].operands()) last[places[operand].owner] = id;
    last[places[id].owner] = id;
  }
  for (Id id = 0; id < program.size(); ++id) {
    if (program[id].kind <= Kind::constant) last[id] = kNone;
  }
  for (const Id id : program.outputs) last[id] = kNone;

  Ranges ranges;
  offsets.assign(program.size(), -1);
  for (Id id = 0; id < program.size(); ++id) {
    if (!places[id].computed) continue;
    const Id home = places[id].owner;
    std::vector<Id> blocks = program[id].operands();
    for (Id& block : blocks) block = places[block].owner;
    for (const Id block : blocks) {
      if (last[home] == kNone || offsets[home] >= 0 || last[block] != id) continue;
      if (!can_overwrite(program, places, id, block)) continue;
      offsets[home] = offsets[block];
      last[block] = kNone;
    }
    if (last[home] != kNone && offsets[home] < 0) {
      offsets[home] = ranges.take(block_bytes(program[home]));
    }
    for (const Id block : blocks) {
      if (last[block] != id) continue;
      ranges.give_back(offsets[block], block_bytes(program[block]));
      last[block] = kNone;
    }
  }
  return ranges.size();
}

}  // namespace convkit::detail::graph

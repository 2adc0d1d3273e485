// Shares one arena among a graph's blocks of memory, by their lifetimes.
#include <algorithm>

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

/// Whether the first output of `node` may be written over the block of `owner`.
bool can_overwrite(const Node& node, const std::vector<Place>& places, Id owner) {
  const Value& output = node.outputs[0];
  const Place& target = places[id_of(output)];
  if (target.owner != id_of(output) || target.bytes != places[owner].bytes) return false;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Value& input = node.inputs[i];
    if (id_of(input) == kNone || places[id_of(input)].owner != owner) continue;
    const Place& place = places[id_of(input)];
    if ((node.primitive->in_place() & operand_bit(i)) == 0 || place.offset != 0 ||
        place.strides != target.strides || input.shape() != output.shape() ||
        input.dtype() != output.dtype()) {
      return false;
    }
  }
  return true;
}

}  // namespace

Index assign_arena(const Graph& graph, const std::vector<Place>& places,
                   std::vector<Index>& offsets) {
  const auto& nodes = graph.nodes();
  const auto for_each_block = [&](Inputs values, FunctionRef<void(Id)> visit) {
    for (const Value& value : values) {
      if (id_of(value) != kNone) visit(places[id_of(value)].owner);
    }
  };
  const auto is_computed = [&](Id node) { return places[id_of(nodes[node]->outputs[0])].computed; };

  // The last node that uses each block, or `kNone` for a block outside the arena.
  std::vector<Id> last(graph.value_count(), 0);
  for (Id node = 0; node < nodes.size(); ++node) {
    if (!is_computed(node)) continue;
    for (const auto* values : {&nodes[node]->inputs, &nodes[node]->outputs}) {
      for_each_block(*values, [&](Id block) { last[block] = node; });
    }
  }
  for (const auto* values : {&graph.inputs(), &graph.outputs()}) {
    for (const Value& value : *values) last[id_of(value)] = kNone;
  }

  Ranges ranges;
  offsets.assign(graph.value_count(), -1);
  for (Id index = 0; index < nodes.size(); ++index) {
    if (!is_computed(index)) continue;
    const Node& node = *nodes[index];
    const Id home = places[id_of(node.outputs[0])].owner;
    for_each_block(node.inputs, [&](Id block) {
      if (last[home] == kNone || offsets[home] >= 0 || last[block] != index) return;
      if (node.primitive->in_place() == 0 || !can_overwrite(node, places, block)) return;
      offsets[home] = offsets[block];
      last[block] = kNone;
    });
    for_each_block(node.outputs, [&](Id block) {
      if (last[block] != kNone && offsets[block] < 0) {
        offsets[block] = ranges.take(places[block].bytes);
      }
    });
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for_each_block(*values, [&](Id block) {
        if (last[block] != index) return;
        ranges.give_back(offsets[block], places[block].bytes);
        last[block] = kNone;
      });
    }
  }
  return ranges.size();
}

}  // namespace convkit::detail::graph

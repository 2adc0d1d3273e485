// Sorts a graph so that everything comes after what it reads, without recursion.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/function_ref.h"

namespace convkit::detail::graph {

/// The number of a node, a value or a name.
using Id = std::uint32_t;
inline constexpr Id kNone = ~Id{0};

struct Order {
  /// What the roots depend on, and themselves, depth first.
  std::vector<Id> items;
  /// An item that depends on itself, if one does; `items` is then incomplete.
  Id in_cycle = kNone;
};

/// Items are numbered below `count`. `reads(item, list)` appends what `item` reads to `list`.
/// `kNone` is skipped there and in `roots`.
Order dependency_order(std::size_t count, std::span<const Id> roots,
                       FunctionRef<void(Id, std::vector<Id>&)> reads);

}  // namespace convkit::detail::graph

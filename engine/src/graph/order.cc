#include "graph/order.h"

#include <algorithm>

namespace convkit::detail::graph {

Order dependency_order(std::size_t count, std::span<const Id> roots,
                       FunctionRef<void(Id, std::vector<Id>&)> reads) {
  enum : Id { kUnseen, kOpen, kDone };
  Order order;
  std::vector<Id> state(count, kUnseen);
  std::vector<Id> stack(roots.size());
  std::ranges::reverse_copy(roots, stack.begin());
  while (!stack.empty()) {
    const Id item = stack.back();
    if (item != kNone && state[item] == kUnseen) {
      state[item] = kOpen;
      const auto first = std::ssize(stack);
      reads(item, stack);
      const auto added = std::span(stack).subspan(static_cast<std::size_t>(first));
      std::ranges::reverse(added);
      for (const Id read : added) {
        if (read != kNone && state[read] == kOpen) return {.in_cycle = read};
      }
      continue;
    }
    stack.pop_back();
    if (item != kNone && state[item] == kOpen) {
      state[item] = kDone;
      order.items.push_back(item);
    }
  }
  return order;
}

}  // namespace convkit::detail::graph

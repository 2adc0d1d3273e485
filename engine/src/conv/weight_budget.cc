#include "conv/weight_budget.h"

#include <algorithm>

#include "conv/convolution.h"
#include "core/fail.h"

namespace convkit::detail {
namespace {

constexpr Index kBudget = Index{512} << 20;

}  // namespace

// Finds the highest level at which the shares fit the budget, bit by bit.
WeightBudget::WeightBudget(std::span<const Index> layers) {
  for (Index bit = kBudget / 2; bit > 0; bit /= 2) {
    level_ += bit;
    Index total = 0;
    for (const Index bytes : layers) total += share(bytes);
    if (total > kBudget) level_ -= bit;
  }
}

// A 3×3 kernel's smallest Winograd form is 1.8 times its size, and all its forms together are 14
// times. Narrow layers need the megabyte, since their outputs are padded to a vector.
Index WeightBudget::share(Index bytes) const {
  return std::clamp(level_, 2 * bytes, 16 * bytes + (1 << 20));
}

void WeightBudget::make_room_for(FunctionRef<void()> allocate) {
  try {
    return allocate();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
  }
  evict_all();
  allocate();
}

void WeightBudget::evict_all() {
  const std::scoped_lock lock(mutex_);
  for (const Convolution* member : members_) member->evict_down_to(0);
}

}  // namespace convkit::detail

// The memory that one model may spend on packed weights.
#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <vector>

#include "core/function_ref.h"
#include "core/index.h"

namespace convkit::detail {

class Convolution;

/// Each convolution has a fixed share, within which it evicts its own packed forms. So a layer's
/// algorithm, and with it the bits of its result, do not depend on the sizes that ran before, and
/// layers never take turns at evicting each other.
class WeightBudget {
 public:
  /// `layers` has the bytes of the weights of each layer that Winograd may serve.
  explicit WeightBudget(std::span<const Index> layers);

  /// The share of a layer whose weights take `bytes`.
  [[nodiscard]] Index share(Index bytes) const;

  /// Runs `allocate`. If that is out of memory, it evicts all the forms that are not in use, and
  /// runs it once more.
  void make_room_for(FunctionRef<void()> allocate);

  /// Set when packing has run out of memory. Layers then take the direct path.
  std::atomic<bool> is_short = false;

 private:
  friend class Convolution;
  void evict_all();

  /// The share of the layers that are neither very small nor very large.
  Index level_ = 0;
  std::mutex mutex_;  // Guards the list, and changes to its members' forms.
  std::vector<const Convolution*> members_;
};

}  // namespace convkit::detail

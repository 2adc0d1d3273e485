// The tests replace `operator new`, to count allocations and to make them fail. New memory is
// filled with bytes that read as NaN, so a result that was never written cannot pass.
#pragma once

#include <cstdint>
#include <functional>

namespace convkit::test {

struct Allocations {
  /// Since the program began, on all threads.
  std::int64_t made = 0;
  std::int64_t bytes = 0;
  /// Blocks that are not yet freed, and their bytes.
  std::int64_t live = 0;
  std::int64_t live_bytes = 0;
};

Allocations allocations();

/// The most bytes that were live during `call`, above those live before it.
std::int64_t peak_bytes(const std::function<void()>& call);

/// Runs `call` with its first allocation failing, then its second, and so on until it gets through;
/// each once alone, and once with all later ones failing too. Expects `out_of_memory` or success
/// each time, and no block to outlive the call. `before` runs ahead of each try and `after` behind
/// it, with allocations working; what `before` makes, `after` must free. Returns the failures seen.
int fail_each_allocation(const std::function<void()>& call,
                         const std::function<void()>& before = {},
                         const std::function<void()>& after = {});

}  // namespace convkit::test

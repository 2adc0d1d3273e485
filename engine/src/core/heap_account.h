// Counts and limits what one thread allocates, for a host that gives each thread a heap of its own.
#pragma once

#include "convkit/context.h"
#include "core/index.h"

namespace convkit::detail {

/// It holds only while a `Buffer` is freed under the account that it was made under.
struct HeapAccount {
  /// A `Buffer` that would take `bytes` beyond this is `out_of_memory`.
  Index limit = 0;
  Index bytes = 0;
  /// The most that `bytes` has been.
  Index peak = 0;
  /// What `memory()` gives under this account.
  Memory tensors;
};

/// This thread's account. By default it has none.
HeapAccount* heap_account() noexcept;
void set_heap_account(HeapAccount* given) noexcept;

}  // namespace convkit::detail

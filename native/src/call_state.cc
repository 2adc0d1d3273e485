// In a library that was loaded at run time, a thread's first use of a `thread_local` allocates and
// takes a lock. An audio callback may do neither, so threads find their state in a table.
#include <array>
#include <atomic>
#include <cstring>
#include <thread>

#include "core/platform.h"

namespace convkit::detail::platform {
namespace {

constexpr std::size_t kSlots = 256;
constexpr std::size_t kMostProbes = 16;

struct alignas(64) Slot {
  CallState state;
};

// A slot is never given back. A later thread with the same identity finds it cleared.
std::array<std::atomic<std::uint64_t>, kSlots> owners = {};
std::array<Slot, kSlots> slots = {};

[[gnu::noinline]] CallState& without_slot() noexcept {
  thread_local CallState state;
  return state;
}

}  // namespace

CallState& call_state() noexcept {
  const std::thread::id thread = std::this_thread::get_id();
  static_assert(sizeof thread <= sizeof(std::uint64_t));
  std::uint64_t identity = 0;
  std::memcpy(&identity, &thread, sizeof thread);
  const auto first = static_cast<std::size_t>(identity * 0x9E3779B97F4A7C15U >> 56);
  for (std::size_t probe = 0; probe < kMostProbes; ++probe) {
    const std::size_t place = (first + probe) % kSlots;
    std::uint64_t owner = owners[place].load(std::memory_order_relaxed);
    if (owner == identity ||
        (owner == 0 && owners[place].compare_exchange_strong(owner, identity))) {
      return slots[place].state;
    }
  }
  return without_slot();
}

}  // namespace convkit::detail::platform

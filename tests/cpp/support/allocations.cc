#include "support/allocations.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <new>

#if defined(__APPLE__)
#include <malloc/malloc.h>
#else
#include <malloc.h>
#endif

#include "support/tensors.h"

namespace convkit::test {
namespace {

constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();
// Filling a larger block would commit memory that its test never touches.
constexpr std::size_t kMostPoisoned = std::size_t{64} << 20;
// Relaxed, so that the counters hide no race from ThreadSanitizer.
constexpr auto kOrder = std::memory_order_relaxed;

std::atomic<std::int64_t> made;
std::atomic<std::int64_t> made_bytes;
std::atomic<std::int64_t> live;
std::atomic<std::int64_t> live_bytes;
std::atomic<std::int64_t> peak;
std::atomic<std::int64_t> first_failure = kNever;
std::atomic<std::int64_t> last_failure = kNever;

#if defined(__GLIBC__)
// Large blocks stay in the heap: to hand them back and fault them in again slows the tests down.
[[maybe_unused]] const int kTuned =
    mallopt(M_MMAP_THRESHOLD, 32 << 20) + mallopt(M_TRIM_THRESHOLD, 512 << 20);
#endif

std::int64_t size_of(void* block) {
#if defined(__APPLE__)
  return static_cast<std::int64_t>(malloc_size(block));
#elif defined(_WIN32)
  return static_cast<std::int64_t>(_msize(block));
#else
  return static_cast<std::int64_t>(malloc_usable_size(block));
#endif
}

void* allocate(std::size_t bytes) noexcept {
  const std::int64_t number = made.fetch_add(1, kOrder);
  if (number >= first_failure.load(kOrder) && number <= last_failure.load(kOrder)) return nullptr;
  // Sanitizers end the program rather than refuse such a size.
  if (static_cast<std::uint64_t>(bytes) >> 36 != 0) return nullptr;
  void* block = std::malloc(std::max<std::size_t>(bytes, 1));
  if (block == nullptr) return nullptr;
  std::memset(block, 0xFF, std::min(bytes, kMostPoisoned));
  made_bytes.fetch_add(size_of(block), kOrder);
  live.fetch_add(1, kOrder);
  const std::int64_t now = live_bytes.fetch_add(size_of(block), kOrder) + size_of(block);
  if (now > peak.load(kOrder)) peak.store(now, kOrder);
  return block;
}

void* allocate_or_throw(std::size_t bytes) {
  void* block = allocate(bytes);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void release(void* block) noexcept {
  if (block == nullptr) return;
  live.fetch_sub(1, kOrder);
  live_bytes.fetch_sub(size_of(block), kOrder);
  std::free(block);
}

/// Fails `count` allocations after the next `skipped`, while it lives.
class Failing {
 public:
  Failing(std::int64_t skipped, std::int64_t count) {
    last_failure = made + skipped + count - 1;
    first_failure = made + skipped;
  }
  Failing(const Failing&) = delete;
  Failing& operator=(const Failing&) = delete;
  ~Failing() { first_failure = kNever; }
};

}  // namespace

Allocations allocations() { return {made, made_bytes, live, live_bytes}; }

std::int64_t peak_bytes(const std::function<void()>& call) {
  const std::int64_t start = live_bytes;
  peak = start;
  call();
  return peak - start;
}

int fail_each_allocation(const std::function<void()>& call, const std::function<void()>& before,
                         const std::function<void()>& after) {
  int failures = 0;
  const auto reaches = [&](std::int64_t skipped, std::int64_t count) {
    if (before) before();
    const std::int64_t start = made;
    const std::optional<Error> error = error_of([&] {
      const Failing failing(skipped, count);
      call();
    });
    const bool reached = made - start > skipped;
    if (error) {
      EXPECT_TRUE(reached && error->code() == ErrorCode::out_of_memory) << error->what();
      ++failures;
    }
    if (after) after();
    return reached;
  };
  // What a first run keeps, such as a context's scratch memory, is no leak.
  reaches(kNever / 2, 1);
  const std::int64_t kept = live;
  for (const std::int64_t count : {std::int64_t{1}, kNever / 4}) {
    for (std::int64_t skipped = 0; reaches(skipped, count); ++skipped) {
      if (live <= kept) continue;
      ADD_FAILURE() << "a leak when allocation " << skipped << " fails";
      return failures;
    }
  }
  return failures;
}

}  // namespace convkit::test

void* operator new(std::size_t bytes) { return convkit::test::allocate_or_throw(bytes); }
void* operator new[](std::size_t bytes) { return convkit::test::allocate_or_throw(bytes); }
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return convkit::test::allocate(bytes);
}
void* operator new[](std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return convkit::test::allocate(bytes);
}
void operator delete(void* block) noexcept { convkit::test::release(block); }
void operator delete[](void* block) noexcept { convkit::test::release(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { convkit::test::release(block); }
void operator delete[](void* block, std::size_t /*bytes*/) noexcept {
  convkit::test::release(block);
}

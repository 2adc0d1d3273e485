#include "core/buffer.h"

#include <algorithm>
#include <cstdint>
#include <new>

#include "core/fail.h"
#include "core/heap_account.h"

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace convkit::detail {
namespace {

// Distances within a block must fit a `ptrdiff_t`: 2 GB in wasm. A terabyte is refused at once,
// since a system that overcommits would grant it and kill the process later.
constexpr Index kMaxBytes = sizeof(void*) == 4 ? (Index{1} << 31) - 4096 : Index{1} << 39;

/// Room to align the start, and to read past the end.
constexpr Index kPadding = 2 * kCacheLine;

thread_local HeapAccount* account = nullptr;

/// Inlined, Clang would reach `account` for an empty buffer too, which allocates on an audio
/// thread.
[[gnu::noinline]] void give_back(Index bytes) {
  if (account != nullptr) account->bytes -= bytes;
}

/// A large block comes fresh from the system, and faulting it in 4 KB at a time takes longer than
/// most operators do.
void ask_for_large_pages([[maybe_unused]] std::byte* data, [[maybe_unused]] Index bytes) {
#if defined(MADV_HUGEPAGE)
  constexpr std::uintptr_t kPage = std::uintptr_t{2} << 20;
  const std::uintptr_t skip = (0 - reinterpret_cast<std::uintptr_t>(data)) % kPage;
  const auto size = static_cast<std::uintptr_t>(bytes);
  if (size >= 2 * kPage) madvise(data + skip, (size - skip) / kPage * kPage, MADV_HUGEPAGE);
#endif
}

}  // namespace

HeapAccount* heap_account() noexcept { return account; }

void set_heap_account(HeapAccount* given) noexcept { account = given; }

Buffer::Buffer(Index bytes) : size_(bytes) {
  if (bytes < 0 || bytes > kMaxBytes) {
    fail(ErrorCode::out_of_memory, "cannot allocate {} bytes; the limit for one block is {}",
         {bytes, kMaxBytes});
  }
  if (account != nullptr && bytes + kPadding > account->limit - account->bytes) {
    fail(ErrorCode::out_of_memory, "cannot allocate {} bytes; {} are in use, and maxHeap is {}",
         {bytes, account->bytes, account->limit});
  }
  try {
    block_ = ::operator new(static_cast<std::size_t>(bytes + kPadding));
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, "cannot allocate {} bytes", {bytes});
  }
  const auto address = reinterpret_cast<std::uintptr_t>(block_);
  data_ = static_cast<std::byte*>(block_) + (0 - address) % kCacheLine;
  ask_for_large_pages(data_, bytes);
  if (account != nullptr) {
    account->bytes += bytes + kPadding;
    account->peak = std::max(account->peak, account->bytes);
  }
}

Buffer::~Buffer() {
  if (block_ != nullptr) give_back(size_ + kPadding);
  ::operator delete(block_);
}

void Buffer::reserve(Index bytes) {
  if (bytes <= size_ && data_ != nullptr) return;
  *this = Buffer();
  *this = Buffer(bytes);
}

void Buffer::reserve_touched(Index bytes) {
  reserve(bytes);
  std::fill_n(data_, size_, std::byte{});
}

}  // namespace convkit::detail

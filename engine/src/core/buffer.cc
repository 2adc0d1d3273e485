#include "core/buffer.h"

#include <cstdint>
#include <new>

#include "core/fail.h"

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace convkit::detail {
namespace {

// Distances within a block must fit a `ptrdiff_t`: 2 GB in wasm. A terabyte is refused at once,
// since a system that overcommits would grant it and kill the process later.
constexpr Index kMaxBytes = sizeof(void*) == 4 ? (Index{1} << 31) - 4096 : Index{1} << 39;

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

Buffer::Buffer(Index bytes) : size_(bytes) {
  if (bytes < 0 || bytes > kMaxBytes) {
    fail(ErrorCode::out_of_memory, "cannot allocate {} bytes; the limit for one block is {}",
         {bytes, kMaxBytes});
  }
  try {
    block_ = ::operator new(static_cast<std::size_t>(bytes + 2 * kCacheLine));
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, "cannot allocate {} bytes", {bytes});
  }
  const auto address = reinterpret_cast<std::uintptr_t>(block_);
  data_ = static_cast<std::byte*>(block_) + (0 - address) % kCacheLine;
  ask_for_large_pages(data_, bytes);
}

Buffer::~Buffer() { ::operator delete(block_); }

void Buffer::reserve(Index bytes) {
  if (bytes <= size_ && data_ != nullptr) return;
  *this = Buffer();
  *this = Buffer(bytes);
}

}  // namespace convkit::detail

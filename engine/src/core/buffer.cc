#include "core/buffer.h"

#include <cstdint>
#include <new>

#include "core/fail.h"

namespace convkit::detail {
namespace {

// Distances within a block must fit a `ptrdiff_t`: 2 GB in wasm. A terabyte is refused at once,
// since a system that overcommits would grant it and kill the process later.
constexpr Index kMaxBytes = sizeof(void*) == 4 ? (Index{1} << 31) - 4096 : Index{1} << 39;

}  // namespace

Buffer::Buffer(Index bytes) : size_(bytes) {
  if (bytes >= 0 && bytes <= kMaxBytes) {
    try {
      block_ = ::operator new(static_cast<std::size_t>(bytes + 2 * kCacheLine));
    } catch (const std::bad_alloc&) {
      block_ = nullptr;
    }
  }
  if (block_ == nullptr) fail(ErrorCode::out_of_memory, "cannot allocate {} bytes", {bytes});
  const auto address = reinterpret_cast<std::uintptr_t>(block_);
  data_ = static_cast<std::byte*>(block_) + (0 - address) % kCacheLine;
}

Buffer::~Buffer() { ::operator delete(block_); }

void Buffer::reserve(Index bytes) {
  if (bytes <= size_ && data_ != nullptr) return;
  *this = Buffer();
  *this = Buffer(bytes);
}

}  // namespace convkit::detail

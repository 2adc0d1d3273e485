#include "support/placed.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <span>

#if defined(_WIN32)
#include <windows.h>
#elif !defined(__EMSCRIPTEN__)
#include <sys/mman.h>
#endif

#include "core/view.h"

namespace convkit::test {
namespace {

// A multiple of every system's page size.
constexpr std::int64_t kGuard = 65536;
constexpr int kPoison = 0xFF;

// `open_pages` gives `bytes` of memory with a guard on each side.
#if defined(_WIN32)
constexpr std::size_t kOpenGuard = 0;
std::byte* open_pages(std::size_t bytes) {
  auto* all = static_cast<std::byte*>(
      VirtualAlloc(nullptr, bytes + 2 * kGuard, MEM_RESERVE, PAGE_NOACCESS));
  return static_cast<std::byte*>(VirtualAlloc(all + kGuard, bytes, MEM_COMMIT, PAGE_READWRITE));
}
void close_pages(std::byte* pages, std::size_t /*bytes*/) {
  VirtualFree(pages - kGuard, 0, MEM_RELEASE);
}
#elif defined(__EMSCRIPTEN__)
constexpr std::size_t kOpenGuard = 256;
std::byte* open_pages(std::size_t bytes) {
  return new std::byte[bytes + 2 * kOpenGuard] + kOpenGuard;
}
void close_pages(std::byte* pages, std::size_t /*bytes*/) { delete[] (pages - kOpenGuard); }
#else
constexpr std::size_t kOpenGuard = 0;
std::byte* open_pages(std::size_t bytes) {
  void* all = mmap(nullptr, bytes + 2 * kGuard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::byte* pages = static_cast<std::byte*>(all) + kGuard;
  EXPECT_EQ(mprotect(pages, bytes, PROT_READ | PROT_WRITE), 0);
  return pages;
}
void close_pages(std::byte* pages, std::size_t bytes) {
  munmap(pages - kGuard, bytes + 2 * kGuard);
}
#endif

Dims draw_strides(Random& random, Placement placement, const Shape& shape) {
  const bool scattered = placement == Placement::scattered;
  std::vector<std::size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (scattered && random.one_in(2)) {
    for (std::size_t& axis : order)
      std::swap(axis, order[random.between(0, std::ssize(order) - 1)]);
  }
  Dims strides = shape;
  std::int64_t step = scattered && random.one_in(4) ? 2 : 1;
  for (const std::size_t axis : order) {
    strides[axis] = scattered && random.one_in(3) ? -step : step;
    step *= std::max<std::int64_t>(shape[axis], 1);
    if (scattered || (placement == Placement::columns && axis == order[0])) {
      step += random.between(scattered ? 0 : 1, 3);
    }
  }
  return strides;
}

}  // namespace

Placed::Placed(Random& random, Placement placement, const Shape& shape, DType dtype) {
  const Dims strides = draw_strides(random, placement, shape);
  const std::int64_t element = detail::element_size(dtype);
  std::int64_t below = 0;
  std::int64_t above = element;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    (strides[axis] < 0 ? below : above) +=
        std::abs(strides[axis]) * std::max<std::int64_t>(shape[axis] - 1, 0) * element;
  }
  bytes_ = static_cast<std::size_t>(detail::round_up(below + above, kGuard));
  pages_ = open_pages(bytes_);
  std::memset(pages_ - kOpenGuard, kPoison, bytes_ + 2 * kOpenGuard);
  void* first = placement == Placement::at_start ? pages_ + below : pages_ + bytes_ - above;
  tensor_ = Tensor::wrap(first, dtype, shape, strides);
}

Placed::~Placed() { close_pages(pages_, bytes_); }

bool Placed::only_elements_were_written() const {
  const Shape& shape = tensor_.shape();
  const Dims& strides = tensor_.strides();
  const std::int64_t element = detail::element_size(tensor_.dtype());
  const std::int64_t count = tensor_.size();
  auto* first = static_cast<std::byte*>(tensor_.data<void>());
  for (std::int64_t i = 0; i < count; ++i) {
    std::int64_t offset = 0;
    std::int64_t rest = i;
    for (std::size_t axis = 0; axis < shape.size(); rest /= shape[axis++]) {
      offset += rest % shape[axis] * strides[axis];
    }
    std::memset(first + offset * element, kPoison, static_cast<std::size_t>(element));
  }
  return std::ranges::all_of(std::span(pages_ - kOpenGuard, bytes_ + 2 * kOpenGuard),
                             [](std::byte byte) { return byte == std::byte{kPoison}; });
}

}  // namespace convkit::test

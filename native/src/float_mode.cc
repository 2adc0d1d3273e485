// Sets a thread's floating-point modes for the length of a call, and puts the host's back.
#include "core/platform.h"

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "convkit gives wrong results with -ffast-math. Its CMake files add -fno-fast-math."
#endif

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif !defined(__aarch64__)
#include <cfenv>
#endif

namespace convkit::detail::platform {

#if defined(__x86_64__)

FloatMode::FloatMode(bool flush) noexcept : saved_(_mm_getcsr()) {
  constexpr unsigned kFlags = 0x3F;
  constexpr unsigned kNearestWithoutTraps = 0x1F80;
  constexpr unsigned kDenormalsAsZero = 0x8040;
  // Writing the register is slow, so the flags are left as they are and it is written only if a
  // mode must change.
  const unsigned wanted = (saved_ & kFlags) | kNearestWithoutTraps | (flush ? kDenormalsAsZero : 0);
  if (wanted != saved_) _mm_setcsr(wanted);
}

FloatMode::~FloatMode() {
  if (_mm_getcsr() != saved_) _mm_setcsr(static_cast<unsigned>(saved_));
}

#elif defined(__aarch64__)

FloatMode::FloatMode(bool flush) noexcept {
  constexpr std::uint64_t kFlushToZero = 1U << 24;
  std::uint64_t control = 0;
  std::uint64_t status = 0;
  asm volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(control), "=r"(status));
  saved_ = control << 32 | status;
  asm volatile("msr fpcr, %0" : : "r"(flush ? kFlushToZero : 0) : "memory");
}

FloatMode::~FloatMode() {
  asm volatile("msr fpcr, %0\n\tmsr fpsr, %1"
               :
               : "r"(saved_ >> 32), "r"(saved_ & 0xFFFFFFFF)
               : "memory");
}

#else

// Standard C++ can set the rounding mode and the flags, but not traps or the handling of denormals.
FloatMode::FloatMode(bool /*flush*/) noexcept
    : saved_(static_cast<std::uint64_t>(std::fegetround()) << 32 |
             static_cast<std::uint32_t>(std::fetestexcept(FE_ALL_EXCEPT))) {
  std::fesetround(FE_TONEAREST);
}

FloatMode::~FloatMode() {
  std::fesetround(static_cast<int>(saved_ >> 32));
  std::feclearexcept(FE_ALL_EXCEPT & ~static_cast<int>(saved_));
}

#endif

}  // namespace convkit::detail::platform

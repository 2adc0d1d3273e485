// What the processor offers this process: cores and instruction sets.
#include <algorithm>
#include <array>
#include <thread>

#if defined(__linux__)
#include <sched.h>
#endif
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "core/platform.h"

namespace convkit::detail::platform {
namespace {

constexpr std::array<Simd, CONVKIT_ISA_VARIANTS> kSets = {CONVKIT_SETS};

#if defined(__x86_64__)

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/// `__builtin_cpu_supports` needs the compiler's run-time library, which Microsoft's ABI lacks.
Simd best_simd() {
  // XCR0 has a bit for each group of registers that the system saves when it switches threads.
  constexpr unsigned kSavesYmm = 0x06;
  constexpr unsigned kSavesZmm = 0xE6;
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA))
    return Simd::sse2;
  unsigned saved = 0;
  asm volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (!has_all(saved, kSavesYmm) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) ||
      !has_all(b, bit_AVX2)) {
    return Simd::sse2;
  }
#if defined(__APPLE__)
  saved = kSavesZmm;  // macOS starts to save these when a thread first uses them.
#endif
  const bool avx512 = has_all(saved, kSavesZmm) &&
                      has_all(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL | bit_AVX512BW);
  return avx512 ? Simd::avx512 : Simd::avx2;
}

bool processor_has(Simd simd) {
  // In a virtual machine, each CPUID instruction takes tens of microseconds.
  static const Simd best = best_simd();
  return simd == Simd::portable || simd <= best;
}

#else

bool processor_has(Simd /*simd*/) { return true; }

#endif

}  // namespace

int cores() {
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

Simd simd_of_variant(int variant) {
  return processor_has(kSets[variant]) ? kSets[variant] : Simd::automatic;
}

}  // namespace convkit::detail::platform

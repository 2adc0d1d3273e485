// What the processor offers this process: cores and instruction sets.
#include <algorithm>
#include <array>
#include <thread>

#if defined(__linux__)
#include <sched.h>
#endif
#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "core/platform.h"
#include "kernels/integer_product.h"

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

bool has_byte_dot(Simd simd) {
  static const std::array<bool, 2> kHas = [] {
    constexpr unsigned kAvx512Vnni = 1U << 11;
    constexpr unsigned kAvxVnni = 1U << 4;
    unsigned leaves = 0;
    unsigned a = 0;
    unsigned b = 0;
    unsigned c = 0;
    unsigned d = 0;
    const bool wide = __get_cpuid_count(7, 0, &leaves, &b, &c, &d) && has_all(c, kAvx512Vnni);
    const bool narrow =
        leaves > 0 && __get_cpuid_count(7, 1, &a, &b, &c, &d) && has_all(a, kAvxVnni);
    return std::array{narrow, wide};
  }();
  return (simd == Simd::avx2 && kHas[0]) || (simd == Simd::avx512 && kHas[1]);
}

#else

bool processor_has(Simd /*simd*/) { return true; }

/// Every Arm processor that runs macOS has `dotprod`.
bool has_byte_dot(Simd /*simd*/) {
#if defined(__aarch64__) && defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__aarch64__) && defined(__APPLE__)
  return true;
#else
  return false;
#endif
}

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

const IntegerKernels* byte_dot_kernels(int variant) {
  return has_byte_dot(kSets[variant]) ? &table_of_variant<ByteDotKernels>(variant) : nullptr;
}

}  // namespace convkit::detail::platform

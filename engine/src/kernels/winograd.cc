#include "kernels/winograd.h"

#include "kernels/vec_math.h"

namespace convkit::detail {
namespace {

/// The coefficients of `Π (z - p²)` over all the pairs except pair `skip`, lowest power first.
struct Polynomial {
  double of[4] = {1};
};
consteval Polynomial product_of_pairs(int pairs, int skip) {
  Polynomial result;
  for (int i = 0; i < pairs; ++i) {
    if (i == skip) continue;
    const double p = kWinogradPairs[pairs - 1][i];
    for (int k = 3; k >= 0; --k)
      result.of[k] = (k > 0 ? result.of[k - 1] : 0) - p * p * result.of[k];
  }
  return result;
}

/// `sum + factor * v`, without the multiplication where the factor is ±1.
template <class V>
CONVKIT_INLINE V add_multiple(V sum, V v, double factor) {
  const auto near = [&](double value) { return factor - value < 1e-15 && value - factor < 1e-15; };
  if (near(1)) return sum + v;
  if (near(-1)) return sum - v;
  return mul_add(v, all<V>(factor), sum);
}

/// `Σ of[k] * d[2 k]`, for the polynomial of all pairs but `Skip`.
template <int Pairs, int Skip, class V>
CONVKIT_INLINE V combine(const V* d) {
  constexpr Polynomial kPolynomial = product_of_pairs(Pairs, Skip);
  constexpr int kDegree = Skip < 0 ? Pairs : Pairs - 1;
  V sum = d[2 * kDegree];
  CONVKIT_UNROLL
  for (int k = 0; k < kDegree; ++k) sum = add_multiple(sum, d[2 * k], kPolynomial.of[k]);
  return sum;
}

/// Point `p` is the inputs weighted by the polynomial whose roots are the other points.
template <int A, int Pair = 0, class V, class Emit>
CONVKIT_INLINE void emit_points(const V* d, Emit emit) {
  constexpr int kPairs = A / 2 - 1;
  if constexpr (Pair == 0) emit(0, combine<kPairs, -1>(d));
  if constexpr (Pair < kPairs) {
    constexpr double kP = kWinogradPairs[kPairs - 1][Pair];
    const V odd = combine<kPairs, Pair>(d + 1);
    const V even = combine<kPairs, Pair>(d + 2);
    emit(2 * Pair + 1, add_multiple(even, odd, kP));
    emit(2 * Pair + 2, add_multiple(even, odd, -kP));
    emit_points<A, Pair + 1>(d, emit);
  } else {
    emit(A - 1, combine<kPairs, -1>(d + 1));
  }
}

consteval double raised(double p, int exponent) {
  return exponent == 0 ? 1 : p * raised(p, exponent - 1);
}

/// Output `J` is `Σ p^J m[p]`; the point at infinity goes to the last of the `count` outputs.
template <int A, int J = 0, class V, class Emit>
CONVKIT_INLINE void emit_outputs(const V* m, Offset count, Emit emit) {
  constexpr int kPairs = A / 2 - 1;
  constexpr double kPowers[3] = {raised(kWinogradPairs[kPairs - 1][0], J),
                                 raised(kWinogradPairs[kPairs - 1][1], J),
                                 raised(kWinogradPairs[kPairs - 1][2], J)};
  // The caller has replaced the two values of each pair in `m` with their sum and difference.
  V y = J == 0 ? m[0] + m[1] : m[1 + J % 2];
  if constexpr (kPowers[0] != 1) y *= all<V>(kPowers[0]);
  CONVKIT_UNROLL
  for (int i = 1; i < kPairs; ++i) y = add_multiple(y, m[2 * i + 1 + J % 2], kPowers[i]);
  if constexpr (J < A - 2) {
    if (J == 0 || J + 1 < count) {
      emit(J, y);
      emit_outputs<A, J + 1>(m, count, emit);
      return;
    }
  }
  emit(J, y + m[A - 1]);
}

/// Calls `visit(from, to, c)` for each vector of each transform, where `c` is the index of its
/// first element. The last vector of a width overlaps the one before it. This is one flat loop,
/// because compilers give nested loops a set-up that costs more than transforming one vector.
template <class T, class Visit>
CONVKIT_INLINE void for_each_vector(const Transforms& job, Visit visit) {
  const T* const from = reinterpret_cast<const T*>(job.from);
  T* const to = reinterpret_cast<T*>(job.to);
  const Offset last = job.width > kLanes<T> ? job.width - kLanes<T> : 0;
  Offset source = 0;
  Offset target = 0;
  Offset c = 0;
  Offset inner = job.inner.count;
  CONVKIT_NO_UNROLL
  for (Offset outer = job.outer.count; outer > 0;) {
    visit(from + source + c, to + target + c, c);
    if (c < last) {
      c = lesser(c + kLanes<T>, last);
      continue;
    }
    c = 0;
    source += job.inner.from;
    target += job.inner.to;
    if (--inner > 0) continue;
    inner = job.inner.count;
    source += job.outer.from - inner * job.inner.from;
    target += job.outer.to - inner * job.inner.to;
    --outer;
  }
}

/// Runs `kernel` on a job that is narrower than a vector, by copying one transform at a time
/// through buffers of whole vectors.
template <class T>
[[gnu::noinline]] void widen(const Transforms& job, Offset inputs, Offset outputs,
                             void (*kernel)(const Transforms&)) {
  alignas(64) T in[9][kLanes<T>] = {};
  alignas(64) T out[8][kLanes<T>];
  Transforms wide = job;
  wide.from = reinterpret_cast<const std::byte*>(in);
  wide.to = reinterpret_cast<std::byte*>(out);
  wide.from_step = wide.to_step = wide.width = kLanes<T>;
  wide.outer = wide.inner = {1, 0, 0};
  if (job.bias != nullptr) {
    copy_few<kLanes<T>>(in[8], reinterpret_cast<const T*>(job.bias), job.width);
    wide.bias = reinterpret_cast<const std::byte*>(in[8]);
  }
  for_each_vector<T>(job, [&](const T* from, T* to, Offset) {
    for (Offset i = 0; i < inputs; ++i)
      copy_few<kLanes<T>>(in[i], from + i * job.from_step, job.width);
    kernel(wide);
    for (Offset i = 0; i < outputs; ++i)
      copy_few<kLanes<T>>(to + i * job.to_step, out[i], job.width);
  });
}

template <class T, int A, bool Whole, bool FindsPeak>
[[gnu::noinline]] void run_to_points(const Transforms& given) {
  using V = Vec<T>;
  const Transforms job = given;
  Bits<V> peak = {};
  for_each_vector<T>(job, [&](const T* from, T* to, Offset) {
    V d[A];
    for_tile<A, 1>([&](int i, int) {
      d[i] = V{};
      if (Whole || (i >= job.begin && i < job.end)) {
        d[i] = load<V>(from);
        from += job.from_step;
        if constexpr (FindsPeak) {
          const auto bits = bit_cast<Bits<V>>(abs(d[i]));
          peak = peak < bits ? bits : peak;
        }
      }
    });
    if constexpr (A == 1) {
      store(to, d[0]);
    } else {
      emit_points<A>(d, [&](int point, V value) { store(to + point * job.to_step, value); });
    }
  });
  if (FindsPeak && job.peak != nullptr)
    *job.peak = max_or_nan<double>(*job.peak, bit_cast<T>(largest_lane(peak)));
}

template <class T, int A>
void to_points(const Transforms& job) {
  constexpr bool kIsFast = sizeof(T) == 4;
  if (job.width < kLanes<T>) {
    widen<T>(job, job.end - job.begin, A, run_to_points<T, A, false, true>);
  } else if (!kIsFast || job.end - job.begin != A) {
    run_to_points<T, A, false, true>(job);
  } else if (job.peak != nullptr) {
    run_to_points<T, A, kIsFast, true>(job);
  } else {
    run_to_points<T, A, kIsFast, !kIsFast>(job);
  }
}

/// Point `p` is the value at `p` of the polynomial whose coefficients are the gradients.
template <class T, int A>
[[gnu::noinline]] void run_gradient_to_points(const Transforms& given) {
  using V = Vec<T>;
  constexpr int kPairs = A / 2 - 1;
  const Transforms job = given;
  for_each_vector<T>(job, [&](const T* from, T* to, Offset) {
    V d[A] = {};
    V last = {};
    for_tile<A - 1, 1>([&](int i, int) {
      if (i < job.begin || i >= job.end) return;
      last = d[i] = load<V>(from);
      from += job.from_step;
    });
    store(to, d[0]);
    for_tile<kPairs, 1>([&](int pair, int) {
      const double p = kWinogradPairs[kPairs - 1][pair];
      V even = d[A - 2];
      V odd = d[A - 3];
      for_tile<kPairs, 1>([&](int k, int) { even = add_multiple(d[A - 4 - 2 * k], even, p * p); });
      for_tile<kPairs - 1, 1>(
          [&](int k, int) { odd = add_multiple(d[A - 5 - 2 * k], odd, p * p); });
      store(to + (2 * pair + 1) * job.to_step, add_multiple(even, odd, p));
      store(to + (2 * pair + 2) * job.to_step, add_multiple(even, odd, -p));
    });
    store(to + (A - 1) * job.to_step, job.end == job.pixels ? last : V{});
  });
}

template <int A>
void gradient_to_points(const Transforms& job) {
  if (job.width < kLanes<float>) {
    widen<float>(job, job.end - job.begin, A, run_gradient_to_points<float, A>);
  } else {
    run_gradient_to_points<float, A>(job);
  }
}

/// `Plain` selects the faster code for a transform that stores all its outputs and has no bias.
template <class T, int A, bool Plain>
[[gnu::noinline]] void run_from_points(const Transforms& given) {
  using V = Vec<T>;
  const Transforms job = given;
  const V low = splat<V>(static_cast<T>(job.low));
  const V high = splat<V>(static_cast<T>(job.high));
  for_each_vector<T>(job, [&](const T* from, T* to, Offset c) {
    const auto emit = [&](int j, V y) {
      if constexpr (!Plain) {
        if (j < job.begin || j >= job.end) return;
        if (job.bias != nullptr)
          y = min(max(y + load<V>(reinterpret_cast<const T*>(job.bias) + c), low), high);
      }
      store(to, y);
      to += job.to_step;
    };
    V m[A];
    for_tile<A, 1>([&](int i, int) { m[i] = load<V>(from + i * job.from_step); });
    if constexpr (A == 1) {
      emit(0, m[0]);
    } else {
      for_tile<A / 2 - 1, 1>([&](int i, int) {
        const V difference = m[2 * i + 1] - m[2 * i + 2];
        m[2 * i + 1] += m[2 * i + 2];
        m[2 * i + 2] = difference;
      });
      emit_outputs<A>(m, job.pixels, emit);
    }
  });
}

template <class T, int A>
void from_points(const Transforms& job) {
  if (job.width < kLanes<T>) {
    widen<T>(job, A, job.end - job.begin, run_from_points<T, A, false>);
  } else if (sizeof(T) == 4 && job.end - job.begin == job.pixels && job.bias == nullptr) {
    run_from_points<T, A, sizeof(T) == 4>(job);
  } else {
    run_from_points<T, A, false>(job);
  }
}

}  // namespace

template <>
const WinogradTable& kernel_table<WinogradTable, CONVKIT_ISA_VARIANT>() {
  // To keep the code small, float64 has only the 6-point transforms.
  static constexpr WinogradTable kTable = {{
      {{to_points<float, 1>, nullptr, to_points<float, 4>, to_points<float, 6>,
        to_points<float, 8>},
       {from_points<float, 1>, nullptr, from_points<float, 4>, from_points<float, 6>,
        from_points<float, 8>},
       {to_points<float, 1>, nullptr, gradient_to_points<4>, gradient_to_points<6>,
        gradient_to_points<8>}},
      {{to_points<double, 1>, nullptr, nullptr, to_points<double, 6>, nullptr},
       {from_points<double, 1>, nullptr, nullptr, from_points<double, 6>, nullptr},
       {}},
  }};
  return kTable;
}

}  // namespace convkit::detail

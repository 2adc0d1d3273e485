#include "kernels/training.h"

#include "kernels/vec_math.h"

namespace convkit::detail {
namespace {

using Words = Vec<std::uint32_t>;
using Reals = Vec<double>;

/// The first words of a block's counters, then their second words.
struct BlockWords {
  std::uint32_t words[2 * kRandomBlock];

  /// A word of each of the counters from `i`, as a fraction in (0, 1).
  [[nodiscard]] Reals fraction(int word, int i) const {
    using Signed = Vec<std::int32_t, kLanes<double>>;
    const auto bits = load<Vec<std::uint32_t, kLanes<double>>>(words + word * kRandomBlock + i);
    return convert<Reals>(bit_cast<Signed>(bits ^ 0x80000000U)) * 0x1p-32 + (0.5 + 0x1p-33);
  }
};

template <int Bits>
CONVKIT_INLINE void mix(Words (&x)[2][2]) {
  CONVKIT_UNROLL
  for (auto& [a, b] : x) {
    a += b;
    b = (b << Bits | b >> (32 - Bits)) ^ a;
  }
}

[[gnu::noinline]] void threefry(const RandomBlock& block, BlockWords& to) {
  const auto low = static_cast<std::uint32_t>(block.seed);
  const auto high = static_cast<std::uint32_t>(block.seed >> 32);
  const std::uint32_t parity = low ^ high ^ 0x1BD11BDAU;
  const std::uint32_t keys[] = {low, high, parity, low, high, parity, low};
  constexpr int kStep = kLanes<std::uint32_t>;
  // Each round depends on the one before, so two vectors of counters are interleaved to hide the
  // latency.
  for (int i = 0; i < kRandomBlock; i += 2 * kStep) {
    const Words first = iota<Words>() + (static_cast<std::uint32_t>(block.first) + low) +
                        static_cast<std::uint32_t>(i);
    const auto second = splat<Words>(static_cast<std::uint32_t>(block.first >> 32) + high);
    Words x[2][2] = {{first, second}, {first + kStep, second}};
    CONVKIT_NO_UNROLL
    for (std::uint32_t round = 1; round <= 5; ++round) {
      if (round % 2 == 1) {
        mix<13>(x), mix<15>(x), mix<26>(x), mix<6>(x);
      } else {
        mix<17>(x), mix<29>(x), mix<16>(x), mix<24>(x);
      }
      CONVKIT_UNROLL
      for (auto& [a, b] : x) {
        a += keys[round];
        b += keys[round + 1] + round;
      }
    }
    for_tile<2, 2>([&](int n, int word) {
      store(to.words + word * kRandomBlock + i + n * kStep, x[n][word]);
    });
  }
}

void uniform(const RandomBlock& block, double offset, double scale, double* to) {
  BlockWords drawn;
  threefry(block, drawn);
  CONVKIT_NO_UNROLL
  for (int i = 0; i < kRandomBlock; i += kLanes<double>) {
    const Reals fraction = drawn.fraction(0, i) + (drawn.fraction(1, i) - 0.5) * 0x1p-32;
    store(to + i, fraction * scale + offset);
  }
}

/// The Box-Muller transform. The angle covers only half a circle, where the sine has the same
/// distribution and its series converges faster.
void normal(const RandomBlock& block, double offset, double scale, double* to) {
  BlockWords drawn;
  threefry(block, drawn);
  CONVKIT_NO_UNROLL
  for (int i = 0; i < kRandomBlock; i += kLanes<double>) {
    const Reals angle = (drawn.fraction(1, i) - 0.5) * 3.141592653589793;
    auto sine = splat<Reals>(1);
    CONVKIT_UNROLL
    for (int k = 14; k > 0; k -= 2) sine = 1 - sine * (angle * angle * (1.0 / (k * (k + 1))));
    const Reals radius = sqrt(-2 * log<false>(drawn.fraction(0, i)));
    store(to + i, radius * (sine * angle) * scale + offset);
  }
}

void survivors(const RandomBlock& block, std::uint32_t threshold, std::uint8_t* to) {
  BlockWords drawn;
  threefry(block, drawn);
  for (int i = 0; i < 2 * kRandomBlock; ++i) to[i] = drawn.words[i] >= threshold ? 1 : 0;
}

/// Updates whole vectors.
template <class T>
[[gnu::noinline]] void update_vectors(const UpdateRule& rule, T* parameter, const T* gradient,
                                      T* first, T* second, Offset count) {
  using V = Vec<T>;
  const auto all = [](double value) { return splat<V>(static_cast<T>(value)); };
  const V rate = all(-rule.rate);
  if (second != nullptr) {
    const V kept = all(1 - rule.decay);
    const V share1 = all(1 - rule.beta1);
    const V share2 = all(1 - rule.beta2);
    const V beta2 = all(rule.beta2);
    const V epsilon = all(rule.epsilon);
    CONVKIT_NO_UNROLL
    for (Offset i = 0; i < count; i += kLanes<T>) {
      const V g = load<V>(gradient + i);
      const V mean = mul_add(g - load<V>(first + i), share1, load<V>(first + i));
      const V square = mul_add(g * share2, g, load<V>(second + i) * beta2);
      store(first + i, mean);
      store(second + i, square);
      store(parameter + i,
            mul_add(mean / (sqrt(square) + epsilon), rate, load<V>(parameter + i) * kept));
    }
    return;
  }
  const V decay = all(rule.decay);
  const V momentum = all(rule.beta1);
  const bool decays = rule.decay != 0;
  const bool nesterov = rule.nesterov;
  CONVKIT_NO_UNROLL
  for (Offset i = 0; i < count; i += kLanes<T>) {
    const V p = load<V>(parameter + i);
    V g = load<V>(gradient + i);
    if (decays) g = mul_add(p, decay, g);
    if (first != nullptr) {
      const V velocity = mul_add(load<V>(first + i), momentum, g);
      store(first + i, velocity);
      g = nesterov ? mul_add(velocity, momentum, g) : velocity;
    }
    store(parameter + i, mul_add(g, rate, p));
  }
}

template <class T>
void update(const UpdateRule& rule, const UpdateRun& run) {
  const auto typed = [](std::byte* data) { return reinterpret_cast<T*>(data); };
  T* const changed[] = {typed(run.parameter), typed(run.first), typed(run.second)};
  const auto* gradient = reinterpret_cast<const T*>(run.gradient);
  const Offset whole = run.count - run.count % kLanes<T>;
  update_vectors(rule, changed[0], gradient, changed[1], changed[2], whole);

  // The remaining elements are copied through one padded vector per array.
  const auto bytes = static_cast<std::size_t>(run.count - whole) * sizeof(T);
  if (bytes == 0) return;
  T rest[4][kLanes<T>] = {};
  T* padded[3] = {};
  __builtin_memcpy(rest[3], gradient + whole, bytes);
  CONVKIT_NO_UNROLL
  for (int k = 0; k < 3 && changed[k] != nullptr; ++k) {
    __builtin_memcpy(padded[k] = rest[k], changed[k] + whole, bytes);
  }
  update_vectors(rule, rest[0], rest[3], padded[1], padded[2], kLanes<T>);
  CONVKIT_NO_UNROLL
  for (int k = 0; k < 3 && changed[k] != nullptr; ++k) {
    __builtin_memcpy(changed[k] + whole, rest[k], bytes);
  }
}

}  // namespace

template <>
const TrainingKernels& kernel_table<TrainingKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr TrainingKernels kTable = {
      uniform, normal, survivors, {update<float>, update<double>}};
  return kTable;
}

}  // namespace convkit::detail

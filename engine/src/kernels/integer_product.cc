#include "kernels/integer_product.h"

#include "kernels/integer_vec.h"

namespace convkit::detail {
namespace {

constexpr int kL = kLanes<std::int32_t>;
constexpr Offset kPanel = isa::kIntegerTileVectors * kL;

// The dot products. `Weight` is the type in memory.

template <class Stored>
struct WordDot {
  using Input = std::int16_t;
  using Weight = Stored;
  static constexpr int kRows = isa::kIntegerTileRows;
  static constexpr bool kAddsPairs = false;
  CONVKIT_INLINE static Sums add(Sums sums, Sums a, Sums b) { return isa::dot_words(sums, a, b); }
};

#if defined(CONVKIT_BYTE_DOT)
struct ByteDot : WordDot<std::int8_t> {
  using Input = std::uint8_t;
  CONVKIT_INLINE static Sums add(Sums sums, Sums a, Sums b) { return isa::dot_bytes(sums, a, b); }
};
#elif defined(CONVKIT_PAIR_DOT)
struct PairDot : WordDot<std::int8_t> {
  using Input = std::uint8_t;
  /// A vector of ones takes a register.
  static constexpr int kRows = isa::kIntegerTileRows - 1;
  static constexpr bool kAddsPairs = true;
  CONVKIT_INLINE static Sums add(Sums sums, Sums a, Sums b) { return isa::dot_pairs(sums, a, b); }
};
#endif

template <class Input>
constexpr int kDepth = 4 / static_cast<int>(sizeof(Input));

/// Copies each run in pieces of `Lanes`, of which the last overlaps the one before it.
template <class Input, int Lanes = kLanes<Input>>
void gather(const GatherWindows& given) {
  if constexpr (Lanes > 1) {
    if (given.length < Lanes) return gather<Input, Lanes / 2>(given);
  }
  using V = Vec<Input, Lanes>;
  const GatherWindows job = given;
  const V flip = V{} + static_cast<Input>(job.code.flip);
  const V zero = V{} + static_cast<Input>(kDepth<Input> == 2 ? job.code.zero : 0);
  const auto copy = [&](Input* to, const std::uint8_t* from) {
    store<V>(to, static_cast<V>((widened<V>(from) ^ flip) - zero));
  };
  const Offset last = job.length - Lanes;
  for (Offset m = 0; m < job.rows; ++m) {
    const std::uint8_t* const x = job.x + job.x_rows[m];
    auto* const row = reinterpret_cast<Input*>(job.a + m * job.a_stride);
    for (Offset run = 0; run < job.runs; ++run) {
      const std::uint8_t* const from = x + job.x_runs[run];
      Input* const to = row + job.a_runs[run];
      CONVKIT_NO_UNROLL
      for (Offset i = 0; i < last; i += Lanes) copy(to + i, from + i);
      copy(to + last, from + last);
    }
  }
}

template <class Dot>
CONVKIT_INLINE Sums load_weights(const typename Dot::Weight* from) {
  if constexpr (sizeof(typename Dot::Weight) == sizeof(typename Dot::Input)) {
    return bit_cast<Sums>(load<Vec<typename Dot::Weight>>(from));
  } else {
    return bit_cast<Sums>(widened<Words>(from));
  }
}

CONVKIT_INLINE Sums splat_inputs(const std::byte* from) {
  std::uint32_t four = 0;
  __builtin_memcpy(&four, from, sizeof four);
  return splat<Sums>(four);
}

/// Computes `microtiles` microtiles of `Rows` × `Vectors` sums of one panel, from row `first` on.
template <class Dot, int Rows, int Vectors>
[[gnu::noinline]] void multiply_microtiles(const IntegerGemm& g, Offset first, Offset microtiles) {
  constexpr Offset kVector = kL * kDepth<typename Dot::Input>;
  const auto* const panel = reinterpret_cast<const typename Dot::Weight*>(g.b);
  const Offset end = g.steps * 4;
  const Offset a_stride = g.a_stride;
  const Offset stride = g.sums_stride;
  const std::byte* rows = g.a + first * a_stride;
  std::int32_t* to = g.sums + first * stride;
  for (; microtiles > 0; --microtiles, rows += Rows * a_stride, to += Rows * stride) {
    Sums sums[Rows][Vectors];
    for_tile<Rows, Vectors>([&](int m, int n) { sums[m][n] = Sums{}; });
    const std::byte* a[Rows];
    for_tile<Rows, 1>([&](int m, int) { a[m] = rows + m * a_stride; });
    const auto* weights = panel;
    Offset at = 0;
    CONVKIT_NO_UNROLL
    do {
      Sums b[Vectors];
      for_tile<1, Vectors>([&](int, int n) { b[n] = load_weights<Dot>(weights + n * kVector); });
      for_tile<Rows, 1>([&](int m, int) {
        const Sums x = splat_inputs(a[m] + at);
        for_tile<1, Vectors>(
            [&](int, int n) { sums[m][n] = isa::in_register(Dot::add(sums[m][n], x, b[n])); });
      });
      weights += isa::kIntegerTileVectors * kVector;
      at += 4;
    } while (at != end);
    if constexpr (Dot::kAddsPairs) {
      for_tile<1, Vectors>([&](int, int n) __attribute__((always_inline)) {
        for (Offset e = g.extra_starts[n]; e < g.extra_starts[n + 1]; ++e) {
          const Sums b = load_weights<Dot>(g.extra_weights + e * kVector);
          const Offset offset = g.extra_offsets[e];
          for_tile<Rows, 1>([&](int m, int) {
            sums[m][n] = isa::in_register(Dot::add(sums[m][n], splat_inputs(a[m] + offset), b));
          });
        }
      });
    }
    for_tile<Rows, Vectors>(
        [&](int m, int n) { store(to + m * stride + n * kL, bit_cast<Ints>(sums[m][n])); });
  }
}

template <class Dot, int Rows = Dot::kRows, int Vectors = isa::kIntegerTileVectors>
CONVKIT_INLINE void multiply_few(const IntegerGemm& g, Offset first, Offset rows,
                                 Offset microtiles) {
  if constexpr (Vectors > 1 && Rows == Dot::kRows) {
    if (g.columns <= (Vectors - 1) * kL)
      return multiply_few<Dot, Rows, Vectors - 1>(g, first, rows, microtiles);
  }
  if constexpr (Rows > 1) {
    if (rows < Rows) return multiply_few<Dot, Rows - 1, Vectors>(g, first, rows, microtiles);
  }
  multiply_microtiles<Dot, Rows, Vectors>(g, first, microtiles);
}

template <class Dot>
void multiply(const IntegerGemm& g) {
  constexpr Offset kRows = Dot::kRows;
  constexpr Offset kStepBytes = kPanel * kDepth<typename Dot::Input> * sizeof(typename Dot::Weight);
  // A last microtile of one row would wait for its weights, so the last two share their rows.
  const Offset whole = g.rows % kRows == 1 && g.rows > kRows ? g.rows / kRows - 1 : g.rows / kRows;
  IntegerGemm panel = g;
  for (; panel.columns > 0; panel.columns -= kPanel) {
    for (Offset first = 0; first < g.rows;) {
      const Offset left = g.rows - first;
      const bool is_bulk = first == 0 && whole > 0;
      const Offset rows = is_bulk ? kRows : left > kRows ? left / 2 : left;
      multiply_few<Dot>(panel, first, rows, is_bulk ? whole : 1);
      first += is_bulk ? whole * rows : rows;
    }
    panel.b += g.steps * kStepBytes;
    panel.sums += kPanel;
    if constexpr (Dot::kAddsPairs) panel.extra_starts += isa::kIntegerTileVectors;
  }
}

void subtract_products(std::int32_t* sums, const RowBlock& given, const std::int32_t* left,
                       const std::int32_t* right) {
  const RowBlock rows = given;
  for (Offset m = 0; m < rows.rows; ++m, sums += rows.to_stride) {
    const auto factor = static_cast<std::uint32_t>(left[m * rows.from_stride]);
    for (Offset n = 0; n < rows.columns; n += kL) {
      const Sums product = bit_cast<Sums>(load<Ints>(right + n)) * factor;
      store(sums + n, bit_cast<Ints>(bit_cast<Sums>(load<Ints>(sums + n)) - product));
    }
  }
}

template <class Dot>
constexpr IntegerKernels kernels_of(void (*multiply_words)(const IntegerGemm&) = nullptr,
                                    const IntegerKernels* pairs = nullptr) {
  using Input = typename Dot::Input;
  return {kDepth<Input>,
          isa::kDotsSignedBytes,
          Dot::kAddsPairs,
          kL,
          Dot::kRows,
          kPanel,
          gather<Input>,
          multiply<Dot>,
          multiply_words,
          subtract_products,
          pairs};
}

}  // namespace

#if defined(CONVKIT_BYTE_DOT)

template <>
const ByteDotKernels& kernel_table<ByteDotKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr ByteDotKernels kTable = {kernels_of<ByteDot>(), !isa::kHasByteDot};
  return kTable;
}

#else

template <>
const IntegerKernels& kernel_table<IntegerKernels, CONVKIT_ISA_VARIANT>() {
#if defined(CONVKIT_PAIR_DOT)
  static constexpr IntegerKernels kPairKernels = kernels_of<PairDot>();
  static constexpr const IntegerKernels* kPairs = &kPairKernels;
#else
  static constexpr const IntegerKernels* kPairs = nullptr;
#endif
  static constexpr IntegerKernels kTable =
      kernels_of<WordDot<std::int8_t>>(multiply<WordDot<std::int16_t>>, kPairs);
  return kTable;
}

#endif

}  // namespace convkit::detail

#include "kernels/quantize.h"

#include "kernels/integer_vec.h"

namespace convkit::detail {
namespace {

using Byte = std::uint8_t;
using Result = Requantize::Result;
constexpr Offset kL = kLanes<float>;

/// Stores quarter `i` of `bytes`.
CONVKIT_INLINE void store_quarter(Byte* to, Bytes bytes, int i) {
  using Piece = std::conditional_t<kL == 4, std::uint32_t, std::uint64_t>;
  constexpr int kPieces = kLanes<Piece> / 4;
  for_tile<kPieces, 1>([&](int k, int) __attribute__((always_inline)) {
    const Piece piece = bit_cast<Vec<Piece>>(bytes)[i * kPieces + k];
    __builtin_memcpy(to + k * sizeof piece, &piece, sizeof piece);
  });
}

/// Calls `visit(start)` for vectors that cover `count` lanes, which are at least one vector. The
/// last overlaps the one before it.
template <Offset Lanes, class Visit>
CONVKIT_INLINE void for_vectors(Offset count, Visit visit) {
  CONVKIT_NO_UNROLL
  for (Offset start = 0; start < count - Lanes; start += Lanes) visit(start);
  visit(count - Lanes);
}

/// Rounds four vectors to one of bytes.
struct ByteWriter {
  explicit ByteWriter(const ByteRounding& rounding)
      : low(splat<Floats>(rounding.low)),
        high(splat<Floats>(rounding.high)),
        first(
            splat<Bytes>(static_cast<Byte>(static_cast<int>(rounding.low) + rounding.zero_point))) {
  }
  template <class Value>
  CONVKIT_INLINE Bytes operator()(Value value) const {
    const Floats four[4] = {value(0), value(1), value(2), value(3)};
    return isa::rounded_above(four, low, high) + first;
  }

  Floats low;
  Floats high;
  Bytes first;
};

void look_up(Byte* to, const Byte* from, Offset count, const Byte* table) {
  Offset i = isa::look_up_vectors(to, from, count, table);
  for (; i + 4 <= count; i += 4) {
    const Byte four[4] = {table[from[i]], table[from[i + 1]], table[from[i + 2]],
                          table[from[i + 3]]};
    for_tile<4, 1>([&](int k, int) { to[i + k] = four[k]; });
  }
  for (; i < count; ++i) to[i] = table[from[i]];
}

/// What one vector of columns adds to its sums and multiplies them by.
template <bool AreFloats>
struct ColumnVector {
  CONVKIT_INLINE void read(const Requantize& job, Offset column) {
    const auto integers = [&](const std::int32_t* list) {
      return list != nullptr ? bit_cast<Sums>(load<Ints>(list + column)) : Sums{};
    };
    offset = integers(job.offsets) -
             integers(job.column_sums) * static_cast<std::uint32_t>(job.input_zero);
    real_offset = convert<Floats>(bit_cast<Ints>(offset));
    const Floats scales =
        job.scales != nullptr ? load<Floats>(job.scales + column) : splat<Floats>(1);
    factor = scales * job.input_scale / job.output_scale;
    bias = job.biases != nullptr ? load<Floats>(job.biases + column) / job.output_scale : Floats{};
  }
  CONVKIT_INLINE Ints total(const std::uint32_t* sums) const {
    return bit_cast<Ints>(load<Sums>(sums) + offset);
  }
  CONVKIT_INLINE Floats real_total(const std::uint32_t* sums) const {
    return AreFloats ? bit_cast<Floats>(load<Sums>(sums)) + real_offset
                     : convert<Floats>(total(sums));
  }

  Sums offset;
  Floats real_offset;
  Floats factor;
  Floats bias;
};

/// Does 1 or 4 vectors of columns, from `column` on, for the rows `[begin, end)`.
template <Result kResult, bool AreFloats, int Vectors>
CONVKIT_INLINE void requantize_columns(const Requantize& job, Offset column, Offset begin,
                                       Offset end) {
  ColumnVector<AreFloats> columns[Vectors];
  for_tile<Vectors, 1>(
      [&](int n, int) __attribute__((always_inline)) { columns[n].read(job, column + n * kL); });
  const auto low = splat<Floats>(job.first.low);
  const auto high = splat<Floats>(job.first.high);
  const auto own_factor = splat<Floats>(job.own_factor);
  const auto other_factor = splat<Floats>(job.other_factor);
  const LevelReader other_levels(job.other_code);

  // Stores of bytes could change the job, as far as the compiler knows, so these are copies.
  const auto* const sums = reinterpret_cast<const std::uint32_t*>(job.sums) + column;
  const Offset stride = job.stride;
  const Offset job_rows = job.rows;
  const Byte* const other = job.other;
  const Offset* const other_rows = job.other_rows;
  const Offset* const y_rows = job.y_rows;
  Byte* const y = reinterpret_cast<Byte*>(job.y) + column * (kResult <= Result::floats ? 4 : 1);
  if constexpr (kResult <= Result::floats) {
    CONVKIT_NO_UNROLL
    for (Offset m = begin; m < end; ++m) {
      for_tile<Vectors, 1>([&](int n, int) __attribute__((always_inline)) {
        const auto& own = columns[n];
        const std::uint32_t* const from = sums + m * stride + n * kL;
        const Floats value = min(max(own.real_total(from) * own.factor + own.bias, low), high);
        store(reinterpret_cast<std::int32_t*>(y) + y_rows[m] + n * kL,
              kResult == Result::totals ? own.total(from) : bit_cast<Ints>(value));
      });
    }
  } else {
    const ByteWriter bytes(kResult == Result::added ? job.second : job.first);
    // One row of four vectors fills a vector of bytes, and so do four rows of one. The last four
    // rows overlap those before, or repeat a row.
    const Offset step = Vectors == 4 || job_rows < 4 ? 0 : 1;
    CONVKIT_NO_UNROLL
    for (Offset next = begin; next < end; next += 1 + 3 * step) {
      const Offset first = Vectors == 4 ? next : lesser(next, job_rows - 1 - 3 * step);
      const Bytes four = bytes([&](int i) __attribute__((always_inline)) {
        const Offset m = first + i * step;
        const int n = i % Vectors;
        const auto& own = columns[n];
        Floats value = mul_add(own.real_total(sums + m * stride + n * kL), own.factor, own.bias);
        if constexpr (kResult == Result::added) {
          value = (rounded_within(value, low, high) - kRounder) * own_factor;
          if (other != nullptr)
            value += other_levels(other + other_rows[m] + column + n * kL) * other_factor;
        }
        return value;
      });
      if constexpr (Vectors == 4) {
        store(y + y_rows[first], four);
      } else {
        for_tile<4, 1>([&](int i, int) __attribute__((always_inline)) {
          store_quarter(y + y_rows[first + i * step], four, i);
        });
      }
    }
  }
}

/// The rows that take their turn for each vector of columns. They stay in the L1 cache meanwhile.
constexpr Offset kRowsAtOnce = 96;

template <Result kResult, bool AreFloats = false>
[[gnu::noinline]] void requantize_as(const Requantize& job) {
  for (Offset begin = 0; begin < job.rows; begin += kRowsAtOnce) {
    const Offset end = lesser(begin + kRowsAtOnce, job.rows);
    Offset next = 0;
    if constexpr (kL > 4) {
      for (; next + 4 * kL <= job.columns; next += 4 * kL)
        requantize_columns<kResult, AreFloats, 4>(job, next, begin, end);
    }
    CONVKIT_NO_UNROLL
    for (; next < job.columns; next += kL)
      requantize_columns<kResult, AreFloats, 1>(job, lesser(next, job.columns - kL), begin, end);
  }
}

void requantize_vectors(const Requantize& job) {
  switch (job.result) {
    case Result::totals:
      return requantize_as<Result::totals>(job);
    case Result::floats:
      return (job.are_floats ? requantize_as<Result::floats, true>
                             : requantize_as<Result::floats>)(job);
    case Result::bytes:
      return (job.are_floats ? requantize_as<Result::bytes, true>
                             : requantize_as<Result::bytes>)(job);
    case Result::added:
      return (job.are_floats ? requantize_as<Result::added, true>
                             : requantize_as<Result::added>)(job);
  }
}

/// Rows that are shorter than a vector go through whole ones on the stack.
void requantize_few(const Requantize& job) {
  const Offset size = job.result <= Result::floats ? 4 : 1;
  Byte results[kRowsAtOnce * kL * 4];
  Byte others[kRowsAtOnce * kL] = {};
  Offset places[kRowsAtOnce];
  for (Offset m = 0; m < kRowsAtOnce; ++m) places[m] = m * kL;
  Requantize part = job;
  part.columns = kL;
  part.y = reinterpret_cast<std::byte*>(results);
  part.y_rows = part.other_rows = places;
  if (job.other != nullptr) part.other = others;
  for (Offset begin = 0; begin < job.rows; begin += kRowsAtOnce) {
    part.rows = lesser(kRowsAtOnce, job.rows - begin);
    part.sums = job.sums + begin * job.stride * 4;
    for (Offset m = 0; job.other != nullptr && m < part.rows; ++m)
      copy_few<kL / 2>(others + m * kL, job.other + job.other_rows[begin + m], job.columns);
    requantize_vectors(part);
    if (job.table != nullptr && job.columns > 1)
      look_up(results, results, part.rows * kL, job.table);
    for (Offset m = 0; m < part.rows; ++m) {
      Byte* const to = reinterpret_cast<Byte*>(job.y) + job.y_rows[begin + m] * size;
      if (job.columns * size == 1) {
        *to = job.table != nullptr ? job.table[results[m * kL]] : results[m * kL];
      } else {
        copy_few<2 * kL>(to, results + m * kL * size, job.columns * size);
      }
    }
  }
}

void requantize(const Requantize& job) {
  if (job.columns < kL) return requantize_few(job);
  requantize_vectors(job);
  for (Offset m = 0; job.table != nullptr && m < job.rows; ++m) {
    Byte* const row = reinterpret_cast<Byte*>(job.y) + job.y_rows[m];
    look_up(row, row, job.columns, job.table);
  }
}

void quantize(Byte* to, const float* from, Offset count, float scale,
              const ByteRounding& rounding) {
  const ByteWriter bytes(rounding);
  const auto rounded = [&](const float* four) {
    return bytes([&](int i) { return load<Floats>(four + i * kL) / scale; });
  };
  if (count >= 4 * kL)
    return for_vectors<4 * kL>(count, [&](Offset i) { store(to + i, rounded(from + i)); });
  float few[4 * kL] = {};
  copy_few<2 * kL>(few, from, count);
  store_first(to, rounded(few), count);
}

void dequantize(float* to, const Byte* from, const RowBlock& given, ByteCode code, float scale) {
  const RowBlock rows = given;
  const LevelReader levels(code);
  for (Offset m = 0; m < rows.rows; ++m, to += rows.to_stride, from += rows.from_stride) {
    if (rows.columns == 4 * kL) {
      for_tile<4, 1>([&](int i, int) { store(to + i * kL, levels(from + i * kL) * scale); });
    } else if (rows.columns >= kL) {
      for_vectors<kL>(rows.columns, [&](Offset i) { store(to + i, levels(from + i) * scale); });
    } else {
      for (Offset i = 0; i < rows.columns; ++i)
        to[i] = static_cast<float>((from[i] ^ code.flip) - code.zero) * scale;
    }
  }
}

void widen_range(float* range, const float* from, const RowBlock& rows) {
  // Two sets of vectors hide the latency of the comparisons.
  Floats lows[2] = {};
  Floats highs[2] = {};
  Ints nans = {};
  const auto add = [&](int set, Floats v) {
    lows[set] = min(lows[set], v);
    highs[set] = max(highs[set], v);
    nans |= is_nan(v);
  };
  for (Offset m = 0; m < rows.rows; ++m, from += rows.from_stride) {
    Offset i = 0;
    for (; i + 2 * kL <= rows.columns; i += 2 * kL)
      for_tile<2, 1>([&](int set, int) { add(set, load<Floats>(from + i + set * kL)); });
    for (; i < rows.columns; i += kL)
      add(0, load_first<Floats>(from + i, lesser(kL, rows.columns - i)));
  }
  const Floats low = min(lows[0], lows[1]);
  const Floats high = max(highs[0], highs[1]);
  for (int i = 0; i < kL; ++i) {
    range[0] = min(range[0], low[i]);
    range[1] = max(range[1], high[i]);
  }
  if (any_lane(nans)) range[1] = __builtin_nanf("");
}

void expand(const Expand& given) {
  constexpr Offset kRow = Expand::kWidth;
  const Expand job = given;
  for (Offset n = 0; n < kRow; n += kL) {
    const auto scale = load<Floats>(job.scales + n);
    const auto zero = load<Floats>(job.zeros + n);
    const auto put = [&](Offset k, Ints levels) {
      store(job.to + k * kRow + n, (convert<Floats>(levels) - zero) * scale);
    };
    if (!job.nibbles) {
      for (Offset k = 0; k < job.depth; ++k) put(k, widened<Ints>(job.levels + k * kRow + n));
      continue;
    }
    for (Offset k = 0; k < job.depth; k += 2) {
      const auto both = widened<Ints>(job.levels + k / 2 * kRow + n);
      put(k, both & 15);
      put(k + 1, both >> 4);
    }
  }
}

template <int Lanes = kLanes<Byte>>
void largest(const LargestBytes& given) {
  if constexpr (Lanes > 1) {
    if (given.channels < Lanes) return largest<(Lanes > 16 ? Lanes / 2 : 1)>(given);
  }
  using V = Vec<Byte, Lanes>;
  const LargestBytes job = given;
  const V flip = V{} + static_cast<Byte>(job.flip);
  for (Offset m = 0; m < job.rows; ++m) {
    const Byte* const x = job.x + job.x_rows[m];
    Byte* const y = job.y + job.y_rows[m];
    for_vectors<Lanes>(job.channels, [&](Offset c) {
      V most = {};
      for (Offset t = 0; t < job.taps; ++t)
        most = max<V>(most, load<V>(x + job.x_taps[t] + c) ^ flip);
      store<V>(y + c, most ^ flip);
    });
  }
}

void combine(const CombineBytes& given) {
  const CombineBytes job = given;
  const LevelReader a_levels(job.a.code);
  const LevelReader b_levels(job.b.code);
  const ByteWriter bytes(job.rounding);
  for (Offset m = 0; m < job.rows; ++m) {
    const Byte* const a = reinterpret_cast<const Byte*>(job.a.data) + m * job.a.stride;
    const Byte* const b = reinterpret_cast<const Byte*>(job.b.data) + m * job.b.stride;
    const float* const floats = reinterpret_cast<const float*>(job.b.data) + m * job.b.stride;
    CONVKIT_NO_UNROLL
    for (Offset next = 0; next < job.columns; next += 4 * kL) {
      const auto place = [&](int i) { return lesser(next + i * kL, job.columns - kL); };
      const Bytes four = bytes([&](int i) __attribute__((always_inline)) {
        const Floats left = a_levels(a + place(i)) * job.a.scale;
        const Floats right =
            job.b_is_float ? load<Floats>(floats + place(i)) : b_levels(b + place(i)) * job.b.scale;
        return (job.multiplies ? left * right : left + right) / job.scale;
      });
      for_tile<4, 1>([&](int i, int) __attribute__((always_inline)) {
        store_quarter(job.y + m * job.y_stride + place(i), four, i);
      });
    }
  }
}

}  // namespace

template <>
const QuantizeKernels& kernel_table<QuantizeKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr QuantizeKernels kTable = {requantize, quantize, dequantize, look_up, widen_range,
                                             expand,     largest,  combine,    kL};
  return kTable;
}

}  // namespace convkit::detail

#include "kernels/pixels.h"

#include "kernels/vec.h"

namespace convkit::detail {
namespace {

using Byte = std::uint8_t;
using Floats = Vec<float>;
using Quad = Vec<float, 4>;
using Bytes16 = Vec<Byte, 16>;

template <class V>
CONVKIT_INLINE V load_bits(const void* from) {
  V v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

/// Hides a constant from the compiler, so that it stays in a register. Clang would also convert
/// masked bytes as unsigned numbers, which takes seven instructions on x86-64 in place of one.
template <class V>
CONVKIT_INLINE V opaque(Lane<V> value) {
  const volatile Lane<V> hidden = value;
  return splat<V>(hidden);
}

namespace isa {
/// An instruction set may overload this.
[[maybe_unused]] void extended() {}
}  // namespace isa

/// Widens each lane to 32 bits. GCC's own conversion goes by half vectors.
template <class Words, class Narrow>
CONVKIT_INLINE Words extended(Narrow narrow) {
  if constexpr (requires { isa::extended(narrow); }) {
    return bit_cast<Words>(isa::extended(narrow));
  } else {
    return convert<Words>(convert<Vec<std::int16_t, kWidth<Words>>>(narrow));
  }
}

/// Loads elements that are `Step` apart, or `step` apart if that is 0. Where they are bytes 2 to 4
/// apart, it reads on as far as the second element after them.
template <class V, int Step, class T>
CONVKIT_INLINE V load_spaced(const T* x, Offset step, Bits<V> low_byte) {
  constexpr int kCount = kWidth<V>;
  if constexpr (kCount == 1) {
    return *x;
  } else if constexpr (sizeof(T) == 4) {
    if constexpr (Step == 1) {
      return load<V>(x);
    } else if constexpr (Step == 3) {
      return __builtin_shufflevector(load<V>(x), load<V>(x + 6), 0, 3, 4, 7);
    } else {
      return V{x[0], x[step], x[2 * step], x[3 * step]};
    }
  } else {
    Bits<V> words;
    if constexpr (Step == 1) {
      words = extended<Bits<V>>(load<Vec<T, kCount>>(x));
    } else if constexpr (Step == 2) {
      words = extended<Bits<V>>(load_bits<Vec<std::int16_t, kCount>>(x));
    } else if constexpr (Step == 3) {
      const auto b = load<Bytes16>(x);
      words = bit_cast<Bits<V>>(
          __builtin_shufflevector(b, b, 0, 1, 2, 3, 3, 4, 5, 6, 6, 7, 8, 9, 9, 10, 11, 12));
    } else if constexpr (Step == 4) {
      words = load_bits<Bits<V>>(x);
    } else {
      words = Bits<V>{x[0], x[step], x[2 * step], x[3 * step]};
    }
    return convert<V>(words & low_byte);
  }
}

/// Sums elements `begin` up to `end`, `Vectors` vectors at a time. The last block overlaps the one
/// before.
template <class T, int Step, class V, int Vectors>
void sum_blocks(const RowSum& given, Offset begin, Offset end) {
  constexpr Offset kBlock = Vectors * kWidth<V>;
  const RowSum sum = given;
  const Offset step = Step == 0 ? sum.step : Step;
  const auto low_byte = opaque<Bits<V>>(0xff);
  const V bias = splat<V>(sum.bias);
  const RowTap* last_tap = sum.taps + sum.tap_count;
  for (Offset next = begin; next < end; next += kBlock) {
    const Offset i = lesser(next, end - kBlock);
    const std::byte* column = sum.x + i * step * static_cast<Offset>(sizeof(T));
    V totals[Vectors];
    for_tile<1, Vectors>([&](int, int n) { totals[n] = bias; });
    for (const RowTap* tap = sum.taps; tap != last_tap; ++tap) {
      const T* x = reinterpret_cast<const T*>(column + tap->offset);
      const V weight = splat<V>(tap->weight);
      CONVKIT_UNROLL
      for (int n = 0; n < Vectors; ++n) {
        const V value = load_spaced<V, Step>(x + n * kWidth<V> * step, step, low_byte);
        totals[n] = mul_add(value, weight, totals[n]);
      }
    }
    float* y = sum.y + i;
    for_tile<1, Vectors>([&](int, int n) { store(y + n * kWidth<V>, totals[n]); });
  }
}

template <class T, int Step, class V>
void sum_spaced(const RowSum& sum) {
  Offset end = sum.count - (sizeof(T) == 1 && Step > 1 ? 2 : 0);
  if (end < 4 * kWidth<V>) end = 0;
  sum_blocks<T, Step, V, 4>(sum, 0, end);
  if (end < sum.count) sum_blocks<T, 0, float, 1>(sum, end, sum.count);
}

template <class T>
void sum_rows(const RowSum& sum) {
  if (sum.step == 1) return sum_spaced<T, 1, Floats>(sum);
  if (sum.step == 3) return sum_spaced<T, 3, Quad>(sum);
  if constexpr (sizeof(T) == 1) {
    if (sum.step == 2) return sum_spaced<T, 2, Floats>(sum);
    if (sum.step == 4) return sum_spaced<T, 4, Floats>(sum);
  }
  sum_spaced<T, 0, Quad>(sum);
}

CONVKIT_INLINE Quad load_pairs(const float* a, const float* b) {
  return bit_cast<Quad>(Vec<double, 2>{load_bits<double>(a), load_bits<double>(b)});
}

void filter_line(const LineFilter& given) {
  const LineFilter line = given;
  const float* weights = line.weights;
  for (Offset j = 0; j < line.count; j += 4) {
    const std::int64_t* first = line.first + j;
    const float* x[4] = {line.x + first[0], line.x + first[1], line.x + first[2],
                         line.x + first[3]};
    Quad low = load_pairs(x[0], x[1]) * load<Quad>(weights);
    Quad high = load_pairs(x[2], x[3]) * load<Quad>(weights + 4);
    weights += 8;
    for (Offset t = 2; t < line.width; t += 2, weights += 8) {
      low = mul_add(load_pairs(x[0] + t, x[1] + t), load<Quad>(weights), low);
      high = mul_add(load_pairs(x[2] + t, x[3] + t), load<Quad>(weights + 4), high);
    }
    const Quad total = __builtin_shufflevector(low, high, 0, 2, 4, 6) +
                       __builtin_shufflevector(low, high, 1, 3, 5, 7);
    if (j + 4 > line.count) return store_first(line.y + j, total, line.count - j);
    store(line.y + j, total);
  }
}

/// Packs the whole vectors of `count` pixels.
template <int Lines, bool Blends>
void pack_vectors(const PixelPack& given) {
  using Words = Vec<std::uint32_t>;
  const PixelPack pack = given;
  const auto highest = opaque<Floats>(255);
  const auto per_level = opaque<Floats>(1.0F / 255);
  // Adding 2^23 leaves the rounded value in the lowest byte, and zeros in the next two.
  const auto rounder = opaque<Floats>(0x1p23F);
  const auto low_byte = opaque<Words>(0xff);
  const Words high_byte = low_byte << 24;
  for (Offset i = 0; i + kLanes<float> <= pack.count; i += kLanes<float>) {
    const auto line = [&](int c) {
      return min(max(Floats{}, load<Floats>(pack.lines + c * pack.pitch + i)), highest);
    };
    Words under = high_byte;
    Floats alpha = {};
    if constexpr (Blends) {
      under = load_bits<Words>(pack.background + 4 * i);
      alpha = line(3) * per_level;
    }
    const auto byte = [&](int c) {
      Floats value = line(c < Lines ? c : 0);
      if constexpr (Blends) {
        const auto old = convert<Floats>(bit_cast<Bits<Floats>>((under >> (8 * c)) & low_byte));
        value = mul_add(value - old, alpha, old);
      }
      return bit_cast<Words>(value + rounder) << (8 * c);
    };
    const Words pixels = (byte(0) & low_byte) | byte(1) | byte(2) |
                         (Lines == 4 && !Blends ? byte(3) : under & high_byte);
    __builtin_memcpy(pack.y + 4 * i, &pixels, sizeof pixels);
  }
}

void pack_pixels(const PixelPack& pack) {
  const auto vectors = pack.background != nullptr ? pack_vectors<4, true>
                       : pack.line_count == 1     ? pack_vectors<1, false>
                       : pack.line_count == 4     ? pack_vectors<4, false>
                                                  : pack_vectors<3, false>;
  vectors(pack);
  const Offset rest = pack.count % kLanes<float>;
  if (rest == 0) return;
  const Offset done = pack.count - rest;
  std::byte last[isa::kVectorBytes] = {};
  if (pack.background != nullptr) {
    copy_few<isa::kVectorBytes / 2>(last, pack.background + 4 * done, 4 * rest);
  }
  vectors({last, pack.lines + done, pack.pitch, pack.line_count, kLanes<float>, last});
  copy_few<isa::kVectorBytes / 2>(pack.y + 4 * done, last, 4 * rest);
}

void narrow_pixels(std::byte* y, const std::byte* pixels, Offset channels, Offset count) {
  Offset i = 0;
  if (channels == 1) {
    const auto even = [](Bytes16 a, Bytes16 b) {
      return __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28,
                                     30);
    };
    for (; i + 16 <= count; i += 16) {
      const auto part = [&](int n) { return load_bits<Bytes16>(pixels + 4 * i + 16 * n); };
      const Bytes16 kept = even(even(part(0), part(1)), even(part(2), part(3)));
      __builtin_memcpy(y + i, &kept, sizeof kept);
    }
  } else {
    // Each store runs four bytes into the next two pixels.
    for (; i + 6 <= count; i += 4) {
      const auto b = load_bits<Bytes16>(pixels + 4 * i);
      const Bytes16 kept =
          __builtin_shufflevector(b, b, 0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0);
      __builtin_memcpy(y + 3 * i, &kept, sizeof kept);
    }
  }
  for (; i < count; ++i) {
    for (Offset c = 0; c < channels; ++c) y[i * channels + c] = pixels[4 * i + c];
  }
}

void interleave_lines(float* y, const float* lines, Offset pitch, Offset count) {
  for (; count >= 4; count -= 4, lines += 4, y += 12) {
    const auto r = load<Quad>(lines);
    const auto g = load<Quad>(lines + pitch);
    const auto b = load<Quad>(lines + 2 * pitch);
    const Quad rg = __builtin_shufflevector(r, g, 0, 2, 4, 6);
    const Quad gb = __builtin_shufflevector(g, b, 1, 3, 5, 7);
    const Quad br = __builtin_shufflevector(b, r, 0, 2, 5, 7);
    store<Quad>(y, __builtin_shufflevector(rg, br, 0, 2, 4, 6));
    store<Quad>(y + 4, __builtin_shufflevector(gb, rg, 0, 2, 5, 7));
    store<Quad>(y + 8, __builtin_shufflevector(br, gb, 1, 3, 5, 7));
  }
  for (; count > 0; --count, ++lines) {
    for (Offset c = 0; c < 3; ++c) *y++ = lines[c * pitch];
  }
}

bool all_equal(const std::byte* x, Offset step, Offset count, std::byte value) {
  using Words = Vec<std::uint32_t>;
  const auto wanted = static_cast<std::uint32_t>(value);
  Words differences = {};
  Offset i = 0;
  // A vector reaches three bytes into the pixel after its last.
  for (; step == 4 && i + kWidth<Words> < count; i += kWidth<Words>) {
    differences |= load_bits<Words>(x + 4 * i) ^ wanted;
  }
  std::uint32_t difference = 0;
  for (int lane = 0; lane < kWidth<Words>; ++lane) difference |= differences[lane];
  for (; i < count; ++i) difference |= static_cast<std::uint32_t>(x[i * step]) ^ wanted;
  return (difference & 0xffU) == 0;
}

void add_weighted(const AlphaSum& given) {
  const AlphaSum sum = given;
  const auto least = opaque<Floats>(0x1p-24F);
  const auto most = opaque<Floats>(255);
  for (Offset i = 0; i < sum.count; i += kLanes<float>) {
    const Floats opacity = min(max(least, load<Floats>(sum.alpha + i)), most) * sum.weight;
    store(sum.y + i, mul_add(load<Floats>(sum.x + i), opacity, load<Floats>(sum.y + i)));
  }
}

void divide_line(const LineQuotient& given) {
  const LineQuotient line = given;
  const auto quotient = [&](auto y, auto divisor) {
    using V = decltype(y);
    return min(max(splat<V>(line.lowest), y / divisor), splat<V>(line.highest));
  };
  Offset i = 0;
  for (; i + kLanes<float> <= line.count; i += kLanes<float>) {
    store(line.y + i, quotient(load<Floats>(line.y + i), load<Floats>(line.divisor + i)));
  }
  for (; i < line.count; ++i) line.y[i] = quotient(line.y[i], line.divisor[i]);
}

/// The two elements of one axis that each point mixes.
struct Neighbours {
  /// The first pixel, which may lie outside, and the second one's share.
  Bits<Floats> first;
  Floats share;

  CONVKIT_INLINE Neighbours(Floats at, std::int32_t size, bool is_nearest) {
    // The point is moved to the right of 0, so that converting it rounds down.
    at = min(max(at + (is_nearest ? 2.5F : 2.0F), Floats{}),
             splat<Floats>(static_cast<float>(size + 3)));
    first = convert<Bits<Floats>>(at);
    share = is_nearest ? Floats{} : at - convert<Floats>(first);
    first -= 2;
  }
  /// The points lie on a line, so its ends speak for all.
  [[nodiscard]] CONVKIT_INLINE bool lie_below(std::int32_t end) const {
    const std::int32_t last = first[kLanes<float> - 1];
    return lesser(first[0], last) >= 0 && first[0] < end && last < end;
  }
};

template <class T>
CONVKIT_INLINE Bits<Floats> gather(const Byte* plane, Bits<Floats> offsets) {
  Bits<Floats> words = {};
  for_tile<kLanes<float>, 1>(
      [&](int lane, int) { words[lane] = load_bits<T>(plane + offsets[lane]); });
  return words;
}

/// Reads a word for each tap, or for both of a row where it holds them.
CONVKIT_INLINE void sample_inside(const LineSamples& line, const Neighbours& across,
                                  const Neighbours& down, float* to) {
  using Words = Bits<Floats>;
  const auto share_of = [&](const Neighbours& axis) {
    return (axis.first & line.shift) == line.shift ? axis.share : Floats{};
  };
  const Floats right = share_of(across);
  const Floats lower = share_of(down);
  const Words offsets =
      (down.first >> line.shift) * line.row_step + (across.first >> line.shift) * line.step;
  Words taps[2][2];
  for_tile<2, 1>([&](int row, int) {
    const Byte* plane = line.plane + static_cast<Offset>(row) * line.row_step;
    taps[row][0] = gather<std::int32_t>(plane, offsets);
    taps[row][1] = line.step + line.channels <= 4
                       ? taps[row][0] >> (8 * line.step)
                       : gather<std::int32_t>(plane + line.step, offsets);
  });
  for (int c = 0; c < line.channels; ++c, to += line.pitch) {
    const auto mixed = [&](int row) {
      const auto left = convert<Floats>((taps[row][0] >> (8 * c)) & 0xff);
      return mul_add(convert<Floats>((taps[row][1] >> (8 * c)) & 0xff) - left, right, left);
    };
    const Floats upper = mixed(0);
    const Floats value = mul_add(mixed(1) - upper, lower, upper);
    store(to, mul_add(value, splat<Floats>(line.weight), load<Floats>(to)));
  }
}

CONVKIT_INLINE void sample_at_border(const LineSamples& line, const Neighbours& across,
                                     const Neighbours& down, float* to) {
  using Words = Bits<Floats>;
  const auto tap = [&](const Neighbours& axis, int t, std::int32_t size, Floats& weight) {
    const Words index = axis.first + t;
    const Words is_inside = (index >= 0) & (index < size);
    weight = is_inside ? weight * (t == 0 ? 1 - axis.share : axis.share) : Floats{};
    return (index & is_inside) >> line.shift;
  };
  for (int c = 0; c < line.channels; ++c, to += line.pitch) {
    Floats sum = splat<Floats>(line.fill);
    for (int t = 0; t < 4; ++t) {
      Floats weight = splat<Floats>(1);
      Words offsets = tap(down, t / 2, line.height, weight) * line.row_step;
      offsets += tap(across, t % 2, line.width, weight) * line.step;
      sum =
          mul_add(convert<Floats>(gather<Byte>(line.plane + c, offsets)) - line.fill, weight, sum);
    }
    store(to, mul_add(sum, splat<Floats>(line.weight), load<Floats>(to)));
  }
}

void sample_line(const LineSamples& given) {
  const LineSamples line = given;
  // A word reaches up to four elements beyond the first of its row's two.
  const std::int32_t columns = line.step > 0 ? line.width - (5 << line.shift) : 0;
  const std::int32_t rows = line.height - (1 << line.shift);
  for (Offset i = 0; i < line.count; i += kLanes<float>) {
    const Floats steps = iota<Floats>() + static_cast<float>(i);
    const Neighbours across(steps * line.dx + line.x, line.width, line.is_nearest);
    const Neighbours down(steps * line.dy + line.y, line.height, line.is_nearest);
    if (across.lie_below(columns) && down.lie_below(rows)) {
      sample_inside(line, across, down, line.lines + i);
    } else {
      sample_at_border(line, across, down, line.lines + i);
    }
  }
}

void change_colours(const ColourChange& given) {
  const ColourChange change = given;
  const auto highest = opaque<Floats>(255);
  Floats matrix[3][4];
  for_tile<3, 4>([&](int c, int k) { matrix[c][k] = splat<Floats>(change.matrix[c][k]); });
  for (Offset i = 0; i < change.count; i += kLanes<float>) {
    Floats sums[3] = {matrix[0][3], matrix[1][3], matrix[2][3]};
    for_tile<3, 3>([&](int k, int c) {
      sums[c] = mul_add(load<Floats>(change.lines + k * change.pitch + i), matrix[c][k], sums[c]);
    });
    for_tile<3, 1>([&](int c, int) {
      store(change.lines + c * change.pitch + i, min(max(sums[c], Floats{}), highest));
    });
  }
}

}  // namespace

template <>
const PixelKernels& kernel_table<PixelKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr PixelKernels kTable = {
      sum_rows<Byte>, sum_rows<float>, filter_line, pack_pixels, narrow_pixels, interleave_lines,
      all_equal,      add_weighted,    divide_line, sample_line, change_colours};
  return kTable;
}

}  // namespace convkit::detail

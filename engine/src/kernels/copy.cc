#include "kernels/copy.h"

#include "kernels/convert.h"
#include "kernels/vec.h"

namespace convkit::detail {
namespace {

using Bytes = Vec<std::uint8_t>;
constexpr Offset kStep = isa::kVectorBytes;

/// Copies rows of adjacent bytes in the largest pieces that fit. The last piece overlaps the one
/// before.
template <Offset Piece = kStep>
void copy_rows(std::byte* to, const std::byte* from, Line rows, Offset bytes) {
  if constexpr (Piece > 1) {
    if (bytes < Piece) {
      copy_rows<Piece / 2>(to, from, rows, bytes);
      return;
    }
  }
  const Offset last = bytes - Piece;
  for (Offset r = 0; r < rows.count; ++r) {
    std::byte* target = to + r * rows.to;
    const std::byte* source = from + r * rows.from;
    // In wasm, `memcpy` is a call out of the module, which only a long row repays.
    if (Piece == kStep && bytes >= 1024) {
      __builtin_memcpy(target, source, static_cast<std::size_t>(bytes));
      continue;
    }
    __builtin_memcpy(target, source, Piece);
    if constexpr (Piece == kStep) {
      CONVKIT_NO_UNROLL
      for (Offset i = Piece; i < last; i += Piece) __builtin_memcpy(target + i, source + i, Piece);
    }
    __builtin_memcpy(target + last, source + last, Piece);
  }
}

/// Copies with any strides. The inner loop takes the longer axis, in blocks that stay in cache.
template <int Size>
void move_elements(std::byte* to, const std::byte* from, Line rows, Line columns) {
  const bool swap = columns.count < 16 && columns.count < rows.count;
  const Line outer = swap ? columns : rows;
  const Line inner = swap ? rows : columns;
  constexpr Offset kBlock = 256;
  for (Offset first = 0; first < inner.count; first += kBlock) {
    for (Offset o = 0; o < outer.count; ++o) {
      Offset target = (o * outer.to + first * inner.to) * Size;
      Offset source = (o * outer.from + first * inner.from) * Size;
      for (Offset i = lesser(kBlock, inner.count - first); i > 0; --i) {
        __builtin_memcpy(to + target, from + source, Size);
        target += inner.to * Size;
        source += inner.from * Size;
      }
    }
  }
}

/// `to[r][c] = from[c][r]` for 4-byte elements and at least 4 × 4 of them. The last block of four
/// overlaps the one before. Lines that are far apart may evict each other, so the inner loop runs
/// along four of them, for as long as the other side stays in the L1 cache.
void transpose(float* to, const float* from, Line rows, Line columns) {
  using V = Vec<float, 4>;
  const bool along_columns = rows.to > columns.from;
  const Line inner = along_columns ? columns : rows;
  const Line outer = along_columns ? rows : columns;
  const Offset near = max<Offset>(lesser(rows.to, columns.from), 4);
  const Offset block = max<Offset>(256 / near, 1) * 16;
  for (Offset first = 0; first < inner.count; first += block) {
    const Offset end = lesser(first + block, inner.count);
    for (Offset next = 0; next < outer.count; next += 4) {
      const Offset o = lesser(next, outer.count - 4);
      for (Offset at = first; at < end; at += 4) {
        const Offset i = lesser(at, inner.count - 4);
        const float* in = from + o * outer.from + i * inner.from;
        float* out = to + o * outer.to + i * inner.to;
        const V v0 = load<V>(in);
        const V v1 = load<V>(in + columns.from);
        const V v2 = load<V>(in + 2 * columns.from);
        const V v3 = load<V>(in + 3 * columns.from);
        const V low01 = __builtin_shufflevector(v0, v1, 0, 4, 1, 5);
        const V high01 = __builtin_shufflevector(v0, v1, 2, 6, 3, 7);
        const V low23 = __builtin_shufflevector(v2, v3, 0, 4, 1, 5);
        const V high23 = __builtin_shufflevector(v2, v3, 2, 6, 3, 7);
        store<V>(out, __builtin_shufflevector(low01, low23, 0, 1, 4, 5));
        store<V>(out + rows.to, __builtin_shufflevector(low01, low23, 2, 3, 6, 7));
        store<V>(out + 2 * rows.to, __builtin_shufflevector(high01, high23, 0, 1, 4, 5));
        store<V>(out + 3 * rows.to, __builtin_shufflevector(high01, high23, 2, 3, 6, 7));
      }
    }
  }
}

/// `to[r * N + c] = from[c * from_step + r]` for at least 4 rows of 2 or 3 columns: a channel
/// shuffle, or the planes of a picture. The last block of four overlaps the one before.
template <int N>
void interleave(float* to, const float* from, Offset rows, Offset from_step) {
  using V = Vec<float, 4>;
  for (Offset next = 0; next < rows; next += 4) {
    const Offset r = lesser(next, rows - 4);
    const V a = load<V>(from + r);
    const V b = load<V>(from + from_step + r);
    const V low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
    const V high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
    if constexpr (N == 2) {
      store<V>(to + 2 * r, low);
      store<V>(to + 2 * r + 4, high);
    } else {
      const V c = load<V>(from + 2 * from_step + r);
      const V first = __builtin_shufflevector(c, low, 0, 1, 6, 7);
      const V last = __builtin_shufflevector(c, high, 2, 3, 6, 7);
      store<V>(to + 3 * r, __builtin_shufflevector(low, first, 0, 1, 4, 6));
      store<V>(to + 3 * r + 4, __builtin_shufflevector(first, high, 3, 1, 4, 5));
      store<V>(to + 3 * r + 8, __builtin_shufflevector(last, last, 0, 2, 3, 1));
    }
  }
}

/// Copies every second or third element of rows of at least 4. It also reads those between them.
template <int Step>
void gather_rows(float* to, const float* from, Line rows, Offset columns) {
  using V = Vec<float, 4>;
  for (Offset r = 0; r < rows.count; ++r) {
    for (Offset next = 0; next < columns; next += 4) {
      const Offset c = lesser(next, columns - 4);
      const float* in = from + r * rows.from + c * Step;
      store<V>(
          to + r * rows.to + c,
          __builtin_shufflevector(load<V>(in), load<V>(in + 3 * Step - 3), 0, Step, 7 - Step, 7));
    }
  }
}

/// Copies 4-byte elements, with vectors where the target's columns are adjacent.
void move_words(std::byte* to, const std::byte* from, Line rows, Line columns) {
  auto* target = reinterpret_cast<float*>(to);
  const auto* source = reinterpret_cast<const float*>(from);
  const bool transposes = columns.to == 1 && rows.from == 1 && rows.count >= 4;
  if (transposes && columns.count >= 4) {
    transpose(target, source, rows, columns);
  } else if (transposes && rows.to == columns.count && columns.count > 1) {
    (columns.count == 2 ? interleave<2> : interleave<3>)(target, source, rows.count, columns.from);
  } else if (columns.to == 1 && columns.count >= 4 && (columns.from == 2 || columns.from == 3)) {
    (columns.from == 2 ? gather_rows<2> : gather_rows<3>)(target, source, rows, columns.count);
  } else {
    move_elements<4>(to, from, rows, columns);
  }
}

/// Fills each row with one element of `size` bytes.
void fill_rows(std::byte* to, const std::byte* from, Line rows, Offset row_bytes, Offset size) {
  std::uint8_t pattern[kStep];
  for (Offset r = 0; r < rows.count; ++r) {
    if (r == 0 || rows.from != 0) {
      for (Offset i = 0; i < kStep; ++i) {
        pattern[i] = static_cast<std::uint8_t>(from[r * rows.from * size + (i & (size - 1))]);
      }
    }
    const auto repeated = load<Bytes>(pattern);
    auto* row = reinterpret_cast<std::uint8_t*>(to + r * rows.to * size);
    for (Offset i = 0; i < row_bytes; i += kStep)
      store(row + lesser(i, row_bytes - kStep), repeated);
  }
}

/// Copies without conversion.
void move(std::byte* to, const std::byte* from, Line rows, Line columns, Offset size) {
  const Offset row_bytes = columns.count * size;
  if (columns.to == 1 && columns.from == 1) {
    copy_rows(to, from, {rows.count, rows.to * size, rows.from * size}, row_bytes);
  } else if (columns.to == 1 && columns.from == 0 &&
             row_bytes >= (rows.from == 0 ? 1 : 4) * kStep) {
    fill_rows(to, from, rows, row_bytes, size);
  } else if (size == 4) {
    move_words(to, from, rows, columns);
  } else if (size == 8) {
    move_elements<8>(to, from, rows, columns);
  } else if (size == 2) {
    move_elements<2>(to, from, rows, columns);
  } else {
    move_elements<1>(to, from, rows, columns);
  }
}

/// A part of a plane with at most `kConvertRun` elements. It is converted in buffers, where it lies
/// in row-major order.
struct Block {
  std::byte* to;
  const std::byte* from;
  Line rows;
  Line columns;

  [[nodiscard]] Offset count() const { return rows.count * columns.count; }

  /// Returns the elements of one side, converted to `goal`.
  const std::byte* read(const std::byte* side, Offset row_stride, Offset stride, DType type,
                        DType goal, CopyRun (&spare)[2], bool wraps = false) const {
    if (stride != 1 || rows.count > 1 || columns.count % kConvertUnit != 0) {
      move(spare[0].bytes, side, {rows.count, columns.count, row_stride},
           {columns.count, 1, stride}, size_of(type));
      side = spare[0].bytes;
    }
    return convert_run(side, count(), type, goal, spare, wraps);
  }

  void write(const std::byte* run, DType type) const {
    move(to, run, {rows.count, rows.to, columns.count}, {columns.count, columns.to, 1},
         size_of(type));
  }
};

template <class Visit>
void for_each_block(const Plane& plane, Visit visit) {
  const Line& rows = plane.rows;
  const Line& columns = plane.columns;
  const Offset width =
      lesser(columns.count, columns.from == 1 || rows.count == 1 ? kConvertRun : 16);
  const Offset height = kConvertRun / width;
  for (Offset r = 0; r < rows.count; r += height) {
    for (Offset c = 0; c < columns.count; c += width) {
      visit(Block{plane.to + (r * rows.to + c * columns.to) * size_of(plane.to_type),
                  plane.from + (r * rows.from + c * columns.from) * size_of(plane.from_type),
                  {lesser(height, rows.count - r), rows.to, rows.from},
                  {lesser(width, columns.count - c), columns.to, columns.from}});
    }
  }
}

[[gnu::noinline]] void copy_plane(Plane plane, bool wraps) {
  const DType type = plane.from_type;
  const DType goal = plane.to_type;
  if (type == goal) return move(plane.to, plane.from, plane.rows, plane.columns, size_of(goal));
  // The whole vectors of long rows need no buffer if one step converts them.
  if (plane.columns.to == 1 && plane.columns.from == 1 && converts_at_once(type, goal) &&
      plane.columns.count >= 4 * kConvertUnit) {
    const Offset whole = plane.columns.count / kConvertUnit * kConvertUnit;
    for (Offset r = 0; r < plane.rows.count; ++r) {
      convert_step({plane.to + r * plane.rows.to * size_of(goal),
                    plane.from + r * plane.rows.from * size_of(type), whole},
                   type, goal, wraps);
    }
    if (whole == plane.columns.count) return;
    plane.to += whole * size_of(goal);
    plane.from += whole * size_of(type);
    plane.columns.count -= whole;
  }
  CopyRun spare[2];
  for_each_block(plane, [&](const Block& block) {
    block.write(
        block.read(block.from, block.rows.from, block.columns.from, type, goal, spare, wraps),
        goal);
  });
}

void copy_saturating(const Plane& plane) { copy_plane(plane, false); }
void copy_wrapping(const Plane& plane) { copy_plane(plane, plane.from_type > DType::bfloat16); }

template <class T>
void add_scaled_run(std::byte* sum_bytes, const std::byte* a_bytes, const std::byte* b_bytes,
                    Offset count, double scale) {
  using V = Vec<T>;
  auto* sum = reinterpret_cast<T*>(sum_bytes);
  const auto* a = reinterpret_cast<const T*>(a_bytes);
  const auto* b = reinterpret_cast<const T*>(b_bytes);
  const V factor = splat<V>(static_cast<T>(scale));
  Offset i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>)
    store(sum + i, mul_add(load<V>(b + i), factor, load<V>(a + i)));
  if (const Offset rest = count - i; rest > 0) {
    store_first(sum + i, mul_add(load_first<V>(b + i, rest), factor, load_first<V>(a + i, rest)),
                rest);
  }
}

void add_scaled_plane(const Plane& plane, double scale) {
  const DType type = plane.to_type;
  const DType wide = type == DType::float64 ? DType::float64 : DType::float32;
  const auto add = wide == DType::float64 ? add_scaled_run<double> : add_scaled_run<float>;
  if (type == wide && plane.columns.to == 1 && plane.columns.from == 1) {
    for (Offset r = 0; r < plane.rows.count; ++r) {
      std::byte* to = plane.to + r * plane.rows.to * size_of(type);
      add(to, to, plane.from + r * plane.rows.from * size_of(type), plane.columns.count, scale);
    }
    return;
  }
  CopyRun sum;
  CopyRun spare[2][2];
  for_each_block(plane, [&](const Block& block) {
    add(sum.bytes, block.read(block.to, block.rows.to, block.columns.to, type, wide, spare[0]),
        block.read(block.from, block.rows.from, block.columns.from, type, wide, spare[1]),
        block.count(), scale);
    block.write(convert_run(sum.bytes, block.count(), wide, type, spare[0]), type);
  });
}

}  // namespace

template <>
const CopyKernels& kernel_table<CopyKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr CopyKernels kTable = {copy_saturating, copy_wrapping, add_scaled_plane};
  return kTable;
}

}  // namespace convkit::detail

#include "kernels/integer_product.h"
#include "kernels/integer_vec.h"

namespace convkit::detail {
namespace {

constexpr Offset kPanel = isa::kIntegerTileVectors * kLanes<std::int32_t>;

template <class V>
CONVKIT_INLINE void transform_four(V (&to)[4], V a, V b, V c, V d) {
  to[0] = a - c;
  to[1] = b + c;
  to[2] = c - b;
  to[3] = b - d;
}

template <class V>
CONVKIT_INLINE void transform_patch(std::int16_t* patch, Offset channels) {
  V rows[4][4];
  for_tile<4, 1>([&](int y, int) {
    const std::int16_t* row = patch + 4 * y * channels;
    transform_four(rows[y], load<V>(row), load<V>(row + channels), load<V>(row + 2 * channels),
                   load<V>(row + 3 * channels));
  });
  for_tile<4, 1>([&](int x, int) {
    V column[4];
    transform_four(column, rows[0][x], rows[1][x], rows[2][x], rows[3][x]);
    for_tile<4, 1>([&](int y, int) { store(patch + (4 * y + x) * channels, column[y]); });
  });
}

void inputs(std::byte* a, Offset a_stride, Offset rows, Offset channels) {
  constexpr Offset kL = kLanes<std::int16_t>;
  for (Offset m = 0; m < rows; ++m) {
    auto* const patch = reinterpret_cast<std::int16_t*>(a + m * a_stride);
    Offset c = 0;
    for (; kL > 8 && c + kL <= channels; c += kL) transform_patch<Words>(patch + c, channels);
    for (; c < channels; c += 8) transform_patch<Vec<std::int16_t, 8>>(patch + c, channels);
  }
}

CONVKIT_INLINE void transform_three(Words (&to)[4], Words a, Words b, Words c) {
  to[0] = a + a;
  to[1] = a + c + b;
  to[2] = a + c - b;
  to[3] = c + c;
}

void weights(std::int16_t* to, const std::int8_t* from, Offset size) {
  for (Offset i = 0; i < size; i += kLanes<std::int16_t>) {
    Words rows[3][4];
    for_tile<3, 1>([&](int y, int) {
      const std::int8_t* row = from + 3 * y * size + i;
      transform_three(rows[y], widened<Words>(row), widened<Words>(row + size),
                      widened<Words>(row + 2 * size));
    });
    for_tile<4, 1>([&](int x, int) {
      Words column[4];
      transform_three(column, rows[0][x], rows[1][x], rows[2][x]);
      for_tile<4, 1>([&](int y, int) {
        store(to + (4 * y + x) * (size + IntegerWinogradKernels::kGap) + i, column[y]);
      });
    });
  }
}

void outputs(std::int32_t* to, const Offset* rows, const std::int32_t* from, Offset tiles) {
  for (Offset t = 0; t < tiles; ++t, rows += 4, from += 16 * kPanel) {
    CONVKIT_NO_UNROLL
    for (Offset n = 0; n < kPanel; n += kLanes<std::int32_t>) {
      Sums halves[4][2];
      for_tile<4, 1>([&](int y, int) {
        const auto at = [&](int x) {
          return bit_cast<Sums>(load<Ints>(from + (4 * y + x) * kPanel + n));
        };
        halves[y][0] = at(0) + at(1) + at(2);
        halves[y][1] = at(1) - at(2) - at(3);
      });
      for_tile<2, 2>([&](int y, int x) {
        const Sums fourfold = y == 0 ? halves[0][x] + halves[1][x] + halves[2][x]
                                     : halves[1][x] - halves[2][x] - halves[3][x];
        store(to + rows[2 * y + x] * kPanel + n, bit_cast<Ints>(fourfold) >> 2);
      });
    }
  }
}

}  // namespace

template <>
const IntegerWinogradKernels& kernel_table<IntegerWinogradKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr IntegerWinogradKernels kTable = {inputs, weights, outputs};
  return kTable;
}

}  // namespace convkit::detail

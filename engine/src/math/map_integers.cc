#include "math/map_integers.h"

#include <algorithm>
#include <cstdint>

namespace convkit::detail {
namespace {

// Unsigned arithmetic wraps around where signed arithmetic is undefined.
using Signed = std::int64_t;
using Unsigned = std::uint64_t;

Signed wrapped_mul_add(Signed a, Signed b, Signed c) {
  return static_cast<Signed>(static_cast<Unsigned>(a) * static_cast<Unsigned>(b) +
                             static_cast<Unsigned>(c));
}

Signed power(Signed base, Signed exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  Signed result = 1;
  for (auto bits = static_cast<Unsigned>(exponent); bits != 0; bits >>= 1U) {
    if ((bits & 1U) != 0) result = wrapped_mul_add(result, base, 0);
    base = wrapped_mul_add(base, base, 0);
  }
  return result;
}

Signed remainder(Signed a, Signed b) { return b == 0 || b == -1 ? 0 : a % b; }

Signed apply(ElementOp op, Signed a, Signed b, Signed c) {
  switch (op) {
    case ElementOp::neg:
      return wrapped_mul_add(a, -1, 0);
    case ElementOp::abs:
      return wrapped_mul_add(a, a < 0 ? -1 : 1, 0);
    case ElementOp::relu:
      return std::max<Signed>(a, 0);
    case ElementOp::add:
      return wrapped_mul_add(a, 1, b);
    case ElementOp::sub:
      return wrapped_mul_add(b, -1, a);
    case ElementOp::mul:
      return wrapped_mul_add(a, b, 0);
    case ElementOp::div:
      return b == 0 || b == -1 ? wrapped_mul_add(a, b, 0) : a / b;
    case ElementOp::pow:
      return power(a, b);
    case ElementOp::min:
      return std::min(a, b);
    case ElementOp::max:
      return std::max(a, b);
    case ElementOp::mod:
      a = remainder(a, b);
      return a != 0 && (a < 0) != (b < 0) ? a + b : a;
    case ElementOp::fmod:
      return remainder(a, b);
    case ElementOp::equal:
      return a == b ? 1 : 0;
    case ElementOp::greater:
      return a > b ? 1 : 0;
    case ElementOp::less:
      return a < b ? 1 : 0;
    case ElementOp::leaky_relu:
      return a > 0 ? a : wrapped_mul_add(a, b, 0);
    case ElementOp::mul_add:
      return wrapped_mul_add(a, b, c);
    case ElementOp::clamp:
      return std::min(std::max(a, b), c);
    case ElementOp::where:
      return a != 0 ? b : c;
    default:
      return a;
  }
}

}  // namespace

void map_integers(ElementOp op, const MapBlock& block) {
  for (Offset row = 0; row < block.rows; ++row) {
    for (Offset column = 0; column < block.columns; ++column) {
      const auto read = [&](const MapSource& source) {
        return static_cast<const Signed*>(
            source.data)[row * source.row_stride + (source.spread ? 0 : column)];
      };
      static_cast<Signed*>(block.y)[row * block.y_stride + column] =
          apply(op, read(block.sources[0]), read(block.sources[1]), read(block.sources[2]));
    }
  }
}

}  // namespace convkit::detail

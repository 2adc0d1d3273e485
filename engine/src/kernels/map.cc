// Each function has one loop, over whole vectors. What surrounds it, shared by all the functions,
// reshapes a block to suit that loop: it joins short rows, and gathers the ends of rows.
#include "kernels/map.h"

#include "kernels/element_math.h"

namespace convkit::detail {
namespace {

/// Rows of whole vectors. A source's `step`, from one vector to the next, is 0 or the lane count.
template <class T>
struct Grid {
  T* y;
  Offset y_stride;
  Offset rows;
  Offset columns;
  const T* data[3];
  Offset stride[3];
  Offset step[3];
};

template <class T, class Function>
CONVKIT_INLINE void each(const Grid<T>& grid, Function function) {
  using V = Vec<T>;
  const Offset a_step = grid.step[0];
  const Offset b_step = grid.step[1];
  const Offset c_step = grid.step[2];
  Offset row = 0;
  do {
    const T* a = grid.data[0] + row * grid.stride[0];
    const T* b = grid.data[1] + row * grid.stride[1];
    const T* c = grid.data[2] + row * grid.stride[2];
    T* y = grid.y + row * grid.y_stride;
    const T* const end = y + grid.columns;
    do {
      store(y, function(load<V>(a), load<V>(b), load<V>(c)));
      a += a_step;
      b += b_step;
      c += c_step;
      y += kLanes<T>;
    } while (y != end);
  } while (++row < grid.rows);
}

template <class V>
CONVKIT_INLINE V clamp(V x, V low, V high) {
  return min(max(x, low), high);
}

template <class T>
[[gnu::noinline]] void run(ElementOp op, const Grid<T>& grid) {
  using V = Vec<T>;
  const V one = all<V>(1);
#define CONVKIT_CASE(name, ...)                                      \
  case ElementOp::name:                                              \
    return each(grid,                                                \
                [=](V a, [[maybe_unused]] V b, [[maybe_unused]] V c) \
                    __attribute__((always_inline)) -> V { return __VA_ARGS__; })
  switch (op) {
    CONVKIT_CASE(identity, a);
    CONVKIT_CASE(neg, -a);
    CONVKIT_CASE(abs, abs(a));
    CONVKIT_CASE(relu, max(a, V{}));
    CONVKIT_CASE(floor, floor(a));
    CONVKIT_CASE(ceil, -floor(-a));
    CONVKIT_CASE(reciprocal, one / a);
    CONVKIT_CASE(sqrt, sqrt(a));
    CONVKIT_CASE(exp, exp(a));
    CONVKIT_CASE(log, log(a));
    CONVKIT_CASE(erf, erf(a));
    CONVKIT_CASE(tanh, tanh(a));
    CONVKIT_CASE(sigmoid, times_sigmoid(one, a));
    CONVKIT_CASE(silu, times_sigmoid(a, a));
    CONVKIT_CASE(gelu, gelu(a));
    CONVKIT_CASE(gelu_tanh, times_gelu_gate(a, a));
    CONVKIT_CASE(hard_swish, a * clamp(polynomial(a, 0.5, 1.0 / 6), V{}, one));
    CONVKIT_CASE(softplus, softplus(a));
    CONVKIT_CASE(mish, mish(a));
    CONVKIT_CASE(add, a + b);
    CONVKIT_CASE(sub, a - b);
    CONVKIT_CASE(mul, a * b);
    CONVKIT_CASE(div, a / b);
    CONVKIT_CASE(pow, power(a, b));
    CONVKIT_CASE(min, -max_or_nan(-a, -b));
    CONVKIT_CASE(max, max_or_nan(a, b));
    CONVKIT_CASE(mod, (a = truncated_remainder(a, b), with_sign(a, b) < 0 ? a + b : a));
    CONVKIT_CASE(fmod, truncated_remainder(a, b));
    CONVKIT_CASE(equal, where_else_zero(a == b, one));
    CONVKIT_CASE(greater, where_else_zero(a > b, one));
    CONVKIT_CASE(less, where_else_zero(a < b, one));
    CONVKIT_CASE(leaky_relu, mul_add(min(a, V{}), b, max(a, V{})));
    CONVKIT_CASE(mul_add, mul_add(a, b, c));
    CONVKIT_CASE(clamp, clamp(a, b, c));
    CONVKIT_CASE(where, a != 0 ? b : c);
    CONVKIT_CASE(hard_sigmoid, clamp(mul_add(a, b, c), V{}, one));
    CONVKIT_CASE(elu, c * mul_add(exp_minus_one(min(a, V{})), b, max(a, V{})));
    CONVKIT_CASE(add_product, mul_add(b, c, a));
    CONVKIT_CASE(gate_above, where_else_zero(b > c, a));
    CONVKIT_CASE(gate_below, where_else_zero(b < c, a));
    CONVKIT_CASE(sign, where_else_zero(a > 0, one) - where_else_zero(a < 0, one));
    CONVKIT_CASE(silu_derivative, (b = times_sigmoid(one, a), b * mul_add(a, one - b, one)));
    CONVKIT_CASE(hard_swish_derivative,
                 a < 3 ? where_else_zero(a > -3, polynomial(a, 0.5, 1.0 / 3)) : one);
    CONVKIT_CASE(gelu_derivative, gelu_derivative(a));
    CONVKIT_CASE(gelu_tanh_derivative, gelu_tanh_derivative(a));
  }
#undef CONVKIT_CASE
}

/// Elements in each of the buffers on the stack.
constexpr Offset kBuffer = 1024;

template <class T>
const T* row_of(const MapSource& source, Offset row) {
  return static_cast<const T*>(source.data) + row * source.row_stride;
}

/// Runs the first `columns` columns, a whole number of vectors.
template <class T>
void run_vectors(ElementOp op, const MapBlock& block, Offset columns) {
  constexpr Offset kRows = kBuffer / 4 / kLanes<T>;
  Vec<T> spread[3][kRows];
  Grid<T> grid;
  grid.y_stride = block.y_stride;
  grid.columns = columns;
  for (Offset row = 0; row < block.rows; row += grid.rows) {
    grid.y = static_cast<T*>(block.y) + row * block.y_stride;
    grid.rows = block.rows - row;
    for (int s = 0; s < 3; ++s) {
      const MapSource& source = block.sources[s];
      grid.data[s] = row_of<T>(source, row);
      grid.stride[s] = source.row_stride;
      grid.step[s] = source.spread ? 0 : kLanes<T>;
      if (!source.spread) continue;
      spread[s][0] = splat<Vec<T>>(*grid.data[s]);
      if (source.row_stride != 0) {
        grid.rows = lesser(grid.rows, kRows);
        grid.stride[s] = kLanes<T>;
        for (Offset r = 1; r < grid.rows; ++r) {
          spread[s][r] = splat<Vec<T>>(*row_of<T>(source, row + r));
        }
      }
      grid.data[s] = reinterpret_cast<const T*>(spread[s]);
    }
    run(op, grid);
  }
}

/// Runs the columns from `first` on, fewer than a vector, by packing those of many rows together.
template <class T>
[[gnu::noinline]] void run_ends(ElementOp op, const MapBlock& block, Offset first) {
  using V = Vec<T>;
  const Offset width = block.columns - first;
  T packed[3][kBuffer / 4 + kLanes<T>];
  Grid<T> grid = {packed[0], 0, 1, 0, {packed[0], packed[1], packed[2]}, {}, {}};
  for (Offset row = 0; row < block.rows;) {
    const Offset rows = lesser(block.rows - row, kBuffer / 4 / width);
    for (int s = 0; s < 3; ++s) {
      const MapSource& source = block.sources[s];
      const bool uniform = s > 0 && source.spread && source.row_stride == 0;
      grid.step[s] = uniform ? 0 : kLanes<T>;
      store(packed[s] + rows * width, V{});
      for (Offset r = 0; r < (uniform ? 1 : rows); ++r) {
        const T* from = row_of<T>(source, row + r);
        if (source.spread) {
          store(packed[s] + r * width, splat<V>(*from));
        } else {
          copy_few<kLanes<T> / 2>(packed[s] + r * width, from + first, width);
        }
      }
    }
    grid.columns = (rows * width + kLanes<T> - 1) / kLanes<T> * kLanes<T>;
    run(op, grid);
    for (Offset r = 0; r < rows; ++r, ++row) {
      T* to = static_cast<T*>(block.y) + row * block.y_stride + first;
      copy_few<kLanes<T> / 2>(to, packed[0] + r * width, width);
    }
  }
}

template <class T>
[[gnu::noinline]] void run_block(ElementOp op, const MapBlock& block) {
  const Offset whole = block.columns / kLanes<T> * kLanes<T>;
  if (whole > 0) run_vectors<T>(op, block, whole);
  if (whole < block.columns) run_ends<T>(op, block, whole);
}

/// Runs `count` rows at a time as one, repeating a source that all rows share, and takes those
/// rows off `block`.
template <class T>
void run_joined(ElementOp op, MapBlock& block, Offset count) {
  T repeats[3][kBuffer];
  MapBlock joined = block;
  joined.rows /= count;
  joined.columns *= count;
  joined.y_stride *= count;
  const Offset done = joined.rows * count;
  for (int s = 0; s < 3; ++s) {
    MapSource& source = block.sources[s];
    joined.sources[s].row_stride *= count;
    source.data = row_of<T>(source, done == block.rows ? 0 : done);
    if (source.spread || source.row_stride != 0) continue;
    for (Offset i = 0, c = 0; i < joined.columns; ++i, c = c + 1 == block.columns ? 0 : c + 1) {
      repeats[s][i] = row_of<T>(source, 0)[c];
    }
    joined.sources[s].data = repeats[s];
  }
  run_block<T>(op, joined);
  block.y = static_cast<T*>(block.y) + done * block.y_stride;
  block.rows -= done;
}

template <class T>
void apply(ElementOp op, const MapBlock& given) {
  MapBlock block = given;
  const MapSource& exponent = given.sources[1];
  if (op == ElementOp::pow && exponent.spread && exponent.row_stride == 0) {
    if (*row_of<T>(exponent, 0) == T{0.5}) op = ElementOp::sqrt;
    if (*row_of<T>(exponent, 0) == 1) op = ElementOp::identity;
    if (*row_of<T>(exponent, 0) == 2) {
      op = ElementOp::mul;
      block.sources[1] = block.sources[0];
    }
  }

  bool joins = block.rows > 1 && block.y_stride == block.columns;
  bool shares_row = false;
  for (const MapSource& source : block.sources) {
    joins =
        joins && (source.row_stride == 0 || (!source.spread && source.row_stride == block.columns));
    shares_row = shares_row || (!source.spread && source.row_stride == 0);
  }
  if (joins && !shares_row) {
    block.columns *= block.rows;
    block.rows = 1;
  } else if (joins && block.columns < kBuffer / 16) {
    Offset count = 1;
    while (count * block.columns % kLanes<T> != 0 || count * block.columns < 4 * kLanes<T>) {
      count *= 2;
    }
    if (count > 1 && block.rows >= 4 * count) run_joined<T>(op, block, count);
  }
  run_block<T>(op, block);
}

}  // namespace

template <>
const MapKernels& kernel_table<MapKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr MapKernels kTable = {apply<float>, apply<double>};
  return kTable;
}

}  // namespace convkit::detail

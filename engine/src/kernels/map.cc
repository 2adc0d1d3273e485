// Each function has one loop, over whole vectors. The code here, which all the functions share,
// reshapes a block to suit that loop: it joins short rows, and gathers the ends of rows. It only
// moves elements, so `T` is the integer type of their size, also for floats.
#include "kernels/map.h"

#include "kernels/map_floats.h"
#include "kernels/map_integers.h"

namespace convkit::detail {
namespace {

/// An element-wise function, and the loops for the type of the elements.
template <class T>
struct Function {
  ElementOp op;
  void (*loops)(ElementOp op, const Grid<T>& grid);

  void run(const Grid<T>& grid) const { loops(op, grid); }
};

/// The number of elements in each of the buffers on the stack.
constexpr Offset kBuffer = 1024;

template <class T>
const T* row_of(const MapSource& source, Offset row) {
  return static_cast<const T*>(source.data) + row * source.row_stride;
}

/// Runs the first `columns` columns, a whole number of vectors.
template <class T>
void run_vectors(Function<T> function, const MapBlock& block, Offset columns) {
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
      spread[s][0] = splat<Vec<T>>(load<T>(grid.data[s]));
      if (source.row_stride != 0) {
        grid.rows = lesser(grid.rows, kRows);
        grid.stride[s] = kLanes<T>;
        for (Offset r = 1; r < grid.rows; ++r) {
          spread[s][r] = splat<Vec<T>>(load<T>(row_of<T>(source, row + r)));
        }
      }
      grid.data[s] = reinterpret_cast<const T*>(spread[s]);
    }
    function.run(grid);
  }
}

/// Runs the columns from `first` on, fewer than a vector, by packing those of many rows together.
template <class T>
[[gnu::noinline]] void run_ends(Function<T> function, const MapBlock& block, Offset first) {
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
          store(packed[s] + r * width, splat<V>(load<T>(from)));
        } else {
          copy_few<kLanes<T> / 2>(packed[s] + r * width, from + first, width);
        }
      }
    }
    grid.columns = (rows * width + kLanes<T> - 1) / kLanes<T> * kLanes<T>;
    function.run(grid);
    for (Offset r = 0; r < rows; ++r, ++row) {
      T* to = static_cast<T*>(block.y) + row * block.y_stride + first;
      copy_few<kLanes<T> / 2>(to, packed[0] + r * width, width);
    }
  }
}

template <class T>
[[gnu::noinline]] void run_block(Function<T> function, const MapBlock& block) {
  const Offset whole = block.columns / kLanes<T> * kLanes<T>;
  if (whole > 0) run_vectors(function, block, whole);
  if (whole < block.columns) run_ends(function, block, whole);
}

/// Runs `count` rows at a time as one, repeating a source that all rows share, and takes those
/// rows off `block`.
template <class T>
void run_joined(Function<T> function, MapBlock& block, Offset count) {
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
      repeats[s][i] = load<T>(row_of<T>(source, 0) + c);
    }
    joined.sources[s].data = repeats[s];
  }
  run_block(function, joined);
  block.y = static_cast<T*>(block.y) + done * block.y_stride;
  block.rows -= done;
}

template <class T>
[[gnu::noinline]] void apply(Function<T> function, MapBlock& block) {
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
    if (count > 1 && block.rows >= 4 * count) run_joined(function, block, count);
  }
  run_block(function, block);
}

template <class T>
void apply_to_floats(ElementOp op, const MapBlock& given) {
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
  apply<Bits<T>>({op, map_floats<T>}, block);
}

template <class T>
void apply_to_integers(ElementOp op, const MapBlock& given) {
  MapBlock block = given;
  apply<T>({op, map_integers<T>}, block);
}

}  // namespace

template <>
const MapKernels& kernel_table<MapKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr MapKernels kTable = {apply_to_floats<float>, apply_to_floats<double>,
                                        apply_to_integers<std::int32_t>,
                                        apply_to_integers<std::int64_t>};
  return kTable;
}

}  // namespace convkit::detail

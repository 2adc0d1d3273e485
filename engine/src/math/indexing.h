// Gathers and scatters. Both move elements between a table, which the indices point into, and a
// list, which is the result of a gather or the updates of a scatter.
#pragma once

#include <array>

#include "core/view.h"
#include "kernels/indexing.h"

namespace convkit::detail {

class Engine;

/// How indices point into a table.
struct Indexing {
  enum class Kind : std::uint8_t {
    /// Each index names a whole slice across `axis`: ONNX's Gather, PyTorch's `index_select`.
    slices,
    /// Each index replaces its own coordinate along `axis`: GatherElements, PyTorch's `gather`.
    elements,
    /// The last axis of the indices holds coordinates along `axis` and the axes after it. The axes
    /// before `axis` are batch axes, which the indices share: GatherND.
    coordinates,
  };
  Kind kind = Kind::slices;
  std::size_t axis = 0;

  /// The shape of the list. Refuses indices whose shape does not suit the table.
  [[nodiscard]] Shape list_shape(const Shape& table, const Shape& indices) const;
};

/// Indices that advance evenly along each of their axes, so that the list is a strided view of the
/// table. Exporters write `x[:, a:b] = y` and `unfold` with such indices.
class EvenIndices {
 public:
  /// Gives nothing if the indices are uneven, empty or out of range.
  static std::optional<EvenIndices> find(Engine& engine, Indexing indexing, const Shape& table,
                                         const View& indices);

  /// The elements of `table` that the indices name, in the shape of the list.
  [[nodiscard]] View list_in(const View& table, const Shape& list) const;

 private:
  Indexing indexing_;
  /// The coordinates that the first position names.
  Dims origin_;
  /// For each coordinate, how much it grows along each axis of the positions.
  std::array<Dims, Dims::kCapacity> steps_;
};

/// `y`, the list, gets elements of the table `x`, whose type it has. Indices have any integer type,
/// and a negative one counts from the end. One that is out of range is `invalid_argument`.
void gather(Engine& engine, Indexing indexing, const View& y, const View& x, const View& indices);

/// Combines the list `updates` into the table `y`, in place. Updates to one element apply in
/// row-major order, so without a reduction the last one stays. A bad index leaves `y` unchanged.
void scatter(Engine& engine, Indexing indexing, ScatterReduction reduction, const View& y,
             const View& indices, const View& updates);

}  // namespace convkit::detail

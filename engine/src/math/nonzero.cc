#include "math/nonzero.h"

#include "core/engine.h"
#include "core/tensor_state.h"
#include "kernels/selection.h"
#include "math/staging_buffer.h"

namespace convkit::detail {

Tensor find_nonzero(Engine& engine, const View& x) {
  const StagingBuffer staged(engine, StagingBuffer::Use::read, x, DType::boolean, {x.size()},
                             StagingBuffer::Strides::adjacent_last);
  const auto find = [&](Index* positions) {
    return engine.kernels<SelectionKernels>().find_nonzero(
        reinterpret_cast<const std::uint8_t*>(staged.view().data), static_cast<Offset>(x.size()),
        positions);
  };
  const Offset count = find(nullptr);
  Tensor result = allocate({static_cast<Index>(x.rank()), count}, DType::int64);
  if (x.rank() == 0) return result;

  // The last row starts as flat positions. Each step splits a row into a remainder, which stays,
  // and a quotient for the row before. Positions ascend, so most need no division.
  Index* row =
      reinterpret_cast<Index*>(view_of(result).data) + static_cast<Offset>(x.rank() - 1) * count;
  find(row);
  for (std::size_t axis = x.rank() - 1; axis > 0; --axis, row -= count) {
    const Index size = x.shape[axis];
    Index quotient = 0;
    for (Offset i = 0; i < count; ++i) {
      if (row[i] - quotient * size >= size) quotient = row[i] / size;
      row[i] -= quotient * size;
      row[i - count] = quotient;
    }
  }
  return result;
}

}  // namespace convkit::detail

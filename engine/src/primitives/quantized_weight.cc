#include "primitives/quantized_weight.h"

#include <algorithm>

#include "core/copy.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "math/compact_matrix.h"
#include "primitives/backward.h"
#include "primitives/eager.h"
#include "primitives/prepared.h"
#include "primitives/reach.h"

namespace convkit::detail {
namespace {

struct PackedMatrix final : Prepared, CompactMatrix {
  using CompactMatrix::CompactMatrix;
};

void check_packing(const View& bytes, Index rows, Index count, Index bits) {
  const Index width = bytes.size() / rows;
  if (bytes.dtype != DType::uint8 || width * rows != bytes.size() || width * (8 / bits) < count) {
    fail("{} {} does not hold {} rows of {} numbers of {} bits",
         {bytes.dtype, bytes.shape, rows, count, bits});
  }
}

/// Checks a list for each block, and gives the size of a block.
Index checked_block(const Shape& list, const Shape& shape, std::size_t axis, Index size) {
  if (size < 1) fail("block_size must be above 0, got {}", {size});
  size = std::min(size, std::max<Index>(shape[axis], 1));
  Shape counts = shape;
  counts[axis] = ceil_div(shape[axis], size);
  if (list != counts) {
    fail("{} in blocks of {} needs a scale or zero point of {}, got {}",
         {shape, size, counts, list});
  }
  return size;
}

}  // namespace

Value unpacked(Builder& b, const Value& bytes, Index rows, Index count, Index bits) {
  check_packing(view_of(bytes), rows, count, bits);
  Values parts;
  for (Index shift = 0; shift < 8; shift += bits) {
    const MapStep steps[] = {{ElementOp::shift_right, static_cast<double>(shift)},
                             {ElementOp::bit_and, static_cast<double>((1 << bits) - 1)}};
    parts.push_back(b.map_chain(b.reshape(bytes, {bytes.size()}), steps, DType::uint8));
  }
  return b.slice(b.reshape(b.stack(parts, 1), {rows, bytes.size() / rows * (8 / bits)}), 1, 0,
                 count);
}

Value spread_blocks(Builder& b, const Value& blocks, const Shape& shape, std::size_t axis,
                    Index size) {
  size = checked_block(blocks.shape(), shape, axis, size);
  Shape counts = blocks.shape();
  const Shape split = {element_count(part(counts, 0, axis + 1)), 1,
                       element_count(part(counts, axis + 1))};
  counts[axis] *= size;
  const Value spread = b.reshape(b.broadcast(b.reshape(blocks, split), {1, size, 1}), counts);
  return b.slice(spread, axis, 0, shape[axis]);
}

Types DequantizeWeight::infer(Views inputs) const {
  if (inputs[0].shape != shape || bits < 8) check_packing(inputs[0], shape[0], shape[1], bits);
  for (const std::size_t place : {1U, 2U}) {
    const Shape& list = inputs[place].shape;
    if (block != 0 && !list.empty()) {
      checked_block(list, shape, axis, block);
    } else if (broadcast_shapes(shape, list) != shape) {
      fail("a scale or zero point of {} does not suit {}", {list, shape});
    }
  }
  return {{DType::float32, shape}};
}

// An eager builder takes `floats` instead, and a plan replaces this primitive.
void DequantizeWeight::eval(Engine& /*engine*/, Views /*inputs*/, Views /*outputs*/) const {
  fail(ErrorCode::internal, "a weight has not been dequantised");
}

void DequantizeWeight::vjp(Backward& back) const { back.refuse(); }

Value DequantizeWeight::levels(Builder& b, const Value& stored) const {
  if (bits == 8 && stored.shape() == shape) return stored;
  return unpacked(b, stored, shape[0], shape[1], bits);
}

Quantized DequantizeWeight::spread(Builder& b, Inputs inputs) const {
  const auto spread_list = [&](const Value& list) {
    return block == 0 || list.shape().empty() ? list : spread_blocks(b, list, shape, axis, block);
  };
  return {levels(b, inputs[0]), spread_list(inputs[1]), spread_list(inputs[2])};
}

Tensor DequantizeWeight::floats(Engine& engine, Inputs inputs) const {
  const std::scoped_lock lock(result_->mutex);
  Eager b(engine);
  if (!result_->floats) result_->floats = dequantize(b, spread(b, inputs));
  return result_->floats;
}

Types CompactProduct::infer(Views inputs) const {
  Shape shape = inputs[0].shape;
  shape[shape.size() - 1] = weight.shape[transposes ? 0 : 1];
  return {{DType::float32, shape}};
}

void CompactProduct::eval(Engine& engine, Views inputs, Views outputs) const {
  const auto as_matrix = [](const View& view) {
    return view.reshaped({view.size() / view.shape.back(), view.shape.back()});
  };
  const std::optional<View> x = as_matrix(inputs[0]);
  std::optional<View> y = as_matrix(outputs[0]);
  if (y && y->shape[1] > 1 && y->strides[1] != 1) y.reset();
  const Temporary x_memory(engine, x ? 0 : 4 * inputs[0].size());
  const Temporary y_memory(engine, y ? 0 : 4 * outputs[0].size());
  const View x_copy = View::dense(x_memory.data(), DType::float32, inputs[0].shape);
  const View y_copy = View::dense(y_memory.data(), DType::float32, outputs[0].shape);
  if (!x) copy(engine, x_copy, inputs[0]);
  packed->multiply(engine, y ? *y : *as_matrix(y_copy), x ? *x : *as_matrix(x_copy));
  if (!y) copy(engine, outputs[0], y_copy);
}

void CompactProduct::vjp(Backward& back) const {
  Builder& b = back.b;
  const Value matrix = weight.floats(b.engine(), {back.input(1), back.input(2), back.input(3)});
  back.give(0, b.matmul(back.grad(), transposes ? matrix : b.permute(matrix, {1, 0})));
}

bool CompactProduct::reach(ReachFinder& rows) const { return !rows.has(rows.bit_of(-1)); }

double CompactProduct::flops(Views inputs, const Shape& result) const {
  return 2 * static_cast<double>(element_count(result)) *
         static_cast<double>(inputs[0].shape.back());
}

std::shared_ptr<const Primitive> CompactProduct::prepare(PreparedCache& cache,
                                                         Inputs inputs) const {
  const auto pack = [&] {
    Eager b(cache.engine());
    const auto arranged = [&](const Value& list) {
      const View& view = view_of(list);
      const View matrix = view.broadcast(joined(repeated(2 - view.rank(), 1), view.shape));
      return transposes ? matrix.permuted({1, 0}) : matrix;
    };
    const Value levels = weight.levels(b, inputs[1]);
    const Index depth = weight.shape[transposes ? 1 : 0];
    return std::make_unique<PackedMatrix>(
        cache.engine(), arranged(levels), arranged(inputs[2]), arranged(inputs[3]),
        weight.block != 0 ? std::min(weight.block, depth) : depth);
  };
  CompactProduct prepared = *this;
  prepared.packed = std::static_pointer_cast<const PackedMatrix>(
      cache.find(*this, inputs.subspan(1), {transposes ? 1.0 : 0.0}, pack));
  return prepared.clone();
}

}  // namespace convkit::detail

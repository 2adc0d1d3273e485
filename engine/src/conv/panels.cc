#include "conv/panels.h"

#include <algorithm>

#include "conv/product.h"
#include "core/copy.h"

namespace convkit::detail {

void copy_to_panels(const View& to, const View& from,
                    FunctionRef<void(const View&, const View&)> copy_view) {
  const std::size_t last = from.rank() - 1;
  const Index width = to.shape.back();
  const Index whole = from.shape[last] / width;
  const Index rest = from.shape[last] % width;
  View source = to;
  source.data = from.data;
  source.dtype = from.dtype;
  source.strides[0] = width * from.strides[last];
  for (std::size_t i = 0; i <= last; ++i) source.strides[i + 1] = from.strides[i];
  copy_view(to.sliced(0, 0, whole), source.sliced(0, 0, whole));
  if (rest > 0)
    copy_view(to.sliced(0, whole, 1).sliced(last + 1, 0, rest),
              source.sliced(0, whole, 1).sliced(last + 1, 0, rest));
}

View without_denormals(Engine& engine, const View& weight, Buffer& memory) {
  const View elements = weight.permuted(memory_order(weight));
  if (weight.dtype != DType::float32 || !elements.is_dense()) return weight;
  // The test is on bits, since a native build reads a denormal as 0.
  const auto is_denormal = [](std::uint32_t bits) { return (bits << 1) - 1 < 0x00FFFFFFU; };
  const auto* const first = reinterpret_cast<const std::uint32_t*>(weight.data);
  if (std::none_of(first, first + weight.size(), is_denormal)) return weight;
  View flushed = weight;
  if (weight.data != memory.data()) {
    Buffer own(4 * weight.size());
    flushed.data = own.data();
    flushed.foreign = false;
    copy(engine, View::dense(own.data(), weight.dtype, elements.shape), elements);
    memory = std::move(own);
  }
  auto* const words = reinterpret_cast<std::uint32_t*>(flushed.data);
  std::replace_if(words, words + weight.size(), is_denormal, 0);
  return flushed;
}

Panels::Panels(Engine& engine, const Filter& filter) {
  const View& weight = filter.weight;
  const DType type = compute_type(weight.dtype);
  const GemmKernels& kernels = gemm_kernels(engine, type);
  const Index columns = std::min<Index>(round_up(filter.outputs(), kernels.lanes), kernels.panel);
  const Shape shape = {filter.groups(), ceil_div(filter.outputs(), columns),
                       weight.shape[0], weight.shape[1],
                       weight.shape[2], filter.inputs(),
                       columns};
  memory = Buffer(checked_mul(element_count(shape), element_size(type)));
  view = View::dense(memory.data(), type, shape);
  if (filter.outputs() % columns != 0) fill(engine, view.sliced(1, count() - 1, 1), 0);
  copy_to_panels(view.permuted({1, 2, 3, 4, 0, 5, 6}), weight,
                 [&](const View& to, const View& from) { copy(engine, to, from); });
}

Buffer pack_bias(Engine& engine, const Filter& filter, Index more) {
  const DType type = compute_type(filter.weight.dtype);
  const Index outputs = filter.groups() * filter.outputs();
  const Shape shape = {1 + ceil_div(more, outputs), outputs};
  Buffer memory(element_count(shape) * element_size(type));
  const View repeated = View::dense(memory.data(), type, shape);
  if (filter.bias.data == nullptr) {
    fill_here(engine, repeated, 0);
  } else {
    copy_here(engine, repeated, filter.bias.broadcast(shape));
  }
  return memory;
}

}  // namespace convkit::detail

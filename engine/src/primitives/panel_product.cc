#include "primitives/panel_product.h"

#include <algorithm>

#include "conv/product.h"
#include "core/copy.h"
#include "core/tensor_state.h"
#include "math/matmul.h"
#include "math/staging_buffer.h"
#include "primitives/backward.h"
#include "primitives/reach.h"

namespace convkit::detail {

Types PanelProduct::infer(Views inputs) const {
  const View& x = inputs.matching(0, "input", inputs[1], "weight");
  const Shape& panels = inputs[1].shape;
  if (x.rank() == 0 || x.shape.back() != panels[0]) {
    fail("cannot multiply {} by {}", {x.shape, Shape{panels[0], panels[1] * panels[2]}});
  }
  Shape shape = x.shape;
  shape[shape.size() - 1] = panels[1] * panels[2];
  return {{DType::float32, shape}};
}

void PanelProduct::eval(Engine& engine, Views inputs, Views outputs) const {
  if (outputs[0].size() == 0) return;
  const View& weight = inputs[1];
  const auto [depth, panels, width] = std::array{weight.shape[0], weight.shape[1], weight.shape[2]};
  const Index rows = inputs[0].size() / depth;
  constexpr auto kAdjacent = StagingBuffer::Strides::adjacent_last;
  const StagingBuffer x(engine, StagingBuffer::Use::read, inputs[0], DType::float32, {rows, depth},
                        kAdjacent);
  const StagingBuffer y(engine, StagingBuffer::Use::write, outputs[0], DType::float32,
                        {rows, panels * width}, kAdjacent);
  const GemmKernels& kernels = gemm_kernels(engine, DType::float32);
  // A context with other kernels than the model was loaded with packs as it goes.
  if (kernels.panel != width) {
    multiply_matrices(engine, y.view().split(1, panels).permuted({1, 0, 2}), x.view(),
                      weight.permuted({1, 0, 2}));
    return y.commit();
  }
  const int threads = engine.threads_for(static_cast<double>((rows + 8) * weight.size()) / 16);
  const Index blocks = ceil_div(rows, 240);
  const Index parts = std::min(panels, threads == 1 ? 1 : ceil_div(Index{4} * threads, blocks));
  engine.parallel(blocks * parts, threads, kListsBytes, [&](Index task, std::byte* scratch) {
    const Range band = piece_of(rows, 1, blocks, task / parts);
    const Range own = piece_of(panels, 1, parts, task % parts);
    const Gemm gemm = {.a = x.view().at(band.first * x.view().strides[0]),
                       .b = weight.at(own.first * weight.strides[1]),
                       .c = y.view().at(band.first * y.view().strides[0] + own.first * width),
                       .columns = static_cast<Offset>(own.count * width),
                       .b_panel = static_cast<Offset>(weight.strides[1]),
                       .ahead = weight.at(own.first * weight.strides[1])};
    multiply_offsets(gemm, DType::float32,
                     {OffsetGrid::evenly(band.count, x.view().strides[0]),
                      OffsetGrid::evenly(band.count, y.view().strides[0]),
                      OffsetGrid::evenly(depth, 1), OffsetGrid::evenly(depth, width)},
                     kListLength, lists_in(scratch),
                     [&](const Gemm& part) { kernels.multiply(part); });
  });
  y.commit();
}

void PanelProduct::vjp(Backward& back) const {
  Builder& b = back.b;
  back.give(0, b.matmul(back.grad(), b.permute(joined_panels(b, back.input(1)), {1, 0})));
}

bool PanelProduct::reach(ReachFinder& rows) const { return !rows.has(rows.bit_of(-1)); }

double PanelProduct::flops(Views inputs, const Shape& result) const {
  return 2 * static_cast<double>(element_count(result)) * static_cast<double>(inputs[1].shape[0]);
}

Tensor as_panels(Engine& engine, const Tensor& matrix, std::size_t outputs) {
  const Index width = gemm_kernels(engine, DType::float32).panel;
  const Shape& shape = matrix.shape();
  if (shape[outputs] % width != 0) return {};
  const Tensor packed =
      allocate({shape[outputs] / width, shape[1 - outputs], width}, DType::float32);
  const View panels = view_of(packed).permuted(outputs == 0 ? Dims{0, 2, 1} : Dims{1, 0, 2});
  copy(engine, panels, view_of(matrix).split(outputs, shape[outputs] / width));
  return alias(packed, panels);
}

Value joined_panels(Builder& b, const Value& panels) {
  return b.reshape(panels, {panels.shape()[0], panels.size() / panels.shape()[0]});
}

}  // namespace convkit::detail

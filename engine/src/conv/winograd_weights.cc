#include "conv/winograd_weights.h"

#include "conv/panels.h"
#include "conv/product.h"
#include "core/copy.h"

namespace convkit::detail {
namespace {

void fill_matrix(const WinogradPlan& plan, double* matrix) {
  std::array<std::array<double, 64>, kAxes> table = {};
  for (std::size_t i = 0; i < kAxes; ++i) {
    const WinogradAxis& axis = plan.axes[i];
    for (Index k = 0; k < axis.points * axis.taps; ++k)
      table[i][static_cast<std::size_t>(k)] = axis.coefficient(k / axis.taps, k % axis.taps);
  }
  Extent point = {};
  do {
    Extent tap = {};
    do {
      double value = 1;
      for (std::size_t i = 0; i < kAxes; ++i)
        value *= table[i][static_cast<std::size_t>(point[i + 1] * plan.axes[i].taps + tap[i + 1])];
      *matrix++ = value;
    } while (advance(tap, plan.each(&WinogradAxis::taps)));
  } while (advance(point, plan.each(&WinogradAxis::points)));
}

/// Lists the taps of a piece that lie in the kernel, and returns their number.
Offset list_taps(const WinogradPlan& plan, const Extent& piece, const Extent& phase,
                 const View& panels, Lists& lists) {
  std::size_t count = 0;
  Offset column = 0;
  Extent tap = {};
  do {
    Index offset = 0;
    bool exists = true;
    for (std::size_t i = 1; i < 4; ++i) {
      const Index index = plan.axes[i - 1].kernel_index(piece[i], phase[i], tap[i]);
      exists = exists && index >= 0;
      offset += index * panels.strides[i + 1];
    }
    lists.in_taps[count] = column++;
    lists.weight_taps[count] = static_cast<Offset>(offset);
    count += exists ? 1 : 0;
  } while (advance(tap, plan.each(&WinogradAxis::taps)));
  return static_cast<Offset>(count);
}

}  // namespace

TapMatrix::TapMatrix(Engine& engine, const WinogradPlan& plan, DType type)
    : count_(plan.all(&WinogradAxis::points) * plan.all(&WinogradAxis::taps)),
      memory_(engine, 2 * count_ * Index{sizeof(double)}) {
  const View exact = View::dense(memory_.data(), DType::float64, {2, count_}).sliced(0, 1, 1);
  fill_matrix(plan, reinterpret_cast<double*>(exact.data));
  copy_here(engine, View::dense(memory_.data(), type, exact.shape), exact);
}

WinogradWeights::WinogradWeights(Engine& engine, const Filter& filter, const WinogradPlan& plan) {
  const Panels panels(engine, filter);
  const DType type = panels.view.dtype;
  const Index points = plan.all(&WinogradAxis::points);
  const Index pieces = plan.all(&WinogradAxis::pieces);
  const Shape shape = {filter.groups(), plan.all(&WinogradAxis::phases), panels.count(),
                       checked_mul(pieces, filter.inputs()), panels.width()};
  point_step = spread(element_count(shape));
  memory_ = Buffer(checked_mul(point_step, points * element_size(type)));
  view = View::dense(memory_.data(), type, shape);

  // Each point is a weighted sum of a piece's taps. The transform is therefore one matrix product,
  // whose columns are the elements of a panel.
  const Index taps = plan.all(&WinogradAxis::taps);
  const TapMatrix matrix(engine, plan, type);
  const Index columns = filter.inputs() * panels.width();
  const Index blocks = shape[0] * shape[1] * shape[2];
  engine.parallel(
      blocks, engine.threads_for(static_cast<double>(point_step * points * taps) / 12), kListsBytes,
      [&](Index block, std::byte* scratch) {
        Lists& lists = lists_in(scratch);
        const Extent phase =
            Tiling(plan.each(&WinogradAxis::phases), {1, 1, 1, 1})[block / shape[2] % shape[1]]
                .first;
        for (Index point = 0; point < points; ++point) {
          lists.in_rows[static_cast<std::size_t>(point)] = static_cast<Offset>(point * taps);
          lists.out_rows[static_cast<std::size_t>(point)] = static_cast<Offset>(point * point_step);
        }
        Gemm gemm = {.a = matrix.data(),
                     .b = panels.view.at(block / (shape[1] * shape[2]) * panels.view.strides[0] +
                                         block % shape[2] * panels.view.strides[1]),
                     .c = view.at(block * view.strides[2]),
                     .rows = static_cast<Offset>(points),
                     .a_rows = lists.in_rows.data(),
                     .c_rows = lists.out_rows.data(),
                     .columns = static_cast<Offset>(columns),
                     .a_segments = lists.in_taps.data(),
                     .b_segments = lists.weight_taps.data()};
        Extent piece = {};
        do {
          gemm.segments = list_taps(plan, piece, phase, panels.view, lists);
          gemm_kernels(engine, type).multiply(gemm);
          gemm.c += columns * element_size(type);
        } while (advance(piece, plan.each(&WinogradAxis::pieces)));
      });
}

}  // namespace convkit::detail

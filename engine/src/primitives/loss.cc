#include "primitives/loss.h"

#include "core/copy.h"
#include "math/map.h"
#include "math/staging_buffer.h"
#include "primitives/backward.h"

namespace convkit::detail {
namespace {

using Op = ElementOp;

/// Copies between each loss and the logarithm that its label names, negating, in either direction.
/// The rest of the target becomes 0. Returns the number of labels that are not `ignored`.
Index move_by_label(Engine& engine, const View& logs, const View& labels, const View& losses,
                    Index ignored, bool to_logs) {
  const auto flat = [&](const View& view, bool written) {
    return StagingBuffer(engine, written ? StagingBuffer::Use::write : StagingBuffer::Use::read,
                         view, view.dtype, {view.size()}, StagingBuffer::Strides::adjacent_last);
  };
  const StagingBuffer all = flat(logs, to_logs);
  const StagingBuffer classes = flat(labels, false);
  const StagingBuffer picked = flat(losses, !to_logs);
  const StagingBuffer& target = to_logs ? all : picked;
  const View& to = target.view();
  const View& from = (to_logs ? picked : all).view();
  fill(engine, to, 0);
  const auto* each = reinterpret_cast<const Index*>(classes.view().data);
  const Index width = logs.shape.back();
  Index count = 0;
  for (Index i = 0, size = labels.size(); i < size; ++i) {
    if (each[i] == ignored) continue;
    if (each[i] < 0 || each[i] >= width) {
      fail("labels must be from 0 to {}, as the logits have {} classes, but element {} is {}",
           {width - 1, width, i, each[i]});
    }
    const Index place = i * width + each[i];
    const Index written = to_logs ? place : i;
    const Index read = to_logs ? i : place;
    if (to.dtype == DType::float64) {
      reinterpret_cast<double*>(to.data)[written] = 0 - reinterpret_cast<double*>(from.data)[read];
    } else {
      reinterpret_cast<float*>(to.data)[written] = 0 - reinterpret_cast<float*>(from.data)[read];
    }
    ++count;
  }
  target.commit();
  return count;
}

/// Its inputs are the gradient of the losses, and the labels.
struct PickLossesGradient final : PrimitiveOf<PickLossesGradient> {
  static constexpr char kName[] = "PickLossesGradient";
  PickLossesGradient(Index ignored, const Shape& shape) : ignored(ignored), shape(shape) {}

  [[nodiscard]] Types infer(Views inputs) const override { return {{inputs[0].dtype, shape}}; }
  void eval(Engine& engine, Views inputs, Views outputs) const override {
    move_by_label(engine, outputs[0], inputs[1], inputs[0], ignored, true);
  }
  void vjp(Backward& back) const override { back.refuse(); }

  Index ignored;
  Shape shape;
};

}  // namespace

Types PickLosses::infer(Views inputs) const {
  return {{inputs[0].dtype, inputs[1].shape}, {inputs[0].dtype, {}}};
}

void PickLosses::eval(Engine& engine, Views inputs, Views outputs) const {
  const Index count = move_by_label(engine, inputs[0], inputs[1], outputs[0], ignored, false);
  fill(engine, outputs[1], static_cast<double>(count));
}

void PickLosses::vjp(Backward& back) const {
  if (!back.grad()) return;
  back.give(0,
            back.b.apply(PickLossesGradient(ignored, back.shape()), {back.grad(), back.input(1)}));
}

Types LogisticLoss::infer(Views inputs) const { return {{inputs[0].dtype, inputs[0].shape}}; }

// `([x > 0] - t) x + log(1 + exp(-|x|))`, in which nothing overflows or cancels.
void LogisticLoss::eval(Engine& engine, Views inputs, Views outputs) const {
  const View& x = inputs[0];
  const View& y = outputs[0];
  const Step tail[] = {{Op::abs}, {Op::neg}, {Op::softplus}};
  map(engine, y, x, tail);
  const Step ramp[] = {{Op::greater, 0.0}, {Op::sub, inputs[1]}, {Op::mul_add, x, y}};
  map(engine, y, x, ramp);
}

void LogisticLoss::vjp(Backward& back) const {
  const Value& x = back.input(0);
  const MapStep of_logits[] = {{Op::sigmoid}, {Op::sub, back.input(1)}, {Op::mul, back.grad()}};
  const MapStep of_targets[] = {{Op::neg}, {Op::mul, back.grad()}};
  if (back.wants(0)) back.give(0, back.b.map_chain(x, of_logits, x.dtype()));
  if (back.wants(1)) back.give(1, back.b.map_chain(x, of_targets, x.dtype()));
}

}  // namespace convkit::detail

#include "convkit/loss.h"

#include "autodiff/recording.h"
#include "core/tensor_state.h"
#include "primitives/checks.h"
#include "primitives/copy.h"
#include "primitives/loss.h"
#include "primitives/reduce.h"
#include "primitives/softmax.h"
#include "primitives/views.h"

namespace convkit {
namespace detail {
namespace {

using Op = ElementOp;

/// `losses` reduced and in `dtype`. The mean divides by `count`, or without that, by their number.
Value reduced(Builder& b, const Value& losses, LossReduction reduction, DType dtype,
              const Value& count = {}) {
  if (reduction == LossReduction::none) return b.cast(losses, dtype);
  const bool averages = reduction == LossReduction::mean;
  const Value total =
      b.apply(Reduce(averages && !count ? Reduction::mean : Reduction::sum, ~0U, false), {losses});
  return b.cast(averages && count ? b.map(Op::div, total, count) : total, dtype);
}

/// The shape of the class numbers for these logits.
Shape label_shape(const View& logits, Layout layout) {
  const View arranged = logits.permuted(channels_last_axes(logits.rank(), layout));
  return std::span(arranged.shape.data(), arranged.rank() - 1);
}

void check_labels(const View& logits, const Tensor& given, Layout layout) {
  const View& labels = view_of(given, "labels");
  const Shape expected = label_shape(logits, layout);
  if (labels.shape == (is_float(labels.dtype) ? logits.shape : expected)) {
    if (is_float(labels.dtype)) matching_view(given, "labels", logits, "logits");
    return;
  }
  const char* hint = "";
  if (labels.shape == label_shape(logits, Layout::channels_first)) {
    hint = "; for PyTorch tensors pass layout: 'channelsFirst'";
  }
  if (labels.shape == expected) hint = "; give them the dtype 'int32'";
  fail("for logits {}, labels must be integers {} or float probabilities {}, got {} {}{}",
       {logits.shape, expected, logits.shape, labels.dtype, labels.shape, hint});
}

/// A loss of each element of `x` and its target, which `each` gets in the type to compute in.
Tensor elementwise_loss(const char* call, const char* name, const Tensor& x, const Tensor& targets,
                        const LossOptions& options, Context& context,
                        Value (*each)(Builder&, const Value&, const Value&)) {
  return eager(call, context, [&](Eager& b) {
    const View& input = float_view(x, name);
    const View& wanted = view_of(targets, "targets");
    if (is_float(wanted.dtype)) matching_view(targets, "targets", input, name);
    if (wanted.shape != input.shape) {
      fail("targets must have the shape of {}, {}, got {}", {name, input.shape, wanted.shape});
    }
    const DType wide = compute_type(input.dtype);
    const Value widened = b.cast(x, wide);
    return reduced(b, each(b, widened, b.cast(targets, wide)), options.reduction, input.dtype);
  });
}

Value logistic_losses(Builder& b, const Value& x, const Value& targets) {
  return b.apply(LogisticLoss(), {x, targets});
}

Value squared_errors(Builder& b, const Value& x, const Value& targets) {
  const Value errors = b.map(Op::sub, x, targets);
  return b.map(Op::mul, errors, errors);
}

}  // namespace
}  // namespace detail

using namespace detail;  // NOLINT(google-build-using-namespace)

Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions& options,
                     Context& context) {
  return eager("crossEntropy", context, [&](Eager& b) {
    const View& input = float_view(logits, "logits");
    const Dims order = channels_last_axes(input.rank(), options.layout);
    if (input.rank() == 0 || input.permuted(order).shape.back() == 0) {
      fail("logits must have an axis of classes, got {}", {input.shape});
    }
    check_labels(input, labels, options.layout);
    const auto arranged = [&](const Tensor& x) {
      return b.cast(b.permute(x, order), compute_type(input.dtype));
    };
    const Value logs = b.apply(Softmax(-1, true), {arranged(logits)});
    if (is_float(labels.dtype())) {
      const Value terms = b.map(Op::mul, logs, arranged(labels));
      const Value sums = b.apply(Reduce(Reduction::sum, 1U << (input.rank() - 1), false), {terms});
      return reduced(b, b.map(Op::neg, sums), options.reduction, input.dtype);
    }
    // The gradient keeps this copy, so the caller may overwrite the labels.
    const Value classes = b.apply(Cast(DType::int64), {labels});
    const Values picked = b.apply_all(PickLosses(options.ignore_index), {logs, classes});
    return reduced(b, picked[0], options.reduction, input.dtype, b.apply(Detach(), {picked[1]}));
  });
}

Tensor binary_cross_entropy(const Tensor& logits, const Tensor& targets, const LossOptions& options,
                            Context& context) {
  return elementwise_loss("binaryCrossEntropy", "logits", logits, targets, options, context,
                          logistic_losses);
}

Tensor mean_squared_error(const Tensor& predictions, const Tensor& targets,
                          const LossOptions& options, Context& context) {
  return elementwise_loss("meanSquaredError", "predictions", predictions, targets, options, context,
                          squared_errors);
}

}  // namespace convkit

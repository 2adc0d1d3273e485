#include "convkit/loss.h"

#include "autodiff/tape.h"
#include "convkit/axis_ops.h"
#include "core/axes.h"
#include "core/copy.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "ops/arguments.h"
#include "ops/recorded.h"

namespace convkit {
namespace detail {
namespace {

using Op = ElementOp;

Tensor as_type(const Tensor& x, DType dtype, Context& context) {
  return x.dtype() == dtype ? x : x.cast(dtype, context);
}

/// `losses` reduced and in `dtype`. `count` of them make the mean.
Tensor conclude(const Tensor& losses, LossReduction reduction, Index count, DType dtype,
                Context& context) {
  Tensor result = reduction == LossReduction::none ? losses : sum(losses, {}, context);
  if (reduction == LossReduction::mean) result = div(result, static_cast<double>(count), context);
  return as_type(result, dtype, context);
}

/// Calls `visit` with each place and, unless it is ignored, the offset of its label's class.
void for_each_label(const Tensor& labels, Index classes, Index ignored,
                    FunctionRef<void(Index, Index)> visit) {
  const auto* each = labels.data<const Index>();
  for (Index i = 0, count = labels.size(); i < count; ++i) {
    if (each[i] != ignored) visit(i, i * classes + each[i]);
  }
}

/// `to[i] = -from[j]` in dense tensors of float32 or float64.
void negate_one(const View& to, Index i, const View& from, Index j) {
  if (to.dtype == DType::float64) {
    reinterpret_cast<double*>(to.data)[i] = 0 - reinterpret_cast<const double*>(from.data)[j];
  } else {
    reinterpret_cast<float*>(to.data)[i] = 0 - reinterpret_cast<const float*>(from.data)[j];
  }
}

/// Picks the losses out of dense logarithms `[…, C]`, and counts them. A product with one-hot rows
/// would turn a logit of -infinity into NaN.
Tensor pick_losses(Engine& engine, const Tensor& logs, const Tensor& given, Index ignored,
                   Index& count, Context& context) {
  const Tensor labels = copy_of(engine, view_of(given), DType::int64);
  const Index classes = logs.shape().back();
  Tensor losses = zeros(labels.shape(), logs.dtype(), context);
  const auto* each = labels.data<const Index>();
  for (Index i = 0, size = labels.size(); i < size; ++i) {
    if (each[i] == ignored || (each[i] >= 0 && each[i] < classes)) continue;
    fail("labels must be from 0 to {}, as the logits have {} classes, but element {} is {}",
         {classes - 1, classes, i, each[i]});
  }
  const View& to = view_of(losses);
  const View& from = view_of(logs);
  count = 0;
  for_each_label(labels, classes, ignored, [&](Index place, Index offset) {
    negate_one(to, place, from, offset);
    ++count;
  });
  if (tracked({logs})) {
    record(losses, {logs}, {labels}, [ignored, shape = logs.shape()](Backward& back) {
      const Tensor grad = back.grad.contiguous(back.context);
      Tensor result = zeros(shape, grad.dtype(), back.context);
      const View& target = view_of(result);
      const View& source = view_of(grad);
      for_each_label(back.saved(0), shape.back(), ignored,
                     [&](Index place, Index offset) { negate_one(target, offset, source, place); });
      back.give(0, std::move(result));
    });
  }
  return losses;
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
  const char* mend = "";
  if (labels.shape == label_shape(logits, Layout::channels_first)) {
    mend = "; for PyTorch tensors pass layout: 'channelsFirst'";
  }
  if (labels.shape == expected) mend = "; give them the dtype 'int32'";
  fail("for logits {}, labels must be integers {} or float probabilities {}, got {} {}{}",
       {logits.shape, expected, logits.shape, labels.dtype, labels.shape, mend});
}

/// A loss of each element of `x` and its target, which `each` gets in the type to compute in.
Tensor elementwise_loss(const char* call, const char* name, const Tensor& x, const Tensor& targets,
                        const LossOptions& options, Context& context,
                        Tensor (*each)(Engine&, const Tensor&, const Tensor&)) {
  return entry(call, context, [&](Engine& engine) {
    const View& input = float_view(x, name);
    const View& wanted = view_of(targets, "targets");
    if (is_float(wanted.dtype)) matching_view(targets, "targets", input, name);
    if (wanted.shape != input.shape) {
      fail("targets must have the shape of {}, {}, got {}", {name, input.shape, wanted.shape});
    }
    const DType wide = compute_type(input.dtype);
    const Tensor widened = as_type(x, wide, context);
    return conclude(each(engine, widened, as_type(targets, wide, context)), options.reduction,
                    input.size(), input.dtype, context);
  });
}

/// Gives `input` the gradient that `steps` make of the first saved tensor.
void give_mapped(Backward& back, std::size_t input, std::initializer_list<Step> steps) {
  if (!back.wants(input)) return;
  const View& x = view_of(back.saved(0));
  Tensor gradient = allocate(x.shape, x.dtype);
  map(back.engine, view_of(gradient), x, steps);
  back.give(input, std::move(gradient));
}

void logistic_gradient(Backward& back) {
  const Step chain = {Op::mul, view_of(back.grad)};
  give_mapped(back, 0, {{Op::sigmoid}, {Op::sub, view_of(back.saved(1))}, chain});
  give_mapped(back, 1, {{Op::neg}, chain});
}

void squared_error_gradient(Backward& back) {
  const Step error = {Op::sub, view_of(back.saved(1))};
  const Step chain = {Op::mul, view_of(back.grad)};
  give_mapped(back, 0, {error, {Op::mul, 2.0}, chain});
  give_mapped(back, 1, {error, {Op::mul, -2.0}, chain});
}

/// `([x > 0] - t) x + log(1 + exp(-|x|))`, in which nothing overflows or cancels.
Tensor logistic_losses(Engine& engine, const Tensor& x, const Tensor& targets) {
  Tensor losses = allocate(x.shape(), x.dtype());
  const View& y = view_of(losses);
  const Step tail[] = {{Op::abs}, {Op::neg}, {Op::softplus}};
  map(engine, y, view_of(x), tail);
  const Step ramp[] = {
      {Op::greater, 0.0}, {Op::sub, view_of(targets)}, {Op::mul_add, view_of(x), y}};
  map(engine, y, view_of(x), ramp);
  if (tracked({x, targets})) record(losses, {x, targets}, {x, targets}, logistic_gradient);
  return losses;
}

Tensor squared_errors(Engine& engine, const Tensor& x, const Tensor& targets) {
  Tensor losses = allocate(x.shape(), x.dtype());
  const View& y = view_of(losses);
  map(engine, y, Op::sub, view_of(x), view_of(targets));
  map(engine, y, Op::mul, y, y);
  if (tracked({x, targets})) record(losses, {x, targets}, {x, targets}, squared_error_gradient);
  return losses;
}

}  // namespace
}  // namespace detail

using namespace detail;  // NOLINT(google-build-using-namespace)

Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions& options,
                     Context& context) {
  return entry("crossEntropy", context, [&](Engine& engine) {
    const View& input = float_view(logits, "logits");
    const Dims order = channels_last_axes(input.rank(), options.layout);
    if (input.rank() == 0 || input.permuted(order).shape.back() == 0) {
      fail("logits must have an axis of classes, got {}", {input.shape});
    }
    check_labels(input, labels, options.layout);
    const auto arranged = [&](const Tensor& x) {
      return as_type(x.permute(order), compute_type(input.dtype), context);
    };
    const Tensor logs = log_softmax(arranged(logits), {}, context);
    Index count = logs.size() / logs.shape().back();
    Tensor losses;
    if (is_float(labels.dtype())) {
      const Tensor terms = mapped(engine, Op::mul, logs, arranged(labels));
      losses = mapped(engine, Op::neg, sum(terms, {.axes = -1}, context));
    } else {
      losses = pick_losses(engine, logs, labels, options.ignore_index, count, context);
    }
    return conclude(losses, options.reduction, count, input.dtype, context);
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

#include "train/recorded_value.h"

#include "autodiff/tape.h"
#include "convkit/convkit.h"
#include "core/copy.h"
#include "core/tensor_state.h"
#include "graph/builder.h"
#include "ops/recorded.h"

namespace convkit::detail::graph {
namespace {

using Op = ElementOp;

/// A resolved window, as the public operators take it.
struct WindowOptions {
  WindowOptions(const Window& window, std::size_t axes) {
    std::array<PaddingSpec::Pair, kAxes> pairs = {};
    for (std::size_t i = 0; i < axes; ++i) {
      const Axis& axis = window.axes[kAxes - axes + i];
      kernel.push_back(axis.kernel);
      stride.push_back(axis.stride);
      dilation.push_back(axis.dilation);
      pairs[i] = {axis.before, axis.after};
      const Index overhang = axis.span() - axis.before - axis.after;
      output_padding.push_back(axis.out - (axis.in - 1) * axis.stride - overhang);
      ceil_mode = ceil_mode || (axis.out - 1) * axis.stride + overhang > axis.in;
    }
    padding = std::span<const PaddingSpec::Pair>(pairs.data(), axes);
  }

  Dims kernel;
  Dims stride;
  Dims dilation;
  PaddingSpec padding;
  Dims output_padding;
  bool ceil_mode = false;
};

class Evaluation {
 public:
  Evaluation(const Machine& machine, const Value& value, FunctionRef<Tensor(Id)> operand)
      : machine_(machine),
        engine_(machine.engine),
        context_(machine.context),
        value_(value),
        operand_(operand),
        rank_(value.shape.size()),
        order_(identity_axes(rank_)) {}

  Tensor run(const Phase& phase) {
    const Tensor x = input(0);
    const AxisOptions along = {static_cast<Index>(value_.axis)};
    switch (value_.kind) {
      case Kind::permute:
        return x.permute(value_.dims);
      case Kind::broadcast:
        return detail::repeated(x, value_.shape);
      case Kind::reshape:
        return x.reshape(value_.shape, context_);
      case Kind::cast:
        return x.cast(value_.dtype, context_);
      case Kind::slice:
      case Kind::gather:
        return select(x);
      case Kind::fold:
        return fold_columns(x);
      case Kind::matmul:
        if (!is_float(value_.dtype)) break;
        return matmul(x, input(1), context_);
      case Kind::softmax:
        return (value_.mode != 0 ? log_softmax : softmax)(x, along, context_);
      case Kind::layer_norm:
        return normalize_layers(x);
      case Kind::pool_indices:
      case Kind::arg_max:
        break;
      default:
        choose_order();
        return restored(run_ordered(x, phase));
    }
    Tensor y = evaluate(machine_, value_, operand_);
    if (tracked({x})) record(y, {x}, {}, {});
    return y;
  }

 private:
  [[nodiscard]] Tensor input(std::size_t place) const {
    return value_.inputs[place] == kNone ? Tensor() : operand_(value_.inputs[place]);
  }

  /// Channels go last for the operators that have a channel axis, and else stay last if they are.
  void choose_order() {
    const Kind kind = value_.kind;
    bool last = value_.sliding || kind == Kind::group_norm || kind >= Kind::local_norm;
    last = last && kind != Kind::dropout;
    for (const Id id : value_.operands()) {
      const Tensor operand = operand_(id);
      const View& view = view_of(operand);
      last =
          last || (rank_ > 2 && view.rank() == rank_ && view.strides[1] == 1 && !view.is_dense());
    }
    if (last) order_ = joined(joined({0}, part(order_, 2)), {1});
  }

  [[nodiscard]] Dims ordered(const Dims& dims) const {
    Dims result;
    for (const Index axis : order_) result.push_back(dims[static_cast<std::size_t>(axis)]);
    return result;
  }

  /// A view of `x`, which broadcasts against the result, with its axes in the chosen order.
  [[nodiscard]] Tensor ordered(const Tensor& x) const {
    const Shape& shape = x.shape();
    const Shape full = joined(repeated(rank_ - shape.size(), 1), shape);
    return (full == shape ? x : x.reshape(full, context_)).permute(order_);
  }

  [[nodiscard]] Tensor restored(const Tensor& y) const { return y.permute(inverse_axes(order_)); }

  Tensor run_ordered(const Tensor& given, const Phase& phase) {
    const Tensor x = ordered(given);
    const Shape shape = ordered(value_.shape);
    switch (value_.kind) {
      case Kind::map:
        return map_one(x);
      case Kind::concat: {
        std::vector<Tensor> pieces;
        pieces.reserve(value_.inputs.size());
        for (const Id id : value_.inputs) pieces.push_back(ordered(operand_(id)));
        return concat(pieces, {inverse_axes(order_)[value_.axis]}, context_);
      }
      case Kind::pad: {
        const Dims before = ordered(value_.dims);
        Dims after = shape;
        for (std::size_t i = 0; i < rank_; ++i) after[i] -= x.shape()[i] + before[i];
        return padded(engine_, x, before, after, static_cast<PadMode>(value_.mode),
                      value_.numbers[0]);
      }
      case Kind::resample: {
        Resampling how = *value_.resampling;
        for (std::size_t i = 0; i < rank_; ++i) {
          how.axes[i] = value_.resampling->axes[static_cast<std::size_t>(order_[i])];
        }
        return resampled(engine_, how, x, shape);
      }
      case Kind::reduce:
        return reduced(engine_, static_cast<Reduction>(value_.mode), x, shape);
      case Kind::conv:
        return convolve(x);
      case Kind::pool:
        return pool_images(x);
      case Kind::group_norm:
        return group_norm(x,
                          {.groups = value_.dims[0],
                           .weight = input(1),
                           .bias = input(2),
                           .epsilon = value_.numbers[0]},
                          context_);
      case Kind::local_norm:
        return normalize_locally(x);
      case Kind::batch_norm:
        return batch_norm(x,
                          {Layout::channels_last, input(1), input(2), input(3), input(4),
                           phase.training, value_.numbers[1], value_.numbers[0]},
                          context_);
      default:
        return drop(x, phase);
    }
  }

  /// A slice or a gather: both take elements along an axis, and their gradients put them back.
  [[nodiscard]] Tensor select(const Tensor& x) const {
    Tensor y = evaluate(machine_, value_, operand_);
    if (!tracked({x})) return y;
    const Tensor indices = value_.kind == Kind::gather ? input(1) : Tensor();
    record(y, {x}, {indices},
           [shape = x.shape(), axis = value_.axis, steps = value_.dims](Backward& back) {
             const View& grad = view_of(back.grad);
             Tensor result = zeros(shape, grad.dtype, back.context);
             const View& to = view_of(result);
             const Index count = grad.size() == 0 ? 0 : grad.shape[axis];
             if (const Tensor& taken = back.saved(0)) {
               for (Index i = 0; i < count; ++i) {
                 const Index index = taken.data<const Index>()[i * taken.strides()[0]];
                 add_scaled(back.engine, to.sliced(axis, (index + shape[axis]) % shape[axis], 1),
                            grad.sliced(axis, i, 1), 1);
               }
             } else if (count > 0) {
               copy(back.engine, to.sliced(axis, steps[0], count, steps[1]), grad);
             }
             back.give(0, std::move(result));
           });
    return y;
  }

  [[nodiscard]] Tensor map_one(const Tensor& x) const {
    const Link& link = value_.chain[0];
    const auto operand = [&](const Argument& argument) {
      return argument.id == kNone ? Operand(argument.number) : ordered(operand_(argument.id));
    };
    const Operand a = x;
    const Operand b = operand(link.b);
    return mapped(engine_, link.op, link.swapped ? b : a, link.swapped ? a : b, operand(link.c));
  }

  [[nodiscard]] Tensor convolve(const Tensor& x) const {
    const Sliding& sliding = *value_.sliding;
    const WindowOptions window(sliding.window, rank_ - 2);
    if (!sliding.window.transposed) {
      return conv(x, input(1),
                  {Layout::channels_last, input(2), window.stride, window.padding, window.dilation,
                   sliding.groups, WeightLayout::oihw},
                  context_);
    }
    return conv_transpose(x, input(1),
                          {Layout::channels_last, input(2), window.stride, window.padding,
                           window.dilation, sliding.groups, WeightLayout::iohw, Activation::none,
                           Algorithm::automatic, window.output_padding},
                          context_);
  }

  [[nodiscard]] Tensor pool_images(const Tensor& x) const {
    const Pooling& pooling = value_.sliding->pooling;
    const WindowOptions window(value_.sliding->window, rank_ - 2);
    const auto with = [&](auto options) {
      options.window = window.kernel;
      options.stride = window.stride;
      options.padding = window.padding;
      options.dilation = window.dilation;
      options.ceil_mode = window.ceil_mode;
      return options;
    };
    if (pooling.kind == Pooling::Kind::max) return max_pool(x, with(MaxPoolOptions{}), context_);
    if (pooling.kind == Pooling::Kind::lp) {
      return lp_pool(x, with(LpPoolOptions{.p = pooling.p}), context_);
    }
    return avg_pool(x, with(AvgPoolOptions{.count_padding = pooling.count_padding}), context_);
  }

  [[nodiscard]] Tensor fold_columns(const Tensor& x) const {
    const WindowOptions window(value_.sliding->window, rank_ - 2);
    return fold(x,
                {Layout::channels_first, part(value_.shape, 2), window.stride, window.padding,
                 window.dilation},
                context_);
  }

  [[nodiscard]] Tensor normalize_layers(const Tensor& x) const {
    const Tensor y = layer_norm(
        x, {.axes = part(identity_axes(rank_), value_.axis), .epsilon = value_.numbers[0]},
        context_);
    const Tensor bias = input(2);
    return mapped(engine_, Op::mul_add, y, input(1), bias ? Operand(bias) : 0.0);
  }

  /// The squares are averaged by a pool that slides along the channels.
  [[nodiscard]] Tensor normalize_locally(const Tensor& x) const {
    const Index size = value_.dims[0];
    const auto [alpha, beta, bias] = value_.numbers;
    const Tensor squares = mapped(engine_, Op::mul, x, x);
    const Tensor means = avg_pool(squares.reshape({-1, x.shape().back(), 1}, context_),
                                  {.window = {size},
                                   .stride = 1,
                                   .padding = {{(size - 1) / 2, size / 2}},
                                   .count_padding = true},
                                  context_);
    const Tensor base =
        mapped(engine_, Op::mul_add, means.reshape(x.shape(), context_), alpha, bias);
    return mapped(engine_, Op::mul, x, mapped(engine_, Op::pow, base, -beta));
  }

  [[nodiscard]] Tensor drop(const Tensor& x, const Phase& phase) const {
    const bool is_mask = value_.mode != 0;
    Tensor source = is_mask ? allocate(x.shape(), x.dtype()) : x;
    if (is_mask) fill(engine_, view_of(source), 1);
    if (!phase.training) return source;
    // An odd factor with well-mixed bits keeps the seeds of all nodes and runs apart.
    const std::uint64_t seed = phase.seed + 0x9E3779B97F4A7C15U * (value_.node + std::uint64_t{1});
    return dropout(source, {seed, value_.numbers[0]}, context_);
  }

  const Machine& machine_;
  Engine& engine_;
  Context& context_;
  const Value& value_;
  FunctionRef<Tensor(Id)> operand_;
  std::size_t rank_;
  /// The order in which the operators see the axes, which is that of their results in memory.
  Dims order_;
};

}  // namespace

Tensor evaluate_recorded(const Machine& machine, const Value& value, const Phase& phase,
                         FunctionRef<Tensor(Id)> operand) {
  return Evaluation(machine, value, operand).run(phase);
}

}  // namespace convkit::detail::graph

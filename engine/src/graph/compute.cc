// Runs one value of a program on views, by calling the engine's operators.
#include "convkit/window_ops.h"
#include "core/axes.h"
#include "core/copy.h"
#include "core/fail.h"
#include "graph/filter.h"
#include "math/map.h"
#include "math/matmul.h"
#include "math/normalize.h"
#include "math/pad.h"
#include "math/reduce.h"
#include "math/resample.h"
#include "window/pool_indices.h"

namespace convkit::detail::graph {
namespace {

using Operands = FunctionRef<View(Id)>;

/// Skips a piece that the plan has put in its place already.
void move_into(Engine& engine, const View& to, const View& from) {
  if (to.size() > 0 && to.data != from.data) copy(engine, to, from);
}

View channels_last(const View& view) {
  return view.permuted(channels_last_axes(view.rank(), Layout::channels_first));
}

/// A value's chain as steps on views.
class Chain {
 public:
  Chain(const Value& value, Operands operand) : count_(value.chain.size()) {
    const auto term = [&](const Argument& argument) {
      return argument.id == kNone ? Term(argument.number) : Term(operand(argument.id));
    };
    for (std::size_t i = 0; i < count_; ++i) {
      const Link& link = value.chain[i];
      steps_[i] = {link.op, term(link.b), term(link.c), link.swapped};
    }
  }

  [[nodiscard]] std::span<const Step> steps() const { return {steps_.data(), count_}; }

  /// Reshapes the views for `map_strip`, if the layouts of all of them allow it.
  bool fit_strips(const Shape& shape, const Dims& image) {
    for (Step& step : std::span(steps_.data(), count_)) {
      for (Term* term : {&step.b, &step.c}) {
        if (!term->is_view) continue;
        const View pixels = term->view.broadcast(shape).permuted(image);
        const Index channels = pixels.shape.back();
        const std::optional<View> rows = pixels.reshaped({pixels.size() / channels, channels});
        if (!rows || (channels > 1 && rows->strides[1] != 1)) return false;
        term->view = rows->strides[0] == 0 ? rows->permuted({1}) : *rows;
      }
    }
    return true;
  }

 private:
  std::array<Step, kMaxSteps> steps_;
  std::size_t count_;
};

void convolve(Engine& engine, const Convolution& convolution, const Value& value, const View& y,
              Operands operand) {
  const Sliding& sliding = *value.sliding;
  const View from = operand(value.inputs[0]).permuted(sliding.image);
  const View to = y.permuted(sliding.image);
  if (value.chain.empty()) {
    convolution.run(engine, sliding.window, from, to);
    return;
  }
  Chain chain(value, operand);
  if (chain.fit_strips(value.shape, sliding.image)) {
    convolution.run(engine, sliding.window, from, to, [&](const Strip& strip) {
      map_strip(engine, value.dtype, strip, chain.steps());
    });
  } else {
    convolution.run(engine, sliding.window, from, to);
    map(engine, y, y, Chain(value, operand).steps());
  }
}

void gather(Engine& engine, const View& y, const View& x, const View& indices, std::size_t axis) {
  const Index size = x.shape[axis];
  for (Index i = 0; i < indices.size(); ++i) {
    const Index index = *reinterpret_cast<const Index*>(indices.at(i * indices.strides[0]));
    if (index < -size || index >= size) {
      fail("index {} is outside axis {} of {}", {index, axis, x.shape});
    }
    copy(engine, y.sliced(axis, i, 1), x.sliced(axis, index < 0 ? index + size : index, 1));
  }
}

void fold_columns(Context& context, const Window& window, const View& y, const View& columns) {
  const auto wrap = [](const View& view) {
    return Tensor::wrap(static_cast<void*>(view.data), view.dtype, view.shape, view.strides);
  };
  const std::size_t axes = y.rank() - 2;
  Dims stride;
  Dims dilation;
  std::array<PaddingSpec::Pair, kAxes> padding = {};
  for (std::size_t i = 0; i < axes; ++i) {
    const Axis& axis = window.axes[kAxes - axes + i];
    stride.push_back(axis.stride);
    dilation.push_back(axis.dilation);
    padding[i] = {axis.before, axis.after};
  }
  convkit::fold(wrap(columns),
                {.layout = Layout::channels_first,
                 .size = part(y.shape, 2),
                 .stride = stride,
                 .padding = std::span<const PaddingSpec::Pair>(padding.data(), axes),
                 .dilation = dilation,
                 .out = wrap(y)},
                context);
}

}  // namespace

void compute(const Machine& machine, const Value& value, const View& y, Operands operand) {
  if (y.size() == 0) return;
  Engine& engine = machine.engine;
  const auto input = [&](std::size_t place) {
    return value.inputs[place] == kNone ? View{} : operand(value.inputs[place]);
  };
  const auto image = [&](const View& view) { return view.permuted(value.sliding->image); };
  const View x = input(0);
  switch (value.kind) {
    case Kind::reshape:
      return copy(engine, y.reshaped(x.shape).value(), x);
    case Kind::cast:
      return move_into(engine, y, x);
    case Kind::map:
      return map(engine, y, x, Chain(value, operand).steps());
    case Kind::concat: {
      Index start = 0;
      for (const Id id : value.inputs) {
        const View piece = operand(id);
        const Index length = piece.shape[value.axis];
        if (length > 0) move_into(engine, y.sliced(value.axis, start, length), piece);
        start += length;
      }
      return;
    }
    case Kind::gather:
      return gather(engine, y, x, input(1), value.axis);
    case Kind::pad:
      return pad_into(engine, y, x, value.dims, static_cast<PadMode>(value.mode), value.numbers[0]);
    case Kind::resample:
      return resample(engine, *value.resampling, y, x);
    case Kind::conv: {
      if (value.filter) return convolve(engine, value.filter->convolution(), value, y, operand);
      const Convolution once({filter_weight(*value.sliding, input(1)), input(2), value.clamp});
      return convolve(engine, once, value, y, operand);
    }
    case Kind::pool:
      return pool(engine, value.sliding->pooling, value.sliding->window, image(x), image(y));
    case Kind::pool_indices:
      return pool_indices(value.sliding->window, value.mode != 0, image(x), image(y));
    case Kind::fold:
      return fold_columns(machine.context, value.sliding->window, y, x);
    case Kind::matmul:
      return multiply_matrices(engine, y, x, input(1));
    case Kind::reduce:
      return reduce(engine, static_cast<Reduction>(value.mode), y, x);
    case Kind::arg_max:
      return arg_max(engine, y, x, value.axis, value.mode != 0);
    case Kind::softmax:
      return softmax_along(engine, y, x, value.axis, value.mode != 0);
    case Kind::group_norm:
      return normalize_groups(engine, channels_last(y), channels_last(x), value.dims[0],
                              {input(1), input(2), value.numbers[0]});
    case Kind::layer_norm:
      return normalize_layers(engine, y, x, value.axis, {input(1), input(2), value.numbers[0]});
    case Kind::local_norm:
      return normalize_locally(engine, channels_last(y), channels_last(x), value.dims[0],
                               value.numbers[0], value.numbers[1], value.numbers[2]);
    default:
      fail(ErrorCode::internal, "a view cannot be computed");
  }
}

}  // namespace convkit::detail::graph

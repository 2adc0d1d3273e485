#include "window/scene.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "window/reference.h"

namespace convkit::test {
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;

constexpr std::array kRoleNames = {"input", "weight", "pointwise", "bias"};

void append_range(Dims& axes, std::int64_t first, std::int64_t end) {
  for (std::int64_t axis = first; axis < end; ++axis) axes.push_back(axis);
}

/// An image or its columns, from channels-last to the style's form.
Tensor arrange_image(const Tensor& tensor, std::int64_t rank, const Style& style) {
  Tensor result = tensor;
  if (style.layout == Layout::channels_first) {
    const auto channels = std::ssize(tensor.shape()) - 1;
    Dims axes = {0, channels};
    append_range(axes, rank + 1, channels);
    append_range(axes, 1, rank + 1);
    result = tensor.permute(axes).contiguous();
  }
  if (!style.unbatched) return result;
  return result.reshape(std::span(result.shape()).subspan(1));
}

/// An argument or its gradient, from the problem's form to the style's.
Tensor arrange(const Tensor& tensor, Role role, const Problem& problem, const Style& style) {
  const auto rank = std::ssize(problem.axes);
  if (role == kInput) return arrange_image(tensor, rank, style);
  if (role == kBias) return tensor;
  const bool last = style.layout == Layout::channels_last;
  std::string_view order = kWeightLayoutNames[static_cast<std::size_t>(style.weight_layout)];
  if (order.empty()) order = last ? "hwio" : "oihw";
  if (problem.op == Op::dilate) order = last ? "hwi" : "ihw";
  if (problem.op == Op::conv_transpose && style.weight_layout == WeightLayout::automatic) {
    order = last ? "hwoi" : "iohw";
  }
  Dims axes;
  for (const char letter : order) {
    if (letter == 'h') append_range(axes, 0, rank);
    if (letter == 'i' || letter == 'o') axes.push_back(rank + (letter == 'o' ? 1 : 0));
  }
  return tensor.permute(axes).contiguous();
}

Tensor draw_tensor(Random& random, const Shape& shape, const Style& style) {
  if (!style.coarse) return random_tensor(random, shape, style.dtype, -2, 2);
  Values quarters = values(random_tensor(random, shape, DType::int32, -9, 9));
  for (double& value : quarters) value /= 4;
  return tensor(quarters, shape, style.dtype);
}

/// Asks for a transposed convolution's size in one of the ways that can express it.
void ask_for_size(Random& random, const Problem& problem, Call& call) {
  Dims extra;
  bool by_size = problem.rule != Padding::valid || random.one_in(2);
  bool implied = problem.rule == Padding::same || problem.rule == Padding::same_lower;
  for (const Extent& axis : problem.axes) {
    extra.push_back(axis.image + axis.before + axis.after - axis.reach() -
                    (axis.windows - 1) * axis.stride);
    if (problem.rule == Padding::valid && extra.back() >= axis.stride) by_size = false;
    if (axis.image != axis.windows * axis.stride) implied = false;
  }
  if (!by_size) call.output_padding = extra;
  if (by_size && !implied) call.output_size = problem.each(&Extent::image);
}

Call call_of(Random& random, const Problem& problem, const Style& style) {
  std::vector<PaddingSpec::Pair> pairs;
  pairs.reserve(problem.axes.size());
  for (const Extent& axis : problem.axes) pairs.push_back({axis.before, axis.after});
  Call call = {.op = problem.op,
               .layout = style.layout,
               .window = problem.each(problem.op == Op::fold ? &Extent::image : &Extent::kernel),
               .stride = problem.each(&Extent::stride),
               .padding = problem.rule == Padding::valid ? PaddingSpec(pairs) : problem.rule,
               .dilation = problem.each(&Extent::dilation),
               .groups = problem.groups,
               .weight_layout = style.weight_layout,
               .activation = problem.activation,
               .ceil_mode = problem.ceil_mode,
               .count_padding = problem.count_padding,
               .p = problem.p};
  if (problem.op == Op::conv_transpose) ask_for_size(random, problem, call);
  return call;
}

/// The accuracy holds short of cancellation, which a handful of sums may all have by chance. Those
/// are held to the size of one of their terms.
double limit_for(const Values& exact, DType dtype) {
  return tolerance(dtype) * std::max(largest_finite(exact), exact.size() < 8 ? 1.0 : 0.0);
}

AssertionResult is_like(const Tensor& actual, const Tensor& model) {
  if (!actual || !model) return AssertionResult(!actual && !model) << "absent, or not asked for";
  return AssertionResult(actual.shape() == model.shape() && actual.dtype() == model.dtype())
         << "got " << to_string(actual.dtype()) << testing::PrintToString(actual.shape());
}

template <class Run>
auto unless_declined(const Call& call, const Run& run) -> std::optional<decltype(run())> {
  try {
    return run();
  } catch (const Error& error) {
    if (!is_declined(call, error)) throw;
    return std::nullopt;
  }
}

}  // namespace

Style draw_style(Random& random, const Problem& problem) {
  using enum DType;
  Style style = {.dtype = random.pick(
                     {float32, float32, float32, float32, float64, float64, float16, bfloat16}),
                 .layout = random.one_in(3) ? Layout::channels_first : Layout::channels_last,
                 .unbatched = problem.batch == 1 && random.one_in(3)};
  if (is_conv(problem.op) && random.one_in(2)) {
    style.weight_layout = static_cast<WeightLayout>(random.between(1, 6));
  }
  // Rounding `x + kernel` could make a tie that the reference does not see.
  style.coarse = problem.op == Op::dilate || (is_pool(problem.op) && random.one_in(2));
  return style;
}

Scene::Scene(Random& random, const Problem& problem, const Style& style)
    : call_(call_of(random, problem, style)),
      description_(problem.describe() + ", " + to_string(style.dtype) +
                   (style.layout == Layout::channels_first ? ", channels first " : " ") +
                   kWeightLayoutNames[static_cast<std::size_t>(style.weight_layout)] +
                   (style.unbatched ? ", unbatched" : "")) {
  std::array<Values, kRoles> arguments;
  for (const Role role : {kInput, kWeight, kPointwise, kBias}) {
    if (problem.shape(role).empty()) continue;
    const Tensor drawn = draw_tensor(random, problem.shape(role), style);
    arguments[role] = values(drawn);
    call_.tensors[role] = arrange(drawn, role, problem, style);
  }
  const Tensor dy = random_tensor(random, problem.output_shape(), style.dtype);
  dy_ = arrange(dy, kInput, problem, style);

  Exact exact = reference(problem, arguments, values(dy));
  const auto arranged = [&](Values& plain, const Shape& shape, Role role) {
    return values(arrange(Tensor::wrap(plain.data(), shape), role, problem, style));
  };
  output_.limit = limit_for(exact.output, style.dtype);
  for (double& value : exact.output) {
    if (problem.activation != Activation::none) value = std::max(value, 0.0);
    if (problem.activation == Activation::relu6) value = std::min(value, 6.0);
  }
  output_.values = arranged(exact.output, problem.output_shape(), kInput);
  for (const Role role : {kInput, kWeight, kPointwise, kBias}) {
    if (!call_.tensors[role]) continue;
    gradients_[role] = {arranged(exact.gradients[role], problem.shape(role), role),
                        limit_for(exact.gradients[role], style.dtype)};
  }
}

AssertionResult Scene::is_output(const Tensor& y) const {
  const AssertionResult alike = is_like(y, dy_);
  return alike ? within(y, output_.values, output_.limit) : alike;
}

AssertionResult Scene::are_gradients(const Tensors& gradients) const {
  for (std::size_t role = 0; role < kRoles; ++role) {
    AssertionResult result = is_like(gradients[role], call_.tensors[role]);
    if (result && gradients[role]) {
      result = within(gradients[role], gradients_[role].values, gradients_[role].limit);
    }
    if (!result) return AssertionFailure() << kRoleNames[role] << " gradient: " << result.message();
  }
  return testing::AssertionSuccess();
}

std::optional<Tensor> try_forward(const Call& call, Context& context) {
  return unless_declined(call, [&] { return call.forward(context); });
}

std::optional<Tensors> try_backward(const Call& call, const Tensor& dy, Context& context) {
  return unless_declined(call, [&] { return call.backward(dy, context); });
}

}  // namespace convkit::test

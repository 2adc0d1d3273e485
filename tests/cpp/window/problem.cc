#include "window/problem.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "core/index.h"

namespace convkit::test {
namespace {

constexpr std::int64_t kMostElements = 300'000;

Shape joined(std::initializer_list<Dims> parts) {
  Shape shape;
  for (const Dims& part : parts) {
    for (const std::int64_t size : part) shape.push_back(size);
  }
  return shape;
}

/// Evenly spread over the logarithm of the range.
std::int64_t draw(Random& random, Range range) {
  const std::int64_t shift = range.low == 0 ? 1 : 0;
  const auto low = static_cast<double>(range.low + shift);
  const auto end = static_cast<double>(range.high + shift + 1);
  return static_cast<std::int64_t>(low * std::pow(end / low, random.real())) - shift;
}

/// Like most real layers, half of all windows are the same along each axis.
void draw_window(Random& random, const Family& family, Problem& problem) {
  const bool alike = random.one_in(2);
  const bool centred = random.one_in(2);
  for (std::int64_t left = random.between(family.rank.low, family.rank.high); left > 0; --left) {
    Extent axis = {.kernel = random.between(family.kernel.low, family.kernel.high),
                   .stride = draw(random, family.stride),
                   .dilation = draw(random, family.dilation),
                   .before = draw(random, family.padding),
                   .after = draw(random, family.padding)};
    if (centred) axis.after = axis.before;
    if (family.op == Op::upsample) axis = {.kernel = axis.kernel, .stride = axis.kernel};
    problem.axes.push_back(alike && !problem.axes.empty() ? problem.axes[0] : axis);
  }
  if (family.op != Op::upsample && random.one_in(2)) {
    problem.rule =
        random.pick({Padding::same, Padding::same, Padding::same_lower, Padding::causal});
  }
}

void draw_options(Random& random, Problem& problem) {
  if (is_conv(problem.op)) {
    problem.bias = !random.one_in(3);
    if (random.one_in(3)) problem.activation = random.pick({Activation::relu, Activation::relu6});
  }
  if (problem.op == Op::separable_conv && !random.one_in(6))
    problem.pointwise = draw(random, {1, 70});
  if (is_pool(problem.op)) problem.ceil_mode = random.one_in(3);
  if (problem.op == Op::avg_pool) problem.count_padding = random.one_in(2);
  if (problem.op == Op::lp_pool) problem.p = random.pick({1.0, 2.0, 2.0, 3.0, 1.5, 0.75});
}

/// Whether the sizes that it drew are valid, and small enough.
bool draw_sizes(Random& random, const Family& family, Problem& problem) {
  const std::int64_t channels = problem.batch * problem.groups;
  const std::int64_t taps = problem.product(&Extent::kernel);
  const std::int64_t work_each =
      channels * problem.outputs * (problem.inputs * taps + problem.pointwise);
  const std::int64_t elements_each =
      channels * std::max(problem.inputs, problem.outputs) * problem.product(&Extent::stride);
  auto windows = static_cast<double>(
      std::min(draw(random, family.work) / work_each, kMostElements / 2 / elements_each));
  auto axes_left = static_cast<double>(problem.axes.size());
  for (Extent& axis : problem.axes) {
    const double share =
        std::pow(windows, (axes_left > 1 ? 0.6 + 0.7 * random.real() : 1) / axes_left);
    const auto wanted = std::max<std::int64_t>(static_cast<std::int64_t>(share), 1);
    windows /= static_cast<double>(wanted);
    axes_left -= 1;
    axis.image = (wanted - 1) * axis.stride + random.between(1, axis.stride);
    if (problem.rule == Padding::valid) axis.image += axis.reach() - 1 - axis.before - axis.after;
    if (problem.op == Op::upsample) axis.image = wanted * axis.stride;
    if (axis.image < 1) return false;
  }
  problem.count_windows();
  if (problem.op == Op::conv_transpose && problem.rule == Padding::valid && random.one_in(3)) {
    // An output padding may be as large as the dilation allows, even beyond the stride.
    for (Extent& axis : problem.axes) {
      const std::int64_t extra =
          (axis.image + axis.before + axis.after - axis.reach()) % axis.stride;
      axis.image += std::max<std::int64_t>(axis.dilation - 1 - extra, 0);
    }
  }
  return work_each * problem.product(&Extent::windows) <= 2 * family.work.high &&
         detail::element_count(problem.shape(kInput)) <= kMostElements &&
         detail::element_count(problem.output_shape()) <= kMostElements;
}

}  // namespace

Dims Problem::each(std::int64_t Extent::* field) const {
  Dims dims;
  for (const Extent& axis : axes) dims.push_back(axis.*field);
  return dims;
}

std::int64_t Problem::product(std::int64_t Extent::* field) const {
  return detail::element_count(each(field));
}

Shape Problem::shape(Role role) const {
  const Dims kernel = each(&Extent::kernel);
  if (role == kInput) {
    return joined({{batch},
                   each(spreads() ? &Extent::windows : &Extent::image),
                   op == Op::fold ? kernel : Dims{},
                   {groups * inputs}});
  }
  if (role == kWeight && op == Op::dilate) return joined({kernel, {groups}});
  if (role == kWeight && op == Op::conv) return joined({kernel, {inputs, groups * outputs}});
  if (role == kWeight && is_conv(op)) return joined({kernel, {groups * inputs, outputs}});
  if (role == kPointwise && pointwise > 0) {
    return joined({std::vector<std::int64_t>(axes.size(), 1), {groups * outputs, pointwise}});
  }
  return role == kBias && bias ? Shape{output_shape().back()} : Shape{};
}

Shape Problem::output_shape() const {
  return joined({{batch},
                 each(spreads() ? &Extent::image : &Extent::windows),
                 op == Op::unfold ? each(&Extent::kernel) : Dims{},
                 {pointwise > 0 ? pointwise : groups * outputs}});
}

void Problem::count_windows() {
  const bool same = rule == Padding::same || rule == Padding::same_lower;
  for (Extent& axis : axes) {
    if (rule != Padding::valid) axis.before = axis.after = 0;
    if (rule == Padding::causal) axis.before = axis.reach() - 1;
    // The start of the next window, and whether it ends within the padding.
    const auto next = [&] { return axis.windows * axis.stride - axis.before; };
    const auto fits = [&] { return next() + axis.reach() <= axis.image + axis.after; };
    axis.windows = 0;
    while (same ? next() < axis.image : fits()) ++axis.windows;
    const std::int64_t overhang = next() - axis.stride + axis.reach() - axis.image - axis.after;
    if (same) {
      const std::int64_t total = std::max<std::int64_t>(overhang, 0);
      axis.before = (total + (rule == Padding::same_lower ? 1 : 0)) / 2;
      axis.after = total - axis.before;
    } else if (ceil_mode && overhang < 0 && next() < axis.image) {
      ++axis.windows;
    }
  }
}

std::string Problem::describe() const {
  using testing::PrintToString;
  std::ostringstream text;
  text << kOpNames[static_cast<std::size_t>(op)] << " " << PrintToString(shape(kInput)) << " to "
       << PrintToString(output_shape()) << ", groups " << groups << " of " << inputs << " to "
       << outputs << ", kernel " << PrintToString(each(&Extent::kernel)) << ", stride "
       << PrintToString(each(&Extent::stride)) << ", dilation "
       << PrintToString(each(&Extent::dilation)) << ", padding "
       << PrintToString(each(&Extent::before)) << " and " << PrintToString(each(&Extent::after))
       << " ("
       << (rule == Padding::valid ? "numbers" : kPaddingNames[static_cast<std::size_t>(rule)])
       << ")" << (bias ? ", bias" : "") << (activation != Activation::none ? ", activation" : "")
       << (ceil_mode ? ", ceilMode" : "") << (count_padding ? ", countPadding" : "");
  if (op == Op::lp_pool) text << ", p " << p;
  return text.str();
}

Problem draw_problem(Random& random, const Family& family) {
  for (;;) {
    Problem problem = {.op = family.op,
                       .batch = draw(random, family.batch),
                       .groups = draw(random, family.groups),
                       .inputs = draw(random, family.inputs),
                       .outputs = draw(random, family.outputs)};
    // Real networks have whole vectors of channels, which take paths of their own.
    if (random.one_in(4)) {
      for (std::int64_t* channels : {&problem.groups, &problem.inputs, &problem.outputs}) {
        if (*channels > 8) *channels = detail::round_up(*channels, 16);
      }
    }
    draw_window(random, family, problem);
    draw_options(random, problem);
    if (draw_sizes(random, family, problem)) return problem;
  }
}

}  // namespace convkit::test

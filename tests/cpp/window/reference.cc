#include "window/reference.h"

#include <cmath>
#include <limits>

namespace convkit::test {
namespace {

using Int = std::int64_t;
using Arguments = std::array<Values, kRoles>;

/// A tap of a window that lies on a pixel of the image, each by its row-major number.
struct Link {
  Int window;
  Int tap;
  Int pixel;
};

/// Visits every link that extends `outer` by the axes from `first` on. Each window's taps come in
/// row-major order.
template <class Visit>
void walk(const Problem& problem, std::size_t first, const Link& outer, const Visit& visit) {
  const Extent& axis = problem.axes[first];
  for (Int window = 0; window < axis.windows; ++window) {
    for (Int tap = 0; tap < axis.kernel; ++tap) {
      const Int pixel = window * axis.stride + tap * axis.dilation - axis.before;
      if (pixel < 0 || pixel >= axis.image) continue;
      const Link link = {outer.window * axis.windows + window, outer.tap * axis.kernel + tap,
                         outer.pixel * axis.image + pixel};
      if (first + 1 == problem.axes.size()) {
        visit(link);
      } else {
        walk(problem, first + 1, link, visit);
      }
    }
  }
}

template <class Visit>
void each_link(const Problem& problem, const Visit& visit) {
  for (Int n = 0; n < problem.batch; ++n) walk(problem, 0, {n, 0, n}, visit);
}

/// Visits the links once for each channel, as indices of elements.
template <class Visit>
void each_element(const Problem& problem, const Visit& visit) {
  const Int channels = problem.groups;
  each_link(problem, [&](const Link& link) {
    for (Int c = 0; c < channels; ++c) {
      visit(link.window * channels + c, link.tap * channels + c, link.pixel * channels + c);
    }
  });
}

void convolve(const Problem& problem, const Arguments& arguments, const Values& dy, Exact& exact) {
  const Int groups = problem.groups;
  const Int inputs = problem.inputs;
  const Int outputs = problem.outputs;
  each_link(problem, [&](const Link& link) {
    const Int from = problem.spreads() ? link.window : link.pixel;
    const Int to = problem.spreads() ? link.pixel : link.window;
    for (Int g = 0; g < groups; ++g) {
      for (Int i = 0; i < inputs; ++i) {
        const Int x = (from * groups + g) * inputs + i;
        const Int y = (to * groups + g) * outputs;
        const Int w = outputs * (problem.op == Op::conv ? (link.tap * inputs + i) * groups + g
                                                        : (link.tap * groups + g) * inputs + i);
        const double input = arguments[kInput][x];
        double gradient = 0;
        for (Int o = 0; o < outputs; ++o) {
          exact.output[y + o] += input * arguments[kWeight][w + o];
          exact.gradients[kWeight][w + o] += input * dy[y + o];
          gradient += dy[y + o] * arguments[kWeight][w + o];
        }
        exact.gradients[kInput][x] += gradient;
      }
    }
  });
}

void separable(const Problem& problem, const Arguments& arguments, const Values& dy, Exact& exact) {
  const Int pixels = problem.batch * problem.product(&Extent::windows);
  const Problem first = {Op::depthwise_conv, problem.axes, problem.batch, problem.groups, 1,
                         problem.outputs};
  const Problem second = {Op::conv,         {Extent{}}, pixels, 1, problem.groups * problem.outputs,
                          problem.pointwise};
  const Arguments own = {arguments[kInput], arguments[kWeight]};
  const Values middle = reference(first, own, Values(pixels * second.inputs)).output;
  const Exact back = reference(second, {middle, arguments[kPointwise]}, dy);
  const Exact front = reference(first, own, back.gradients[kInput]);
  exact.output = back.output;
  exact.gradients[kInput] = front.gradients[kInput];
  exact.gradients[kWeight] = front.gradients[kWeight];
  exact.gradients[kPointwise] = back.gradients[kWeight];
}

/// `max_pool` is `dilate` without a kernel.
void maximum(const Problem& problem, const Arguments& arguments, const Values& dy, Exact& exact) {
  const Values& kernel = arguments[kWeight];
  std::vector<Link> winners(dy.size(), {-1, -1, -1});
  exact.output.assign(dy.size(), -std::numeric_limits<double>::infinity());
  each_element(problem, [&](Int y, Int tap, Int x) {
    const double value = arguments[kInput][x] + (kernel.empty() ? 0 : kernel[tap]);
    if (value <= exact.output[y]) return;
    exact.output[y] = value;
    winners[y] = {y, tap, x};
  });
  for (const Link& winner : winners) {
    if (winner.window < 0) continue;
    exact.gradients[kInput][winner.pixel] += dy[winner.window];
    if (!kernel.empty()) exact.gradients[kWeight][winner.tap] += dy[winner.window];
  }
}

void average(const Problem& problem, const Values& input, const Values& dy, Exact& exact) {
  Problem counted = problem;
  if (problem.count_padding) {
    for (Extent& axis : counted.axes) {
      axis.image += axis.before + axis.after;
      axis.before = axis.after = 0;
    }
  }
  Values divisors(dy.size());
  each_element(counted, [&](Int y, Int /*tap*/, Int /*x*/) { divisors[y] += 1; });
  each_element(problem, [&](Int y, Int /*tap*/, Int x) {
    exact.output[y] += input[x] / divisors[y];
    exact.gradients[kInput][x] += dy[y] / divisors[y];
  });
}

void norm(const Problem& problem, const Values& input, const Values& dy, Exact& exact) {
  Values powers = input;
  for (double& value : powers) value = std::pow(std::abs(value), problem.p);
  Values sums(dy.size());
  each_element(problem, [&](Int y, Int /*tap*/, Int x) { sums[y] += powers[x]; });
  for (std::size_t y = 0; y < sums.size(); ++y) exact.output[y] = std::pow(sums[y], 1 / problem.p);
  each_element(problem, [&](Int y, Int /*tap*/, Int x) {
    if (input[x] != 0)
      exact.gradients[kInput][x] += dy[y] * exact.output[y] / sums[y] * powers[x] / input[x];
  });
}

/// `upsample`, `unfold` and `fold`, which only move and add elements.
void rearrange(const Problem& problem, const Values& input, const Values& dy, Exact& exact) {
  const Int channels = problem.groups;
  const Int taps = problem.product(&Extent::kernel);
  each_element(problem, [&](Int window, Int tap, Int pixel) {
    const Int column =
        problem.op == Op::upsample ? window : window / channels * taps * channels + tap;
    const Int x = problem.spreads() ? column : pixel;
    const Int y = problem.spreads() ? pixel : column;
    exact.output[y] += input[x];
    exact.gradients[kInput][x] += dy[y];
  });
}

}  // namespace

Exact reference(const Problem& problem, const Arguments& arguments, const Values& dy) {
  Exact exact = {Values(dy.size())};
  for (std::size_t role = 0; role < kRoles; ++role)
    exact.gradients[role].resize(arguments[role].size());
  if (problem.pointwise > 0) {
    separable(problem, arguments, dy, exact);
  } else if (is_conv(problem.op)) {
    convolve(problem, arguments, dy, exact);
  } else if (problem.op == Op::max_pool || problem.op == Op::dilate) {
    maximum(problem, arguments, dy, exact);
  } else if (problem.op == Op::avg_pool) {
    average(problem, arguments[kInput], dy, exact);
  } else if (problem.op == Op::lp_pool) {
    norm(problem, arguments[kInput], dy, exact);
  } else {
    rearrange(problem, arguments[kInput], dy, exact);
  }
  const Values& bias = arguments[kBias];
  for (std::size_t y = 0; !bias.empty() && y < dy.size(); ++y) {
    exact.output[y] += bias[y % bias.size()];
    exact.gradients[kBias][y % bias.size()] += dy[y];
  }
  return exact;
}

}  // namespace convkit::test

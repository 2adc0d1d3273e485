// Properties of the gradients that need no reference: finite differences and adjoints.
#include <algorithm>
#include <cmath>

#include "window/families.h"
#include "window/scene.h"

namespace convkit::test {
namespace {

/// In float64, without the activation that a gradient leaves out, and without ties.
Scene smooth_scene(Random& random, Problem problem) {
  problem.activation = Activation::none;
  Style style = draw_style(random, problem);
  style.dtype = DType::float64;
  style.coarse = false;
  return {random, problem, style};
}

/// `<f(x), dy>`, over the windows that have a tap on the input.
double loss(const Scene& scene) {
  const Values y = values(scene.call().forward(default_context()));
  const Values dy = values(scene.dy());
  double sum = 0;
  for (std::size_t i = 0; i < y.size(); ++i) sum += std::isinf(y[i]) ? 0 : y[i] * dy[i];
  return sum;
}

void expect_derivatives(Random& random, const Scene& scene, const Tensor& argument,
                        const Values& gradient) {
  constexpr double kStep = 1e-6;
  for (int sample = 0; sample < 4; ++sample) {
    const std::int64_t i = random.between(0, argument.size() - 1);
    double& element = argument.data<double>()[i];
    const double kept = element;
    element = kept + kStep;
    const double above = loss(scene);
    element = kept - kStep;
    const double below = loss(scene);
    element = kept;
    EXPECT_NEAR(gradient[i], (above - below) / (2 * kStep), 1e-6 * (1 + largest_finite(gradient)))
        << "element " << i;
  }
}

TEST(Gradients, MatchFiniteDifferences) {
  Random random(1);
  for (const Family& family : plain_families({50, 2'000})) {
    for (int round = 0; round < 20 && !HasFailure(); ++round) {
      const Scene scene = smooth_scene(random, draw_problem(random, family));
      const Tensors gradients = scene.call().backward(scene.dy(), default_context());
      for (std::size_t role = 0; role < kRoles; ++role) {
        SCOPED_TRACE(scene.description() + ", tensor " + std::to_string(role));
        const Tensor& argument = scene.call().tensors[role];
        if (argument) expect_derivatives(random, scene, argument, values(gradients[role]));
      }
    }
  }
}

// A convolution without bias is linear in its input, and in each of its weights.
TEST(Gradients, OfLinearOperatorsAreTheirAdjoints) {
  Random random(2);
  for (const Family& family : plain_families({1'000, 300'000})) {
    if (family.op == Op::max_pool || family.op == Op::lp_pool || family.op == Op::dilate) continue;
    for (int round = 0; round < 20 && !HasFailure(); ++round) {
      Problem problem = draw_problem(random, family);
      problem.bias = false;
      const Scene scene = smooth_scene(random, problem);
      const Tensor y = scene.call().forward(default_context());
      const Tensors gradients = scene.call().backward(scene.dy(), default_context());
      const double limit = 1e-11 * std::sqrt(dot(y, y) * dot(scene.dy(), scene.dy()));
      for (std::size_t role = 0; role < kRoles; ++role) {
        if (!gradients[role]) continue;
        EXPECT_NEAR(dot(scene.call().tensors[role], gradients[role]), dot(y, scene.dy()), limit)
            << scene.description() << ", tensor " << role;
      }
    }
  }
}

TEST(Gradients, OfAConvolutionsInputAreItsTranspose) {
  Random random(3);
  for (int round = 0; round < 30; ++round) {
    Problem problem = draw_problem(random, plain_families({1'000, 300'000})[0]);
    problem.bias = false;
    problem.activation = Activation::none;
    const Scene scene(random, problem, {.dtype = DType::float64});
    Call transposed = scene.call();
    transposed.op = Op::conv_transpose;
    transposed.tensors[kInput] = scene.dy();
    transposed.output_size = problem.each(&Extent::image);
    EXPECT_TRUE(matches(transposed.forward(default_context()),
                        scene.call().backward(scene.dy(), default_context())[kInput]))
        << scene.description();
  }
}

TEST(Gradients, AreOnlyThoseThatWrtNames) {
  Random random(4);
  for (const Family& family : plain_families({1'000, 100'000})) {
    if (!is_conv(family.op) && family.op != Op::dilate) continue;
    const Wrt weight = family.op == Op::dilate           ? Wrt::kernel
                       : family.op == Op::separable_conv ? Wrt::depthwise
                                                         : Wrt::weight;
    const std::array names = {Wrt::input, weight, Wrt::pointwise, Wrt::bias};
    for (int round = 0; round < 5; ++round) {
      const Scene scene = smooth_scene(random, draw_problem(random, family));
      Call call = scene.call();
      const Tensors all = call.backward(scene.dy(), default_context());
      for (std::size_t role = 0; role < kRoles; ++role) {
        SCOPED_TRACE(scene.description() + ", tensor " + std::to_string(role));
        call.wrt = {names[role]};
        if (!call.tensors[role]) {
          EXPECT_TRUE(fails([&] { call.backward(scene.dy(), default_context()); }, {"wrt"}));
          continue;
        }
        const Tensors one = call.backward(scene.dy(), default_context());
        EXPECT_TRUE(matches(one[role], all[role]));
        EXPECT_EQ(std::ranges::count_if(one, &Tensor::operator bool), 1);
      }
    }
  }
}

}  // namespace
}  // namespace convkit::test

// Seeded random problems against the reference: every algorithm, instruction set and thread count,
// on plain tensors and on awkward views. CONVKIT_TEST_ROUNDS=20 draws twenty times as many, and
// 0.1 a tenth.
#include <cstdlib>
#include <list>

#include "support/placed.h"
#include "window/families.h"
#include "window/scene.h"

namespace convkit::test {
namespace {

struct Results {
  std::optional<Tensor> output;
  std::optional<Tensors> gradients;
};

Results run(const Call& call, const Tensor& dy, Context& context) {
  return {try_forward(call, context), try_backward(call, dy, context)};
}

void expect_right(const Scene& scene, const Results& results) {
  EXPECT_TRUE(results.output ? scene.is_output(*results.output) : testing::AssertionSuccess());
  EXPECT_TRUE(results.gradients ? scene.are_gradients(*results.gradients)
                                : testing::AssertionSuccess());
}

void expect_same(const Results& a, const Results& b) {
  EXPECT_TRUE(same_bits(a.output.value_or(Tensor{}), b.output.value_or(Tensor{}))) << "output";
  for (std::size_t role = 0; role < kRoles; ++role) {
    EXPECT_TRUE(
        same_bits(a.gradients.value_or(Tensors{})[role], b.gradients.value_or(Tensors{})[role]))
        << "gradient " << role;
  }
}

/// Repeats the call with every tensor in wrapped memory, against guard pages.
void check_views(Random& random, const Scene& scene, Call call, Context& context) {
  SCOPED_TRACE("views, " + describe(context));
  const auto usual = static_cast<Placement>(random.between(0, 3));
  std::list<Placed> placed;
  const auto place = [&](const Tensor& like) {
    const auto placement = random.one_in(4) ? static_cast<Placement>(random.between(0, 3)) : usual;
    return placed.emplace_back(random, placement, like.shape(), like.dtype()).tensor();
  };
  const auto copy = [&](const Tensor& source) {
    Tensor view = place(source);
    view.write(source);
    return view;
  };
  for (Tensor& tensor : call.tensors) {
    if (tensor) tensor = copy(tensor);
  }
  const Tensor dy = copy(scene.dy());
  call.out = place(dy);
  expect_right(scene, run(call, dy, context));
  EXPECT_TRUE(placed.back().only_elements_were_written());
  for (std::size_t role = 0; role < kRoles; ++role) {
    EXPECT_TRUE(same_bits(call.tensors[role], scene.call().tensors[role])) << "an input changed";
  }
}

/// On the slower instruction sets, only the engine's own kernels differ, and 5 threads cover 2.
bool repeats_another(const Call& call, const Context& context) {
  const bool own_kernels = call.algorithm == Algorithm::direct ||
                           call.algorithm == Algorithm::winograd ||
                           call.algorithm == Algorithm::fft || algorithms_of(call.op).size() == 1;
  return context.info().simd != info().simd && (!own_kernels || context.info().threads == 2);
}

/// The Fourier transform of each pair of channels spans a whole window, which is too slow to test
/// on wide or very sparse layers.
bool suits_fft(const Problem& problem) {
  std::int64_t elements = problem.groups * problem.inputs * problem.outputs;
  for (const Extent& axis : problem.axes) elements *= axis.reach() + 4;
  return elements <= 50'000;
}

void check(Random& random, const Problem& problem, const Style& style) {
  const Scene scene(random, problem, style);
  SCOPED_TRACE(scene.description());
  Call call = scene.call();
  for (const Algorithm algorithm : algorithms_of(call.op)) {
    if (algorithm == Algorithm::fft && !suits_fft(problem)) continue;
    SCOPED_TRACE(kAlgorithmNames[static_cast<std::size_t>(algorithm)]);
    call.algorithm = algorithm;
    Results alone;
    for (Context& context : contexts()) {
      if (repeats_another(call, context)) continue;
      SCOPED_TRACE(describe(context));
      const Results results = run(call, scene.dy(), context);
      if (context.info().threads == 1) {
        expect_right(scene, alone = results);
      } else {
        expect_same(results, alone);
      }
      if (testing::Test::HasFailure()) return;
    }
    Context& context = contexts()[random.between(0, std::ssize(contexts()) - 1)];
    if (alone.output || alone.gradients) check_views(random, scene, call, context);
  }
}

class RandomShapes : public testing::TestWithParam<Family> {};

TEST_P(RandomShapes, MatchTheReference) {
  const Family& family = GetParam();
  const char* rounds = std::getenv("CONVKIT_TEST_ROUNDS");
  const double count = family.count * (rounds != nullptr ? std::stod(rounds) : 1);
  for (int seed = 0; seed < count && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed * kOpNames.size() + static_cast<std::size_t>(family.op));
    const Problem problem = draw_problem(random, family);
    EXPECT_NO_THROW(check(random, problem, draw_style(random, problem))) << problem.describe();
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomShapes, testing::ValuesIn(all_families()), [](const auto& test) {
  return std::string(kOpNames[static_cast<std::size_t>(test.param.op)]) + "_" + test.param.name;
});

TEST(EmptyBatch, GivesEmptyResultsAndZeroGradients) {
  Random random(1);
  for (const Family& family : plain_families({100, 10'000})) {
    Problem problem = draw_problem(random, family);
    problem.batch = 0;
    check(random, problem, draw_style(random, problem));
  }
}

TEST(NarrowVolumes, StayPlanar) {
  const Family family = {.inputs = {1, 7},
                         .outputs = {2, 7},
                         .kernel = {1, 5},
                         .stride = {1, 1},
                         .dilation = {1, 3},
                         .work = {10'000, 200'000}};
  Random random(3);
  int planar = 0;
  for (int round = 0; round < 40 && !HasFailure(); ++round) {
    Problem problem = draw_problem(random, family);
    problem.axes.resize(3, problem.axes[0]);
    for (Extent& axis : problem.axes) {
      if (round % 8 == 0) axis = {};
      axis.image = axis.reach() + random.between(1, 9);
    }
    problem.axes[2].image += round % 5 == 0 ? 140 : 32;
    problem.batch = 1 + round % 2;
    problem.count_windows();
    const Style style = {.layout = Layout::channels_first};
    const Scene scene(random, problem, style);
    SCOPED_TRACE(scene.description());
    const Call& call = scene.call();
    Tensor alone;
    for (Context& context : contexts()) {
      const Tensor y = call.forward(context);
      if (context.info().threads == 1) alone = y;
      EXPECT_TRUE(context.info().threads == 1 ? scene.is_output(y) : same_bits(y, alone));
    }
    const Shape& shape = call.tensors[kInput].shape();
    planar += call.prepare(default_context()).algorithm_for(shape) == Algorithm::winograd ? 1 : 0;
  }
  EXPECT_GT(planar, 10);
}

// Above 16 MB, the engine converts a tensor's layout or type one slab at a time.
TEST(LargeTensors, AreStagedInSlabs) {
  const Style first = {.layout = Layout::channels_first};
  const Extent row = {
      .image = 330, .kernel = 3, .stride = 2, .dilation = 2, .before = 2, .after = 1};
  const Extent side = {.image = 72, .kernel = 2, .stride = 2, .before = 1};
  const std::vector<std::pair<Problem, Style>> cases = {
      {{.op = Op::conv, .axes = {row, row}, .inputs = 40, .outputs = 3, .bias = true}, first},
      {{.op = Op::conv_transpose, .axes = {side, side, side}, .inputs = 2, .outputs = 12},
       {.dtype = DType::bfloat16}},
      {{.op = Op::separable_conv,
        .axes = {{.image = 150'000, .kernel = 3, .stride = 2}},
        .groups = 30,
        .pointwise = 2},
       first},
      {{.op = Op::max_pool, .axes = {side, side}, .batch = 60, .groups = 14},
       {.dtype = DType::float16}},
      {{.op = Op::avg_pool,
        .axes = {row, row},
        .groups = 40,
        .ceil_mode = true,
        .count_padding = true},
       first},
  };
  Random random(2);
  for (auto [problem, style] : cases) {
    problem.count_windows();
    const Scene scene(random, problem, style);
    SCOPED_TRACE(scene.description());
    expect_right(scene, run(scene.call(), scene.dy(), default_context()));
  }
}

}  // namespace

// Keeps GoogleTest from printing a family's bytes. NOLINTNEXTLINE(readability-identifier-naming)
void PrintTo(const Family& family, std::ostream* stream) { *stream << family.name; }

}  // namespace convkit::test

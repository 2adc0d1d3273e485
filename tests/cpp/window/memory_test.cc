// Calls that run out of memory, and how much they take when they do not.
#include <utility>

#include "convkit/pool.h"
#include "convkit/window_ops.h"
#include "core/worker_pool.h"
#include "support/allocations.h"
#include "window/families.h"
#include "window/scene.h"

namespace convkit::test {
namespace {

/// Each try has a new context, so that its scratch memory is among the allocations that fail.
void expect_to_survive(const Scene& scene, const Call& call) {
  const bool has_gradients = try_backward(call, scene.dy(), default_context()).has_value();
  const Memory before = memory();
  const std::unique_ptr<ThreadPool> pool = detail::make_worker_pool(2);
  std::optional<Context> context;
  const auto work = [&] {
    if (is_conv(call.op)) call.prepare(*context).run(call.tensors[kInput]);
    call.forward(*context);
    if (has_gradients) call.backward(scene.dy(), *context);
  };
  const auto recover = [&] {
    EXPECT_TRUE(scene.is_output(call.forward(*context)));
    context.reset();
  };
  EXPECT_GT(fail_each_allocation(
                work, [&] { context.emplace(ContextOptions{.pool = pool.get()}); }, recover),
            0);
  EXPECT_EQ(memory().tensors, before.tensors);
  EXPECT_EQ(memory().bytes, before.bytes);
}

TEST(OutOfMemory, AtEachAllocationLeaksNothingAndTheNextCallWorks) {
  const Extent side = {.image = 24, .kernel = 3, .before = 1, .after = 1};
  Random random(1);
  for (const Family& family : plain_families({})) {
    Problem problem = {
        .op = family.op, .axes = {side, side}, .groups = 24, .bias = is_conv(family.op)};
    if (family.op <= Op::conv_transpose)
      problem.inputs = problem.outputs = std::exchange(problem.groups, 1);
    if (family.op == Op::separable_conv) problem.pointwise = 16;
    if (family.op == Op::upsample) problem.axes.assign(2, {.image = 48, .kernel = 2, .stride = 2});
    problem.count_windows();
    const Scene scene(random, problem, {.layout = Layout::channels_first});
    Call call = scene.call();
    for (const Algorithm algorithm : algorithms_of(call.op)) {
      SCOPED_TRACE(scene.description() + ", " +
                   kAlgorithmNames[static_cast<std::size_t>(algorithm)]);
      call.algorithm = algorithm;
      if (algorithm == Algorithm::automatic && algorithms_of(call.op).size() > 1) continue;
      if (try_forward(call, default_context())) expect_to_survive(scene, call);
    }
  }
}

TEST(OutOfMemory, IsTheAnswerToAResultThatIsTooLarge) {
  const Tensor x = zeros({1, 2, 2, 2, 1});
  const Tensor weight = zeros({1, 1, 1, 1, 1});
  for (const std::int64_t size : {5'000, 1'000'000'000}) {
    const auto refused = [](const std::function<void()>& call) {
      return fails(call, {}, ErrorCode::out_of_memory);
    };
    EXPECT_TRUE(refused([&] { conv(x, weight, {.padding = size}); }));
    EXPECT_TRUE(refused([&] { conv_transpose(x, weight, {.stride = size}); }));
    EXPECT_TRUE(refused([&] { max_pool(x, {.window = {1, 1, 1}, .padding = size}); }));
    EXPECT_TRUE(refused([&] { upsample(x, {.scale = {size, size, size}}); }));
    EXPECT_TRUE(
        refused([&] { unfold(x, {.window = {size, size, size}, .padding = Padding::same}); }));
  }
  EXPECT_EQ(conv(x, weight).shape(), x.shape());
}

// Nothing may be sized by the stride, the dilation or the padding alone.
TEST(Scratch, StaysSmallForHugeOptions) {
  constexpr std::int64_t kHuge = 1'000'000'000;
  const Tensor x = tensor({1, 2, 3, 4}, {1, 2, 2, 1});
  const Tensor weight = tensor({1, 1, 1, 1, 10, 1, 1, 1, 1}, {3, 3, 1, 1});
  Context context({.threads = 1});
  const auto calls = [&] {
    EXPECT_EQ(values(conv(x, weight, {.stride = kHuge, .padding = 1}, context)), Values{19});
    const ConvOptions apart = {.padding = kHuge, .dilation = kHuge};
    EXPECT_EQ(values(conv(x, weight, apart, context)), (Values{10, 20, 30, 40}));
    const ConvGradients gradients =
        conv_backward(x, x, weight, {.padding = kHuge, .dilation = kHuge}, context);
    EXPECT_EQ(values(gradients.input), (Values{10, 20, 30, 40}));
    EXPECT_EQ(values(gradients.weight), (Values{0, 0, 0, 0, 30, 0, 0, 0, 0}));
    EXPECT_EQ(values(conv_backward(tensor({1}, {1, 1, 1, 1}), x, weight,
                                   {.stride = kHuge, .padding = 1}, context)
                         .input),
              (Values{10, 1, 1, 1}));
    EXPECT_EQ(values(max_pool(x, {.window = {kHuge, kHuge}, .padding = Padding::same}, context)),
              Values{4});
    EXPECT_EQ(
        values(avg_pool(x, {.window = {3, 3}, .stride = 1, .padding = kHuge, .dilation = kHuge},
                        context)),
        values(x));
  };
  EXPECT_LT(peak_bytes(calls), 16 << 20);
}

TEST(Scratch, StaysUnder16MegabytesAThread) {
  for (const Layout layout : {Layout::channels_last, Layout::channels_first}) {
    const bool last = layout == Layout::channels_last;
    const Tensor x = zeros(last ? Shape{1, 900, 900, 8} : Shape{1, 8, 900, 900});
    const Tensor y = zeros(x.shape());
    const Tensor weight = zeros({3, 3, 8, 8});
    Context context({.threads = 1});
    constexpr auto kOrder = WeightLayout::hwio;
    const auto calls = [&] {
      conv(x, weight, {.layout = layout, .padding = 1, .weight_layout = kOrder, .out = y}, context);
      conv_backward(y, x, weight,
                    {.layout = layout, .padding = 1, .weight_layout = kOrder, .wrt = {Wrt::weight}},
                    context);
      max_pool(x, {.layout = layout, .window = {3, 3}, .stride = 1, .padding = 1, .out = y},
               context);
    };
    EXPECT_LT(peak_bytes(calls), 16 << 20);
  }
}

}  // namespace
}  // namespace convkit::test

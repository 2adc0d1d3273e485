// What a run may spend: allocations and locks with `out`, packed weights, and time between reports.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <thread>

#include "conv/convolution.h"
#include "conv/panels.h"
#include "conv/weight_budget.h"
#include "convkit/autodiff.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "model/steps.h"
#include "support/allocations.h"
#include "support/onnx.h"
#include "window/tiling.h"

namespace {
thread_local int blocking_locks = 0;
}

#if defined(__GLIBC__) && defined(__x86_64__)
// Takes the place of the library's, to count the calls that could wait.
extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) {
  ++blocking_locks;
  while (pthread_mutex_trylock(mutex) != 0) std::this_thread::yield();
  return 0;
}
#endif

namespace convkit::test {
namespace {

using detail::Index;

Onnx two_outputs() {
  return {"x[n,16,h,w] state[n,16,h,w] -> y next_state_of_the_network",
          "a = Conv x W[16,16,3,3] pads=[1,1,1,1]; b = InstanceNormalization a W[16] W[16];"
          "c = LeakyRelu b; next_state_of_the_network = Add c state;"
          "p = MaxPool c kernel_shape=[2,2]; d = Mul state state; e = ReduceMean d;"
          "q = Conv p W[3,16,1,1]; r = Softmax q axis=1; y = Add r e"};
}
constexpr const char* kNext = "next_state_of_the_network";

NamedTensors like(const NamedTensors& tensors) {
  NamedTensors copies;
  for (const auto& [name, each] : tensors) copies[name] = zeros(each.shape(), each.dtype());
  return copies;
}

/// The same elements, with the last two axes swapped in memory.
Tensor strided(const Tensor& x) { return x.permute({0, 1, 3, 2}).clone().permute({0, 1, 3, 2}); }

TEST(Out, ARepeatedRunAllocatesNothingAndTakesNoLock) {
  for (const int threads : {1, 2}) {
    Context context({.threads = threads, .simd = info().simd});
    const Model model = load_model(two_outputs().bytes(), {}, context);
    NamedTensors inputs[] = {random_inputs(model, 4), random_inputs(model, 12)};
    const NamedTensors expected[] = {model.run(inputs[0]), model.run(inputs[1])};
    NamedTensors out[] = {like(expected[0]), like(expected[1])};
    inputs[1]["x"] = strided(inputs[1]["x"]);
    out[1]["y"] = strided(out[1]["y"]);
    const std::atomic<bool> cancel = false;
    const RunOptions options[] = {{}, {.cancel = &cancel}};
    const auto cycle = [&] {
      for (int i = 0; i < 2; ++i) model.run_into(inputs[i], out[i], options[i]);
    };
    cycle();
    cycle();
    out[0]["y"].write(zeros(out[0]["y"].shape()));
    const std::int64_t made = allocations().made;
    const int locks = blocking_locks;
    cycle();
    EXPECT_EQ(allocations().made, made);
    // XNNPACK's operators are kept in a list with a lock.
    if (threads == 1 && info().simd != Simd::neon && info().simd != Simd::portable) {
      EXPECT_EQ(blocking_locks, locks);
    }
    for (int i = 0; i < 2; ++i) {
      for (const auto& [name, each] : expected[i]) EXPECT_TRUE(same_bits(out[i][name], each));
    }
  }
}

TEST(Out, ManySizesInTurnAllocateNothingAndTheirPlansAreBounded) {
  Context context({.threads = 1});
  const Model model =
      Onnx("x[1,4,n] -> y", "c = Conv x W[4,4,3] pads=[1,1]; y = Tanh c").load(context);
  std::vector<std::pair<NamedTensors, NamedTensors>> calls;
  for (std::int64_t length = 1; length <= 100; ++length) {
    calls.push_back({random_inputs(model, length), {{"y", zeros({1, 4, length})}}});
  }
  for (const auto& [inputs, out] : calls) model.run_into(inputs, out);
  const std::int64_t made = allocations().made;
  for (const auto& [inputs, out] : calls) model.run_into(inputs, out);
  EXPECT_EQ(allocations().made, made);

  for (std::int64_t length = 101; length <= 700; ++length) model.run(random_inputs(model, length));
  const std::int64_t live = allocations().live;
  for (std::int64_t length = 701; length <= 800; ++length) model.run(random_inputs(model, length));
  EXPECT_EQ(allocations().live, live);
}

TEST(Out, MayBeAnInputOrLeaveOutputsOut) {
  const Model model = two_outputs().load();
  const NamedTensors inputs = random_inputs(model);
  const NamedTensors expected = model.run(inputs);
  const NamedTensors results = model.run(inputs, {.out = {{kNext, inputs.at("state")}}});
  EXPECT_TRUE(same_bits(inputs.at("state"), expected.at(kNext)));
  EXPECT_TRUE(same_bits(results.at("y"), expected.at("y")));
  EXPECT_EQ(results.at(kNext).data<float>(), inputs.at("state").data<float>());

  const Tensor y = zeros(expected.at("y").shape());
  model.run_into(inputs, {{"y", y}});
  EXPECT_TRUE(same_bits(y, model.run(inputs).at("y")));
}

TEST(Out, ServesEveryKindOfModel) {
  const Onnx files[] = {
      {"x[2,3] -> y", "i = NonZero x; f = Cast i to=1; y = Neg f"},
      {"x[2,3] -> x y", "y = Neg x"},
      {"x:float16[2,3] -> y:float16", "y = Mul x x"},
      {"x[0,3] -> y", "y = Neg x"},
  };
  for (const Onnx& file : files) {
    const Model model = file.load();
    const NamedTensors inputs = random_inputs(model);
    const NamedTensors expected = model.run(inputs);
    const NamedTensors out = like(expected);
    model.run_into(inputs, out);
    for (const auto& [name, each] : expected) EXPECT_TRUE(same_bits(out.at(name), each));
  }
}

TEST(Out, FollowsSettingsSeedsAndWeights) {
  const Model sized = Onnx("x[4] n:int64[1] -> y", "s = Slice x [0] n; y = ReduceSum s").load();
  const Tensor y = zeros({1});
  for (const double n : {2, 3, 2}) {
    sized.run_into({{"x", tensor({1, 1, 1, 1}, {4})}, {"n", tensor({n}, {1}, DType::int64)}},
                   {{"y", y}});
    EXPECT_EQ(values(y), Values{n});
  }

  const NamedTensors inputs = {{"x", tensor({1}, {1})}};
  const Model noise = Onnx("x[1] -> y", "y = RandomUniformLike x").load();
  noise.run_into(inputs, {{"y", y}});
  const Values first = values(y);
  noise.run_into(inputs, {{"y", y}});
  EXPECT_NE(values(y), first);

  const Model trainable =
      load_model(Onnx("x[1] -> y", "y = MatMul x W[1,1]").bytes(), {.trainable = true});
  for (const double weight : {5, 7}) {
    trainable.parameters().begin()->second.write(tensor({weight}, {1, 1}));
    trainable.run_into(inputs, {{"y", y}});
    EXPECT_EQ(values(y), Values{weight});
  }
  const auto recorded = [&] { return trainable.run(inputs, {.out = {{"y", y}}}).at("y"); };
  EXPECT_TRUE(fails([&] { value_and_grad(recorded, trainable.parameters()); }, {"out cannot"}));
}

TEST(Out, NamesEachMistake) {
  // The second model has several segments.
  for (const char* nodes :
       {"y = Neg x; z = Abs x", "y = Neg x; k = Cast x to=9; z = Compress x k"}) {
    const Model model = Onnx("x[2] -> y z", nodes).load();
    const NamedTensors inputs = {{"x", tensor({1, 2}, {2})}};
    const auto refuses = [&](const NamedTensors& given, const NamedTensors& out,
                             const char* words) {
      return fails([&] { model.run_into(given, out); }, {"run: ", words});
    };
    const Tensor y = zeros({2});
    static constexpr float kFixed[2] = {};
    EXPECT_TRUE(refuses(inputs, {{"w", y}}, "the model's outputs are 'y', 'z'"));
    EXPECT_TRUE(refuses(inputs, {{"y", zeros({3})}}, "out 'y' is float32 [3] but the output is"));
    EXPECT_TRUE(refuses(inputs, {{"y", zeros({2}, DType::int32)}}, "out 'y' is int32"));
    EXPECT_TRUE(refuses(inputs, {{"y", y}, {"z", y}}, "out 'z' overlaps out 'y'"));
    EXPECT_TRUE(refuses(inputs, {{"y", Tensor::wrap(&kFixed[0], {2})}}, "read-only"));
    EXPECT_TRUE(refuses({}, {{"y", y}}, "input 'x' is missing"));
    EXPECT_TRUE(refuses({{"x", y}, {"w", y}}, {{"y", y}}, "there is no input 'w'"));
    EXPECT_TRUE(refuses({{"x", zeros({3})}}, {{"y", y}}, "but the model expects"));
    EXPECT_EQ(values(y), Values({0, 0}));
  }
}

TEST(Out, RunsFromSeveralThreadsAndWithinACallback) {
  const Model model = two_outputs().load();
  const NamedTensors inputs = random_inputs(model, 3);
  const NamedTensors expected = model.run(inputs);
  const auto check = [&](const RunOptions& options, Context& context) {
    const NamedTensors out = like(expected);
    model.run_into(inputs, out, options, context);
    EXPECT_TRUE(same_bits(out.at("y"), expected.at("y")));
  };
  check({[&](const Progress&) { check({}, default_context()); }}, default_context());
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int index = 0; index < 4; ++index) {
    threads.emplace_back([&, index] {
      for (int i = 0; i < 10; ++i) {
        Context context = index < 2 ? default_context() : Context({.threads = 1});
        check({}, context);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Out, SurvivesEachFailedAllocation) {
  const Bytes file = Onnx("x[1,2,4] -> y", "c = Conv x W[2,2,3]; y = Tanh c").bytes();
  const NamedTensors inputs = {{"x", zeros({1, 2, 4})}};
  const RunOptions options = {.out = {{"y", zeros({1, 2, 2})}}};
  Model model;
  EXPECT_GT(fail_each_allocation([&] { model.run(inputs, options); },
                                 [&] { model = load_model(file); }, [&] { model = {}; }),
            20);
}

Onnx wide_layer() { return {"x[1,32,h,w] -> y", "y = Conv x W[32,32,3,3] pads=[1,1,1,1]"}; }

TEST(Weights, DenormalsArePackedAsZeros) {
  Context context({.threads = 1});
  const Tensor weight = tensor({1e-40, -1e-45, 2e-38, 0.5}, {4});
  detail::Buffer memory;
  const detail::View flushed =
      detail::without_denormals(*detail::Access::engine(context), detail::view_of(weight), memory);
  const auto* const bits = reinterpret_cast<const std::uint32_t*>(flushed.data);
  const auto* const own = reinterpret_cast<const std::uint32_t*>(detail::view_of(weight).data);
  EXPECT_EQ(std::vector(bits, bits + 4), std::vector({0U, 0U, own[2], own[3]}));
  EXPECT_NE(own[0], 0U);
}

TEST(Weights, SharesStayWithinTheBudget) {
  constexpr Index kMegabyte = 1 << 20;
  for (const Index count : {1, 20, 33, 400}) {
    std::vector<Index> layers;
    layers.reserve(static_cast<std::size_t>(count));
    for (Index i = 0; i < count; ++i) layers.push_back((1 + i % 9) * kMegabyte);
    const detail::WeightBudget budget(layers);
    Index weights = 0;
    Index shares = 0;
    for (const Index bytes : layers) {
      weights += bytes;
      shares += budget.share(bytes);
    }
    EXPECT_LE(shares, std::max(512 * kMegabyte, 2 * weights));
    EXPECT_GE(shares, std::min(511 * kMegabyte, 16 * weights));
  }
}

TEST(Weights, ALayerEvictsWithinItsShareWhileOtherThreadsRunIt) {
  Random random(1);
  const Tensor weight = random_tensor(random, {1, 3, 3, 1, 64, 64});
  const Index bytes = 4 * weight.size();
  const auto run = [](const detail::Convolution& layer, const Context& context, Index size) {
    Random numbers(2);
    const Tensor x = random_tensor(numbers, {1, 1, size + 2, size + 2, 64});
    const Tensor y = zeros({1, 1, size, size, 64});
    detail::Window window = detail::identity_window({1, 1, size, size});
    for (const std::size_t axis : {1U, 2U}) {
      window.axes[axis].kernel = 3;
      window.axes[axis].in += 2;
    }
    detail::entry("test", context, [&](detail::Engine& engine) {
      layer.run(engine, window, detail::view_of(x), detail::view_of(y));
    });
    return y;
  };
  constexpr Index kSizes[] = {1, 6, 24, 1, 24};
  const detail::Filter filter = {detail::view_of(weight)};
  // Beside a layer that takes the whole budget, each other one has the least share.
  const Index huge = Index{1} << 30;
  const auto budget = std::make_shared<detail::WeightBudget>(std::span(&huge, 1));
  const auto held = [&](const std::shared_ptr<detail::WeightBudget>& limit) {
    const std::int64_t before = allocations().live_bytes;
    const detail::Convolution layer(filter, Algorithm::automatic, limit);
    for (const Index size : kSizes) run(layer, Context({.threads = 1}), size);
    return allocations().live_bytes - before;
  };
  EXPECT_GT(held(nullptr), 4 * bytes);
  EXPECT_LE(held(budget), 2 * bytes);

  const detail::Convolution layer(filter, Algorithm::automatic, budget);
  std::vector<Tensor> expected;
  for (const Index size : kSizes) expected.push_back(run(layer, default_context(), size));
  const auto repeat = [&] {
    const Context context({.threads = 1});
    for (std::size_t i = 0; i < 40; ++i) {
      EXPECT_TRUE(same_bits(run(layer, context, kSizes[i % 5]), expected[i % 5]));
    }
  };
  std::thread other(repeat);
  repeat();
  other.join();
}

TEST(Weights, PackingFallsBackToTheDirectPath) {
  const Bytes file = wide_layer().bytes();
  Model model = load_model(file);
  const NamedTensors inputs = random_inputs(model, 24);
  const Tensor fast = model.run(inputs).at("y");
  int fallbacks = 0;
  Tensor y;
  fail_each_allocation([&] { y = model.run(inputs).at("y"); }, [&] { model = load_model(file); },
                       [&] {
                         EXPECT_TRUE(!y || matches(y, fast));
                         fallbacks += y && !same_bits(y, fast) ? 1 : 0;
                         y = {};
                         model = {};
                       });
  EXPECT_GT(fallbacks, 0);
}

TEST(Weights, DirectKeepsAModelFromTheTransforms) {
  const Bytes file = wide_layer().bytes();
  const NamedTensors inputs = random_inputs(load_model(file), 24);
  const auto result = [&](const LoadOptions& options) {
    return load_model(file, options).run(inputs, {.training = options.trainable}).at("y");
  };
  const Tensor direct = result({.algorithm = Algorithm::direct});
  EXPECT_FALSE(same_bits(result({}), direct));
  EXPECT_TRUE(same_bits(result({.trainable = true, .algorithm = Algorithm::direct}), direct));
  EXPECT_TRUE(fails([&] { load_model(file, {.algorithm = Algorithm::winograd}); }, {"'direct'"}));
}

/// Tasks that sleep, so that beats fall due on a machine of any speed.
void sleep_in_tasks(const Context& context, std::span<std::atomic<int>> counts) {
  detail::entry("test", context, [&](detail::Engine& engine) {
    engine.parallel(std::ssize(counts), engine.info().threads, 64, [&](Index i, std::byte*) {
      ++counts[static_cast<std::size_t>(i)];
      std::this_thread::sleep_for(std::chrono::milliseconds(55));
    });
  });
}

TEST(Progress, ALongLayerReportsAndCanBeCancelled) {
  const Context context({.threads = 2});
  std::array<std::atomic<int>, 9> counts = {};
  std::vector<Progress> seen;
  const auto note = [&](const Progress& progress) {
    seen.push_back(progress);
    std::array<std::atomic<int>, 2> inner = {};
    if (seen.size() == 1) sleep_in_tasks(context, inner);
  };
  detail::model::watch_layer({note}, {3, 5, "long"}, [&] { sleep_in_tasks(context, counts); });
  for (const auto& count : counts) EXPECT_EQ(count, 1);
  ASSERT_GE(seen.size(), 2U);
  double last = 0;
  for (const Progress& progress : seen) {
    EXPECT_TRUE(progress.done == 3 && progress.total == 5 && progress.layer == "long");
    EXPECT_TRUE(progress.partial > last && progress.partial < 1);
    last = progress.partial;
  }

  std::atomic<bool> cancel = false;
  const auto cancelled = [&] {
    detail::model::watch_layer({.cancel = &cancel}, {3, 5}, [&] {
      cancel = true;
      sleep_in_tasks(context, counts);
    });
  };
  EXPECT_TRUE(fails(cancelled, {"after 3 of 5 layers"}, ErrorCode::aborted));
  EXPECT_EQ(counts.back(), 1);
}

}  // namespace
}  // namespace convkit::test

// Prepared operators, and host threads that share them and their contexts.
#include <algorithm>
#include <atomic>
#include <thread>

#include "support/allocations.h"
#include "window/families.h"
#include "window/scene.h"

namespace convkit::test {
namespace {

/// Calls `check` with calls to each convolution that name each algorithm, and their scenes.
void for_each_conv(int rounds, Range work,
                   const std::function<void(Random&, const Scene&, Call)>& check) {
  Random random(1);
  for (const Family& family : plain_families(work)) {
    for (int round = 0; is_conv(family.op) && round < rounds && !testing::Test::HasFailure();
         ++round) {
      const Problem problem = draw_problem(random, family);
      const Scene scene(random, problem, draw_style(random, problem));
      for (const Algorithm algorithm : algorithms_of(family.op)) {
        SCOPED_TRACE(scene.description() + ", " +
                     kAlgorithmNames[static_cast<std::size_t>(algorithm)]);
        Call call = scene.call();
        call.algorithm = algorithm;
        if (try_forward(call, default_context())) check(random, scene, call);
      }
    }
  }
}

TEST(Prepared, KeepsItsOwnWeightsAndRunsOnAnyContext) {
  for_each_conv(12, {1'000, 2'000'000}, [](Random& /*random*/, const Scene& scene, Call call) {
    const Tensor x = call.tensors[kInput];
    for (Tensor& tensor : call.tensors) tensor = tensor ? tensor.clone() : Tensor{};
    const Operator prepared = call.prepare(default_context());
    for (const Tensor& tensor : call.tensors) {
      if (tensor) tensor.write(zeros(tensor.shape()));
    }
    EXPECT_TRUE(scene.is_output(prepared.run(x)));
    for (Context& context : contexts()) EXPECT_TRUE(scene.is_output(prepared.run(x, {}, context)));
    const Algorithm used = prepared.algorithm_for(x.shape());
    EXPECT_NE(used, Algorithm::automatic);
    EXPECT_TRUE(call.algorithm == Algorithm::automatic || used == call.algorithm);
  });
}

// With `same`, or a transposed layer's `output_size`, the padding changes with the size too.
TEST(Prepared, TakesInputsOfChangingSizes) {
  for_each_conv(20, {1'000, 200'000}, [](Random& random, const Scene& /*scene*/, Call call) {
    const Operator prepared = call.prepare(default_context());
    const Tensor first = call.tensors[kInput];
    const std::size_t rank = first.shape().size();
    const std::size_t channels =
        call.layout == Layout::channels_last ? rank - 1 : rank - 1 - call.window.size();
    for (int round = 0; round < 4; ++round) {
      Shape shape = first.shape();
      for (std::size_t axis = 0; axis < rank; ++axis)
        shape[axis] += axis == channels || round == 2 ? 0 : random.between(0, 3);
      const Tensor x = call.tensors[kInput] = random_tensor(random, shape, first.dtype());
      Tensor eager;
      if (const std::optional<Error> error =
              error_of([&] { eager = call.forward(default_context()); })) {
        EXPECT_TRUE(fails([&] { prepared.run(x); }, {error->what()}, error->code()));
      } else {
        EXPECT_TRUE(same_bits(prepared.run(x), eager)) << testing::PrintToString(shape);
      }
    }
  });
}

TEST(Prepared, AllocatesNothingOnARepeatedSize) {
  for_each_conv(12, {1'000, 2'000'000},
                [](Random& /*random*/, const Scene& scene, const Call& call) {
                  const Operator prepared = call.prepare(contexts().back());
                  const Tensor out = zeros(scene.dy().shape(), scene.dy().dtype());
                  prepared.run(zeros(call.tensors[kInput].shape(), out.dtype()), out);
                  const std::int64_t before = allocations().made;
                  const Tensor result = prepared.run(call.tensors[kInput], out);
                  EXPECT_EQ(allocations().made, before);
                  EXPECT_EQ(result.data<void>(), out.data<void>());
                  EXPECT_TRUE(scene.is_output(out));
                });
}

TEST(Prepared, OutlivesTheHandleOfItsContext) {
  Operator doubler;
  {
    Context context({.threads = 2});
    doubler = prepare_conv(tensor({2}, {1, 1, 1}), {}, context);
  }
  EXPECT_EQ(values(doubler.run(tensor({1, 2, 3}, {3, 1}))), (Values{2, 4, 6}));
}

/// How often `body` gave false, in three rounds on each of four threads.
int failures_on_threads(const std::function<bool(int)>& body) {
  std::atomic<int> failures = 0;
  std::vector<std::thread> hosts(4);
  for (int i = 0; i < std::ssize(hosts); ++i) {
    hosts[i] = std::thread([&, i] {
      for (int round = 0; round < 3; ++round) failures += body(i) ? 0 : 1;
    });
  }
  for (std::thread& host : hosts) host.join();
  return failures;
}

TEST(HostThreads, ShareOnePreparedOperator) {
  std::array<Context, 3> own = {Context({.threads = 1}), Context({.threads = 2}),
                                Context({.threads = 2})};
  for_each_conv(3, {300'000, 2'000'000}, [&](Random& random, const Scene& /*scene*/, Call call) {
    const Tensor like = call.tensors[kInput];
    std::array<Tensor, 4> inputs;
    std::array<Tensor, 4> outputs;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = call.tensors[kInput] = random_tensor(random, like.shape(), like.dtype());
      outputs[i] = call.forward(default_context());
    }
    // It has not run yet, so the threads also race to pack its weights.
    const Operator prepared = call.prepare(default_context());
    EXPECT_EQ(0, failures_on_threads([&](int i) -> bool {
                return same_bits(prepared.run(inputs[i], {}, own[i % own.size()]), outputs[i]);
              }));
  });
}

TEST(HostThreads, ShareAContextOrMakeTheirOwn) {
  Random random(2);
  Context shared({.threads = 2});
  for (const Family& family : plain_families({100'000, 500'000})) {
    const Problem problem = draw_problem(random, family);
    const Scene scene(random, problem, draw_style(random, problem));
    EXPECT_EQ(0, failures_on_threads([&](int i) {
                Context context = i == 0 ? Context({.threads = 2}) : shared;
                return scene.is_output(scene.call().forward(context)) &&
                       scene.are_gradients(scene.call().backward(scene.dy(), context));
              }))
        << scene.description();
  }
}

}  // namespace
}  // namespace convkit::test

// `Model` as a user meets it: inputs, ownership, progress, threads and memory.
#include <atomic>
#include <stdexcept>
#include <thread>
#include <tuple>

#include "convkit/conv.h"
#include "support/allocations.h"
#include "support/onnx.h"

namespace convkit::test {
namespace {

Onnx small_network() {
  return {"image[n,3,h,w] -> y",
          "a = Conv image W[8,3,3,3]; b = BatchNormalization a W[8] W[8] W[8] P[8]; c = Relu b;"
          "d = Conv c W[8,8,3,3] pads=[1,1,1,1]; e = Add c d; y = Conv e W[2,8,1,1]"};
}

TEST(Model, NamesWhatItExpects) {
  const Model model = Onnx("image[n,3,8,8] -> y", "y = Relu image").load();
  const auto run = [&](const NamedTensors& inputs) {
    return [&model, inputs] { model.run(inputs); };
  };
  const char* expected = "'image' float32 [n, 3, 8, 8]";
  const Tensor good = zeros({1, 3, 8, 8});
  EXPECT_TRUE(fails(run({}), {"missing", expected}));
  EXPECT_TRUE(fails(run({{"image", {}}}), {"missing", expected}));
  EXPECT_TRUE(fails(run({{"imgae", good}}), {"no input 'imgae'", expected}));
  EXPECT_TRUE(fails(run({{"image", good}, {"more", good}}), {"no input 'more'"}));
  EXPECT_TRUE(fails(run({{"image", zeros({1, 8, 8, 3})}}),
                    {"[1, 8, 8, 3]", expected, "channels come first"}));
  EXPECT_TRUE(fails(run({{"image", zeros({3, 8, 8})}}), {expected, "batch axis"}));
  EXPECT_TRUE(fails(run({{"image", good.cast(DType::uint8)}}), {"uint8", expected}));
  EXPECT_TRUE(fails([] { Model().run({}); }, {"load_model"}));
}

TEST(Model, NamesTheNodeThatASizeDoesNotSuit) {
  const Model model =
      Onnx("x[1,1,n] -> y",
           "p = MaxPool x kernel_shape=[2] strides=[2]; u = Resize p - [1.,1.,2.]; y = Add u x")
          .load();
  EXPECT_TRUE(fails([&] { model.run(random_inputs(model, 7)); }, {"node 'y' (Add)", "[1, 1, 7]"}));
  EXPECT_EQ(model.run(random_inputs(model, 8)).at("y").shape(), Shape({1, 1, 8}));
}

TEST(Model, MatchesThePublicOperatorsAtEachSize) {
  Random random(3);
  const Tensor weight = random_tensor(random, {5, 3, 3, 3});
  const Model model = Onnx("x[n,3,h,w] -> y", "c = Conv x weight strides=[2,1]; y = Relu c")
                          .initializer(tensor_proto("weight", weight))
                          .load();
  for (const Shape& shape :
       {Shape{1, 9, 7, 3}, Shape{3, 30, 41, 3}, Shape{0, 5, 5, 3}, Shape{1, 9, 7, 3}}) {
    const Tensor x = random_tensor(random, shape).permute({0, 3, 1, 2});
    const Tensor expected =
        conv(x, weight,
             {.layout = Layout::channels_first, .stride = {2, 1}, .activation = Activation::relu});
    EXPECT_TRUE(matches(model.run({{"x", x}}).at("y"), expected));
  }
}

TEST(Model, RunsSixteenBitFilesInFloat32) {
  const Model model = Onnx("x:float16[2] -> y:float16", "m = Mul x [1000.,0.5]; y = Div m 1000.",
                           21, DType::float16)
                          .load();
  for (const DType dtype : {DType::float16, DType::float32}) {
    const Tensor y = model.run({{"x", tensor({1000, 500}, {2}, dtype)}}).at("y");
    EXPECT_EQ(y.dtype(), DType::float16);
    EXPECT_EQ(values(y), Values({1000, 0.25}));
  }
}

TEST(Model, PlansAgainWhenAnInputThatDecidesAShapeChanges) {
  const Model model = Onnx("x[6] s:int64[2] -> y", "y = Reshape x s").load();
  const Tensor sizes = zeros({2}, DType::int64);
  for (const Shape& shape : {Shape{2, 3}, Shape{3, 2}, Shape{2, 3}}) {
    sizes.write(std::span(shape.data(), 2));
    EXPECT_EQ(model.run({{"x", zeros({6})}, {"s", sizes}}).at("y").shape(), shape);
  }
}

TEST(Model, GivesInnerValuesAsOutputs) {
  Random random(4);
  const Tensor weight = random_tensor(random, {5, 3, 3, 3});
  const Bytes file =
      Onnx("x[1,3,6,6] more[1] -> y", "c = Conv x weight; r = Relu c; y = Odd r more")
          .initializer(tensor_proto("weight", weight))
          .bytes();
  EXPECT_TRUE(fails([&] { load_model(file); }, {"Odd"}, ErrorCode::unsupported));
  EXPECT_TRUE(fails([&] { load_model(file, {.outputs = {"q"}}); }, {"'q'", "no such value"}));

  const Model model = load_model(file, {.outputs = {"r", "c"}});
  EXPECT_EQ(model.values(), std::vector<std::string>({"c", "r", "y"}));
  EXPECT_EQ(model.inputs().size(), 1);
  EXPECT_EQ(model.outputs()[0].name, "r");
  const Tensor x = random_tensor(random, {1, 3, 6, 6});
  const NamedTensors outputs = model.run({{"x", x}});
  const Layout layout = Layout::channels_first;
  EXPECT_TRUE(matches(outputs.at("c"), conv(x, weight, {.layout = layout})));
  EXPECT_TRUE(matches(outputs.at("r"),
                      conv(x, weight, {.layout = layout, .activation = Activation::relu})));
}

TEST(Model, TakesOtherInputShapes) {
  const Bytes file =
      Onnx("x[1,1,4] -> y[1,1,2]", "y = MaxPool x kernel_shape=[2] strides=[2]").bytes();
  const NamedTensors inputs = {{"x", tensor({1, 2, 4, 3, 5, 6}, {1, 1, 6})}};
  EXPECT_TRUE(fails([&] { load_model(file).run(inputs); }, {"[1, 1, 4]"}));
  const Model model = load_model(file, {.input_shapes = {{"x", {1, 1, "time"}}}});
  EXPECT_EQ(model.inputs()[0].shape[2].name, "time");
  EXPECT_EQ(values(model.run(inputs).at("y")), Values({2, 4, 6}));
  EXPECT_TRUE(fails([&] { load_model(file, {.input_shapes = {{"z", {1, 1, 6}}}}); }, {"'x'"}));
  EXPECT_TRUE(
      fails([&] { load_model(file, {.input_shapes = {{"x", {1, 1, 1, 6}}}}); }, {"4 axes"}));
}

TEST(Model, ProfilesEachLayer) {
  const Model model = small_network().load();
  const NamedTensors inputs = {{"image", random_inputs(model).at("image").slice(0, 0, 1)}};
  const Profile profile = model.profile(inputs);
  EXPECT_TRUE(same_bits(profile.outputs.at("y"), model.run(inputs).at("y")));
  ASSERT_EQ(profile.layers.size(), 3);
  EXPECT_EQ(profile.layers[0].name, "a");
  EXPECT_EQ(profile.layers[0].op, "Conv+BatchNormalization+Relu");
  EXPECT_EQ(profile.layers[2].shape, Shape({1, 2, 4, 4}));
  EXPECT_GE(profile.arena_bytes, 8 * 4 * 4 * 4);
  EXPECT_TRUE(fails([&] { std::ignore = model.profile({}); }, {"profile", "'image'"}));
}

TEST(Model, GivesEachOutputItsOwnMemory) {
  const Model model =
      Onnx("x[2] -> x a b c", "a = Neg x; b = Identity a; c = Identity [5.,6.]").load();
  const Tensor x = tensor({1, 2}, {2});
  const NamedTensors expected = {{"x", x.clone()},
                                 {"a", tensor({-1, -2}, {2})},
                                 {"b", tensor({-1, -2}, {2})},
                                 {"c", tensor({5, 6}, {2})}};
  for (int run = 0; run < 2; ++run) {
    for (const auto& [name, output] : model.run({{"x", x}})) {
      EXPECT_TRUE(same_bits(output, expected.at(name))) << name;
      output.write(zeros({2}));
    }
  }
}

TEST(Model, ReportsProgressAndStopsBetweenLayers) {
  const Model model = small_network().load();
  const NamedTensors inputs = random_inputs(model);
  const Tensor expected = model.run(inputs).at("y");
  std::string seen;
  std::atomic<bool> cancel = false;
  const auto note = [&](const Progress& progress) {
    seen += std::to_string(progress.done) + "/" + std::to_string(progress.total);
    seen += progress.layer;
  };
  model.run(inputs, {.on_progress = note, .cancel = &cancel});
  EXPECT_EQ(seen, "1/3a2/3d3/3y");

  const RunOptions stopping{.on_progress = [&](const Progress&) { cancel = true; },
                            .cancel = &cancel};
  EXPECT_TRUE(fails([&] { model.run(inputs, stopping); }, {"1 of 3"}, ErrorCode::aborted));
  EXPECT_THROW(model.run(inputs, {[](const Progress&) { throw std::range_error("stop"); }}),
               std::range_error);
  const auto run_another = [&](const Progress&) { model.run(random_inputs(model, 7)); };
  EXPECT_TRUE(same_bits(model.run(inputs, {run_another}).at("y"), expected));
}

TEST(Model, RunsFromSeveralThreads) {
  const Model model = small_network().load();
  const Model reference = small_network().load();
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int index = 0; index < 4; ++index) {
    threads.emplace_back([&, index] {
      Context context = index < 2 ? default_context() : Context({.threads = 1});
      for (int size = 3; size < 15; ++size) {
        const NamedTensors inputs = random_inputs(model, size);
        EXPECT_TRUE(
            same_bits(model.run(inputs, {}, context).at("y"), reference.run(inputs).at("y")));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Model, RunsAChainOf100000Nodes) {
  constexpr int kNodes = 100000;
  Onnx file("0[2] -> 100000", "");
  file.initializer(tensor_proto("one", tensor({1}, {})));
  for (int i = kNodes; i > 0; --i) {
    file.append(field(1, field(1, std::to_string(i - 1)) + field(1, "one") +
                             field(2, std::to_string(i)) + field(4, "Add")));
  }
  EXPECT_EQ(values(file.load().run({{"0", tensor({0, 1}, {2})}}).at("100000")),
            Values({kNodes, kNodes + 1}));
}

TEST(Model, KeepsTheHeapFlat) {
  const Bytes file = small_network().bytes();
  const Model model = load_model(file);
  const auto cycle = [&](int count) {
    for (int i = 0; i < count; ++i) {
      load_model(file).run({{"image", zeros({1, 3, 4, 4})}});
      model.run({{"image", zeros({1, 3, 3 + i % 10, 3 + i / 10 % 10})}});
    }
    return allocations().live_bytes;
  };
  const std::int64_t settled = cycle(200);
  // The allocator rounds blocks up differently from time to time, but a leak would be 1,000 blocks.
  EXPECT_LT(cycle(1000), settled + 1000);
}

TEST(Model, SurvivesEachFailedAllocation) {
  const Bytes file = Onnx("x[1,2,4] -> y", "c = Conv x W[2,2,3]; m = Mul c 2.; y = Tanh m").bytes();
  const NamedTensors inputs = {{"x", zeros({1, 2, 4})}};
  const Tensor expected = load_model(file).run(inputs).at("y");
  EXPECT_GT(fail_each_allocation([&] { load_model(file).run(inputs); }), 50);

  Model model;
  fail_each_allocation([&] { model.run(inputs); }, [&] { model = load_model(file); },
                       [&] {
                         EXPECT_TRUE(same_bits(model.run(inputs).at("y"), expected));
                         model = {};
                       });
}

}  // namespace
}  // namespace convkit::test

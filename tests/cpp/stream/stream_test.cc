// Streams and runs in bands: particular networks, delays, refusals and memory.
#include "stream/pieces.h"
#include "support/allocations.h"

namespace convkit::test {
namespace {

using Index = std::int64_t;

constexpr char kCausal[] =
    "a = Conv x W[8,2,3] W[8] pads=[2,0]; b = Tanh a; c = Conv b W[8,8,3] dilations=[64] "
    "pads=[128,128]; d = Slice c [0] [-128] [2]; e = Add b d; y = Conv e W[2,8,1]";
constexpr char kPicture[] =
    "a = Conv x W[16,3,3,3] pads=[1,1,1,1]; b = Tanh a; c = Conv b W[16,16,3,3] pads=[1,1,1,1]; "
    "d = PRelu c W[16,1,1]; e = Conv d W[12,16,3,3] pads=[1,1,1,1]; "
    "f = DepthToSpace e blocksize=2 mode=CRD; g = Resize x - [1.0,1.0,2.0,2.0]; y = Add f g";

struct Case {
  const char* signature;
  const char* nodes;
  Index axis;
  Index delay;
  OutputAxes axes = {};
};

TEST(Streams, EqualAWholeRunAndStateTheirDelay) {
  const Case cases[] = {
      {"x[1,2,t] -> y", kCausal, 2, 0},
      {"x[1,3,h,w] -> y", kPicture, 2, 3},
      {"x[1,3,h,w] -> y", kPicture, 3, 3},
      {"x[n,3,6,6] -> y", "a = Conv x W[4,3,3,3]; y = InstanceNormalization a W[4] W[4]", 0, 0},
      {"x[1,2,t] -> y", "y = Conv x W[2,2,5] dilations=[3] pads=[6,6]", 2, 6},
      {"x[1,2,t] -> y", "a = MaxPool x kernel_shape=[4] strides=[4]; y = Resize a - [1.0,1.0,4.0]",
       2, 3},
      {"x[1,2,t] -> y", "y = Slice x [0] [-2] [2]", 2, 2},
      {"x[1,2,t] -> y z",
       "y = Conv x W[2,2,3] pads=[1,1]; a = Relu y; z = ReduceSum a [1] keepdims=0",
       2,
       1,
       {{"z", 1}}},
      {"x[1,2,t] u[1,2,t] gain[1,2,1] -> y",
       "a = Conv x W[2,2,3] pads=[1,1]; b = Mul u gain; y = Add a b", 2, 1},
      {"x[1,2,t] state[1,2,4] -> y", "a = Concat state x W[1,2,1] axis=2; y = Conv a W[2,2,6]", 2,
       1},
      {"x[1,1,t] -> y",
       "n = Shape x start=2; m = Neg n; k = Mod m [4]; s = Concat [1,1] k axis=0; "
       "z = ConstantOfShape s; a = Concat x z axis=2; y = Conv a W[1,1,4] strides=[4]",
       2, 0},
      {"x[1,t] -> y", "a = Pad x [0,8,0,8] mode=reflect; y = STFT a 6 P[16]", 1, 2},
      {"x[t,1,3] h[1,1,5] c[1,1,5] -> y", "y = LSTM x W[1,20,3] W[1,20,5] - - h c", 0, 0},
      {"x[6,t,3] -> y", "y = GRU x W[2,6,3] W[2,6,2] direction=bidirectional", 1, 0, {{"y", 2}}},
      {"x:float16[1,2,t] -> y:float16", "y = Relu x", 2, 0},
      {"x[1,2,t] -> y", "a = ArgMax x axis=1 keepdims=0; y = Gather W[2,3] a", 2, 0, {{"y", 1}}},
      {"x[1,2,t] -> y", "a = Tile x [1,3,1]; y = MatMul W[4,6] a", 2, 0},
      {"x[1,2,43] -> y", "y = Conv x W[2,2,3] strides=[2] auto_pad=SAME_UPPER", 2, 0},
  };
  Random random(1);
  for (const Case& each : cases) {
    SCOPED_TRACE(each.nodes);
    const Model model = Onnx(each.signature, each.nodes).load();
    const NamedTensors inputs = random_inputs(model, 43);
    Stream stream = model.stream({.axis = each.axis});
    EXPECT_EQ(stream.delay(), each.delay);
    for (const Index longest : {1, 9, 100}) {
      EXPECT_TRUE(all_match(in_pieces(stream, inputs, each.axis, random, longest, each.axes),
                            model.run(inputs)));
      stream.reset();
    }
  }
}

TEST(Streams, GoOnPastTheLengthThatTheyWerePlannedAt) {
  const Model model = Onnx("x[1,1,t] -> y",
                           "a = Conv x W[1,1,5] strides=[3] pads=[2,2]; "
                           "b = Resize a - [1.0,1.0,3.0] mode=linear; n = Shape x start=2; "
                           "y = Slice b [0] n [2]")
                          .load();
  Random random(2);
  const NamedTensors inputs = random_inputs(model, 100'003);
  EXPECT_TRUE(all_match(in_pieces(model.stream({.axis = -1}), inputs, 2, random, 30'000),
                        model.run(inputs)));
}

TEST(Streams, ResizeExactlyAfterMillionsOfSamples) {
  constexpr Index kBlock = 1 << 18;
  const Model model = Onnx("x:uint8[1,1,t] -> y:uint8", "y = Resize x - [1.0,1.0,1.5]").load();
  Random random(3);
  const NamedTensors block = {{"x", random_tensor(random, {1, 1, kBlock}, DType::uint8, 0, 255)}};
  const Tensor expected = model.run(block).at("y");
  Stream stream = model.stream({.axis = 2});
  for (int i = 0; i < 48; ++i) stream.push(block);
  EXPECT_TRUE(same_bits(stream.push(block).at("y"), expected));
  EXPECT_EQ(stream.flush().at("y").size(), 0);
}

TEST(Streams, NameTheNodeThatPreventsThem) {
  const std::pair<const char*, const char*> cases[] = {
      {"m = GlobalAveragePool x; y = Mul x m", "'m' (GlobalAveragePool) needs the whole"},
      {"y = InstanceNormalization x W[2] W[2]", "InstanceNormalization"},
      {"y = Softmax x axis=2", "Softmax"},
      {"y = Slice x [-1] [-100000000] [2] [-1]", "Slice"},
      {"y = Slice x [-5] [100000000] [2]", "Slice"},
      {"y = Slice x [0] [5] [2]", "Slice"},
      {"y = Pad x [0,0,1,0,0,1] mode=wrap", "Pad"},
      {"y = Concat x x axis=2", "Concat"},
      {"y = Reshape x [1,-1]", "Reshape"},
      {"y = Reshape x [1,2,2,-1]", "Reshape"},
      {"y = NonZero x", "NonZero"},
      {"n = Size x; f = Cast n to=1; y = Div x f", "'y' (Div)"},
      {"s = Shape x; n = Gather s 2; r = Range 0 n 1; f = Cast r to=1; y = Add x f", "'y' (Add)"},
      {"y = Resize x - [1.0,1.0,2.0] mode=linear coordinate_transformation_mode=align_corners",
       "Resize"},
      {"y = Add x W[1,1,9]", "'y' (Add)"},
      {"a = Transpose x perm=[2,0,1]; y = GRU a W[1,3,2] W[1,3,1] direction=reverse", "GRU"},
      {"a = Transpose x perm=[2,0,1]; - y = GRU a W[1,3,2] W[1,3,1]", "GRU"},
  };
  for (const auto& [nodes, words] : cases) {
    const Model model = Onnx("x[1,2,t] -> y", nodes).load();
    EXPECT_TRUE(fails([&] { static_cast<void>(model.stream({.axis = 2})); },
                      {"cannot stream", words}, ErrorCode::unsupported))
        << nodes;
  }
}

TEST(Streams, ServeMoreNetworksWithALength) {
  Random random(4);
  for (const char* nodes :
       {"y = Resize x - [1.0,1.0,2.0] mode=cubic coordinate_transformation_mode=align_corners",
        "y = Resize x - - [1,2,100] mode=linear antialias=1", "y = Resize x - - [1,2,13]",
        ("y = Resize x - [1.0,1.0,1.23457] mode=linear "
         "coordinate_transformation_mode=half_pixel_symmetric"),
        "s = Shape x; n = Gather s 2; r = Range 0 n 1; f = Cast r to=1; y = Add x f",
        "y = Slice x [-15] [-3] [2]", "y = Conv x W[2,2,3] strides=[2] auto_pad=SAME_UPPER"}) {
    const Model model = Onnx("x[1,2,t] -> y", nodes).load();
    const NamedTensors inputs = random_inputs(model, 41);
    EXPECT_TRUE(
        all_match(in_pieces(model.stream({2, 41}), inputs, 2, random, 4), model.run(inputs)))
        << nodes;
  }
}

TEST(Streams, RefuseAtOnceWhatDependsOnTheLength) {
  const auto branch = [](const char* test) {
    return std::string("n = Shape x start=2; ") + test +
           "; y = If c then_branch={-> p | p = Neg x} else_branch={-> q | q = Relu x}";
  };
  const std::pair<std::string, const char*> cases[] = {
      {"y = Conv x W[2,2,3] strides=[2] auto_pad=SAME_UPPER", "'y' (Conv)"},
      {"a = MaxPool x kernel_shape=[8] strides=[8]; b = MaxPool a kernel_shape=[6] strides=[6];"
       "y = AveragePool b kernel_shape=[3] strides=[2] auto_pad=SAME_UPPER",
       "'y' (AveragePool)"},
      {branch("c = Greater n [25]"), "'c' (Greater)"},
      {branch("c = Less n [5000000]"), "'c' (Less)"},
      {branch("c = Equal n [100]"), "'c' (Equal)"},
      {branch("d = Div n [64]; c = Cast d to=9"), "'c' (Cast)"},
      {branch("m = Mod n [100]; c = Equal m [37]"), "(Relu)"},
      {branch("f = Cast n to=1; r = Sqrt f; c = Less r [3.0]"), "'r' (Sqrt)"},
      {"n = Shape x start=2; d = Sub [10] n; k = Max d [0]; p = Concat [0,0,0,0,0] k axis=0;"
       "y = Pad x p",
       "'k' (Max)"},
      {"n = Shape x start=2; m = Neg n; k = Mod m [8]; h = Div k [2]; r = Sub k h;"
       "p = Concat [0,0] h [0,0] r axis=0; y = Pad x p",
       "'y' (Pad)"},
      {"y = Slice x [0] [100000] [2]", "'y' (Slice)"},
      {"a = MaxPool x kernel_shape=[2] strides=[2]; s = Shape x; y = Resize a - - s",
       "'y' (Resize)"},
  };
  Random random(5);
  for (const auto& [nodes, node] : cases) {
    SCOPED_TRACE(nodes);
    const Model model = Onnx("x[1,2,t] -> y", nodes).load();
    EXPECT_TRUE(fails([&] { static_cast<void>(model.stream({2})); },
                      {node, "give the stream its length"}, ErrorCode::unsupported));
    const NamedTensors inputs = random_inputs(model, 137);
    EXPECT_TRUE(
        all_match(in_pieces(model.stream({2, 137}), inputs, 2, random, 7), model.run(inputs)));
  }
}

TEST(Streams, AcceptTestsThatChangeNoRow) {
  Random random(5);
  for (const char* nodes :
       {"y = Conv x W[2,2,3] strides=[2] auto_pad=SAME_LOWER", "y = Slice x [0] [1000000000] [2]",
        "n = Shape x start=2; k = Max n [1]; y = Slice x [0] k [2]",
        "s = Shape x; e = Equal s -1; w = Where e 1 s; y = Expand x w",
        ("n = Shape x start=2; m = Mod n [5]; e = Equal m [0]; d = Sub [5] m; k = Where e [0] d;"
         "p = Concat [0,0,0,0,0] k axis=0; y = Pad x p")}) {
    const Model model = Onnx("x[1,2,t] -> y", nodes).load();
    for (const Index length : {1, 2, 7, 40}) {
      const NamedTensors inputs = random_inputs(model, length);
      EXPECT_TRUE(all_match(in_pieces(model.stream({2}), inputs, 2, random, 7), model.run(inputs)))
          << nodes << " at " << length;
    }
  }
}

TEST(Streams, RefuseMisuseAndGoOn) {
  const Model model =
      Onnx("x[n,2,t] gain[1] -> y", "a = Conv x W[2,2,3] pads=[1,1]; y = Mul a gain").load();
  const auto open = [&](const StreamOptions& options) { static_cast<void>(model.stream(options)); };
  EXPECT_TRUE(fails([&] { open({}); }, {"axis is required"}));
  EXPECT_TRUE(fails([&] { open({3}); }, {"axis 3"}));
  EXPECT_TRUE(fails([&] { open({2, 0}); }, {"length"}));
  EXPECT_TRUE(fails([&] { open({2, {}, -1}); }, {"maxMemory"}));
  EXPECT_TRUE(fails([&] { Stream().reset(); }, {"empty"}));

  Random random(6);
  const Tensor x = random_tensor(random, {1, 2, 8});
  const Tensor gain = random_tensor(random, {1});
  const NamedTensors inputs = {{"x", x}, {"gain", gain}};
  EXPECT_TRUE(fails([&] { model.stream({2, {}, 8}).push(inputs); }, {"needs", "maxMemory"},
                    ErrorCode::out_of_memory));
  Stream bounded = model.stream({2, 12});
  bounded.push(inputs);
  EXPECT_TRUE(fails([&] { bounded.push(inputs); }, {"add up to 16", "12"}));
  EXPECT_TRUE(fails([&] { bounded.flush(); }, {"add up to 8", "12"}));

  Stream stream = model.stream({2});
  EXPECT_TRUE(fails([&] { stream.flush(); }, {"nothing has been pushed"}));
  const Tensor first = stream.push(inputs).at("y");
  EXPECT_TRUE(fails([&] { stream.push({{"x", x}}); }, {"'gain' is missing"}));
  EXPECT_TRUE(fails([&] { stream.push({{"x", x}, {"gain", gain}, {"z", x}}); }, {"no input 'z'"}));
  EXPECT_TRUE(fails([&] { stream.push({{"x", x}, {"gain", zeros({2})}}); }, {"expects"}));
  EXPECT_TRUE(
      fails([&] { stream.push({{"x", zeros({2, 2, 8})}, {"gain", gain}}); }, {"like the first"}));
  EXPECT_TRUE(fails([&] { stream.push({{"x", zeros({1, 3, 8})}, {"gain", gain}}); }, {"expects"}));
  EXPECT_TRUE(fails([&] { stream.push_into(inputs, {}); }, {"out 'y' is missing"}));
  EXPECT_TRUE(fails([&] { stream.push_into(inputs, {{"z", x}}); }, {"'z'"}));
  EXPECT_TRUE(fails([&] { stream.push_into(inputs, {{"y", x}}); }, {"overlaps"}));
  EXPECT_TRUE(fails([&] { stream.push_into(inputs, {{"y", zeros({1, 2, 7})}}); },
                    {"[1, 2, 7]", "[1, 2, 8]"}));
  const Tensor roomy = zeros({1, 2, 10});
  const Tensor second = stream.push(inputs, {.out = {{"y", roomy}}}).at("y");
  EXPECT_TRUE(same_bits(second, roomy.slice(2, 0, 8)));
  EXPECT_TRUE(matches(concat({first, second, stream.flush().at("y")}, {.axis = 2}),
                      model.run({{"x", concat({x, x}, {.axis = 2})}, {"gain", gain}}).at("y")));
  EXPECT_TRUE(fails([&] { stream.push(inputs); }, {"flushed", "reset"}));
}

TEST(Streams, AllocateNothingOnceWarm) {
  Context context({.threads = 1});
  for (const char* nodes :
       {kCausal,
        "a = Transpose x perm=[2,0,1]; b = LSTM a W[1,8,2] W[1,8,2]; "
        "c = Squeeze b [1]; d = Transpose c perm=[1,2,0]; "
        "e = AveragePool d kernel_shape=[2] strides=[2]; y = Resize e - [1.0,1.0,2.0]"}) {
    Stream stream = Onnx("x[1,2,t] -> y", nodes).load(context).stream({2});
    const NamedTensors inputs = {{"x", zeros({1, 2, 128})}};
    const NamedTensors out = {{"y", zeros({1, 2, 128})}};
    for (int i = 0; i < 3; ++i) stream.push_into(inputs, out);
    const Index before = allocations().made;
    Index rows = 0;
    for (int i = 0; i < 200; ++i) rows += stream.push_into(inputs, out);
    EXPECT_EQ(allocations().made, before) << nodes;
    EXPECT_EQ(rows, 200 * 128);
  }
}

TEST(Streams, SurviveFailedAllocations) {
  Context context({.threads = 1});
  const Model model =
      Onnx("x[1,2,t] -> y", "a = Conv x W[2,2,3] pads=[1,1]; y = Slice a [0] [-1] [2]")
          .load(context);
  const NamedTensors inputs = random_inputs(model, 9);
  const auto use = [&] {
    Stream stream = model.stream({2});
    stream.push(inputs);
    stream.flush();
  };
  model.run(inputs);
  use();
  EXPECT_GT(fail_each_allocation(use), 50);
}

TEST(Bands, KeepARunWithinItsMemory) {
  Context context({.threads = 1});
  const Model model = Onnx("x[1,3,h,w] -> y", kPicture).load(context);
  Random random(7);
  for (const Shape& shape : {Shape{1, 3, 600, 64}, Shape{1, 3, 8, 4800}}) {
    const NamedTensors inputs = {{"x", random_tensor(random, shape)}};
    const NamedTensors whole = model.run(inputs);
    const Index needed = model.memory_for({{"x", shape}});
    EXPECT_EQ(needed, model.profile(inputs).arena_bytes);
    RunOptions options = {.max_memory = needed / 8};
    EXPECT_TRUE(all_match(model.run(inputs, options), whole));

    // A fresh model has no arena from the whole run, and the slack is for its packed weights.
    const Model fresh = Onnx("x[1,3,h,w] -> y", kPicture).load(context);
    const Index output = 4 * whole.at("y").size();
    EXPECT_LT(peak_bytes([&] { fresh.run(inputs, options); }), output + needed / 8 + 400'000);

    std::size_t calls = 0;
    std::size_t total = 0;
    options.on_progress = [&](const Progress& progress) {
      if (progress.partial == 0) ++calls;
      EXPECT_EQ(progress.done, calls);
      total = progress.total;
    };
    options.out = {{"y", zeros(whole.at("y").shape())}};
    model.run(inputs, options);
    EXPECT_TRUE(all_match(options.out, whole));
    EXPECT_GT(calls, 100);
    EXPECT_EQ(calls, total);
  }
}

TEST(Bands, SayWhyARunCannotFit) {
  const auto run = [](const char* nodes, Index max_memory) {
    const Model model = Onnx("x[1,3,h,w] -> y", nodes).load();
    return [=] { model.run(random_inputs(model, 64), {.max_memory = max_memory}); };
  };
  EXPECT_TRUE(fails(
      run("a = Conv x W[8,3,1,1]; n = InstanceNormalization a W[8] W[8]; y = Conv n W[1,8,1,1]",
          1000),
      {"bytes of working memory", "'n' (InstanceNormalization)", "runPatches"},
      ErrorCode::out_of_memory));
  EXPECT_TRUE(fails(run(kPicture, 1000), {"even band by band it needs"}, ErrorCode::out_of_memory));
  EXPECT_TRUE(fails(run(kPicture, -1), {"maxMemory"}));
  const Model model = Onnx("x[1,3,h,w] -> y", kPicture).load();
  EXPECT_TRUE(fails([&] { static_cast<void>(model.memory_for({{"x", {1, 4, 8, 8}}})); },
                    {"memoryFor", "expects"}));
  EXPECT_GT(model.memory_for({{"x", {1, 3, 100'000, 100'000}}}), 1'000'000'000'000);
}

}  // namespace
}  // namespace convkit::test

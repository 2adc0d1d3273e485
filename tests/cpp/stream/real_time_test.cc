// What an audio plug-in needs of a stream: knobs that turn, and blocks of any length for nothing.
#include "stream/pieces.h"
#include "support/allocations.h"

namespace convkit::test {
namespace {

using Index = std::int64_t;

constexpr char kKnobs[] = "x[1,2,t] knob[1,3] -> y";
/// In these, no layer after the knob looks back in time.
constexpr const char* kConditioned[] = {
    "g = Gemm knob W[3,4] W[4]; s = Unsqueeze g [2]; a = Conv x W[4,2,3] pads=[2,0]; b = Mul a s; "
    "y = Tanh b",
    "g = MatMul knob W[3,8]; h = Sigmoid g; r = Reshape h [1,8,1]; s b = Split r num_outputs=2 "
    "axis=1; "
    "a = Conv x W[4,2,3] W[4] pads=[2,0]; m = Mul a s; p = Add m b; y = Conv p W[2,4,1]",
    "n = Shape x start=2; s = Concat [1,3] n axis=0; k = Unsqueeze knob [2]; e = Expand k s; "
    "c = Concat x e axis=1; y = Conv c W[2,5,1]",
    "k = Slice knob [0] [1] [1]; d = Pow 10.0 k; y = Mul x d",
};

TEST(Knobs, ApplyFromTheirPieceOn) {
  Random random(1);
  for (const char* nodes : kConditioned) {
    SCOPED_TRACE(nodes);
    const Model model = Onnx(kKnobs, nodes).load();
    const Tensor x = random_tensor(random, {1, 2, 40});
    Stream stream = model.stream({.axis = 2});
    const Tensor knob = zeros({1, 3});
    for (Index start = 0; start < 40; start += 8) {
      if (start != 16) knob.write(random_tensor(random, {1, 3}));
      EXPECT_TRUE(
          matches(stream.push({{"x", x.slice(2, start, start + 8)}, {"knob", knob}}).at("y"),
                  model.run({{"x", x}, {"knob", knob}}).at("y").slice(2, start, start + 8)));
    }
  }
}

TEST(Knobs, LeaveWhatALayerRemembers) {
  Stream stream =
      Onnx("x[1,1,t] gain[1] -> y", "a = Mul x gain; y = AveragePool a kernel_shape=[2]")
          .load()
          .stream({2});
  const auto push = [&](double gain) {
    return values(stream.push({{"x", ones({1, 1, 2})}, {"gain", full({1}, gain)}}).at("y"));
  };
  EXPECT_EQ(push(2), Values{2});
  EXPECT_EQ(push(4), (Values{3, 4}));
}

TEST(Knobs, AreNotAFirstState) {
  const Model model = Onnx("x[t,1,3] h[1,1,5] -> y", "y = GRU x W[1,15,3] W[1,15,5] - - h").load();
  const NamedTensors inputs = random_inputs(model, 6);
  const Tensor& x = inputs.at("x");
  Stream stream = model.stream({0});
  stream.push({{"x", x.slice(0, 0, 3)}, {"h", inputs.at("h")}});
  EXPECT_TRUE(matches(stream.push({{"x", x.slice(0, 3)}, {"h", zeros({1, 1, 5})}}).at("y"),
                      model.run(inputs).at("y").slice(0, 3)));
}

TEST(Knobs, ThatDecideAShapeMustStay) {
  Stream stream = Onnx("x[1,2,t] n:int64[3] -> y", "y = Tile x n").load().stream({2});
  const auto push = [&](double count) {
    return stream.push({{"x", ones({1, 2, 4})}, {"n", tensor({1, count, 1}, {3}, DType::int64)}})
        .at("y");
  };
  EXPECT_EQ(push(2).shape(), (Shape{1, 4, 4}));
  EXPECT_TRUE(fails([&] { push(3); }, {"stay the same"}));
}

TEST(MaxBlock, MakesEveryPushFreeOfAllocations) {
  constexpr Index kBlock = 150;
  constexpr Index kTotal = kBlock * (kBlock + 1) / 2;
  Random random(2);
  for (const char* nodes :
       {kConditioned[1], kConditioned[2],
        ("a = Conv x W[32,2,3] pads=[2,0]; b = Tanh a; c = Conv b W[32,32,3] dilations=[64] "
         "pads=[128,0]; "
         "d = Conv c W[32,32,9] pads=[4,4]; y = Conv d W[2,32,1]"),
        "y = Conv x W[2,2,700] pads=[699,0]",
        ("a = Conv x W[8,2,8] strides=[4]; b = Conv a W[8,1,3] group=8; "
         "y = ConvTranspose b W[8,2,8] strides=[4]"),
        ("a = Transpose x perm=[2,0,1]; b = LSTM a W[1,64,2] W[1,64,16]; c = Squeeze b [1]; "
         "d = MatMul c W[16,2]; y = Transpose d perm=[1,2,0]")}) {
    SCOPED_TRACE(nodes);
    const Model model = Onnx(kKnobs, nodes).load();
    const NamedTensors whole = {{"x", random_tensor(random, {1, 2, kTotal})},
                                {"knob", random_tensor(random, {1, 3})}};
    const Tensor expected = model.run(whole).at("y");
    const double bound = 1e-4 * values(max(abs(expected)))[0];
    const NamedTensors block = {{"x", zeros({1, 2, kBlock})}, {"knob", whole.at("knob")}};
    const NamedTensors out = {{"y", zeros({1, expected.shape()[1], kBlock + 8})}};
    Stream stream = model.stream({.axis = 2, .max_block = kBlock});
    Index read = 0;
    Index written = 0;
    for (Index i = 1; i <= kBlock; ++i) {
      const Index length = i * 37 % (kBlock + 1);
      block.at("x").slice(2, 0, length).write(whole.at("x").slice(2, read, read + length));
      const Index before = allocations().made;
      const Index made = stream.push_into(block, out, length);
      if (i == kBlock) stream.reset();
      ASSERT_EQ(allocations().made, before) << "at a length of " << length;
      ASSERT_TRUE(within(out.at("y").slice(2, 0, made),
                         values(expected.slice(2, written, written + made)), bound));
      read += length;
      written += made;
    }
    EXPECT_GT(written, kTotal - 20);
  }
}

TEST(MaxBlock, TakesTheHostsArraysInPlace) {
  const Model model = Onnx("x[n,1,t] gain[1] -> y", "y = Mul x gain").load();
  Stream stream = model.stream({.axis = 2, .max_block = 4});
  std::array<float, 4> samples = {1, 2, 3, 4};
  const float gain = 10;
  const std::array<const void*, 2> inputs = {samples.data(), &gain};
  const std::array<void*, 1> outputs = {samples.data()};
  EXPECT_EQ(stream.push_into(inputs, 3, outputs, 3), 3);
  EXPECT_EQ(samples, (std::array<float, 4>{10, 20, 30, 4}));
  EXPECT_TRUE(fails([&] { stream.push_into(inputs, 3, outputs, 2); }, {"out 'y'"}));
  EXPECT_TRUE(fails([&] { stream.push_into(inputs, -1, outputs, 2); }, {"negative"}));
  EXPECT_TRUE(fails([&] { stream.push_into(inputs, 3, {}, 3); }, {"1 outputs"}));
  EXPECT_TRUE(
      fails([&] { static_cast<void>(model.stream({.axis = 2, .max_block = 0})); }, {"maxBlock"}));
}

TEST(MaxBlock, TakesNewWeightsAfterAReset) {
  const Tensor weight = ones({1, 1, 1});
  const Model model =
      trace([&](const NamedTensors& in) { return NamedTensors{{"y", conv(in.at("x"), weight)}}; },
            {{"x", zeros({1, 4, 1})}}, {{{"w", weight}}, {{"x", {1, "t", 1}}}});
  Stream stream = model.stream({.axis = 1, .max_block = 4});
  const NamedTensors block = {{"x", ones({1, 2, 1})}};
  EXPECT_EQ(values(stream.push(block).at("y")), (Values{1, 1}));
  model.parameters().at("w").write(full({1, 1, 1}, 3));
  stream.reset();
  EXPECT_EQ(values(stream.push(block).at("y")), (Values{3, 3}));
}

TEST(Runs, AtManySizesInTurnAllocateNothing) {
  Context context({.threads = 1});
  const Model model =
      Onnx("x[1,2,t] -> y", "a = Conv x W[8,2,3] pads=[2,0]; b = Tanh a; y = Conv b W[2,8,1]")
          .load(context);
  std::vector<std::pair<NamedTensors, NamedTensors>> calls;
  for (Index length = 32; length <= 512; length += 32) {
    calls.push_back({{{"x", zeros({1, 2, length})}}, {{"y", zeros({1, 2, length})}}});
  }
  Index before = 0;
  for (int round = 0; round < 4; ++round) {
    before = allocations().made;
    for (const auto& [inputs, out] : calls) model.run_into(inputs, out);
  }
  EXPECT_EQ(allocations().made, before);
}

}  // namespace
}  // namespace convkit::test

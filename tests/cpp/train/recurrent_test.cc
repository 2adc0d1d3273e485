// The gradients of recurrent layers, called and loaded. tests/training holds them against PyTorch.
#include <algorithm>

#include "stream/pieces.h"
#include "support/traced.h"
#include "train/derivatives.h"

namespace convkit::test {
namespace {

using Index = std::int64_t;
constexpr Index kBatch = 3;
constexpr Index kFeatures = 4;

NamedTensors make_layer(Random& random, Index gates, Direction direction, Index hidden,
                        DType dtype) {
  const Index directions = direction == Direction::bidirectional ? 2 : 1;
  NamedTensors p = {{"x", random_tensor(random, {kBatch, 5, kFeatures}, dtype)},
                    {"h", random_tensor(random, {directions, kBatch, hidden}, dtype)}};
  if (gates == 4) p["c"] = random_tensor(random, p["h"].shape(), dtype);
  for (const std::string suffix : {"", "r"}) {
    if (suffix == "r" && directions == 1) break;
    p["wi" + suffix] = random_tensor(random, {gates * hidden, kFeatures}, dtype);
    p["wh" + suffix] = random_tensor(random, {gates * hidden, hidden}, dtype, -0.4, 0.4);
    for (const char* bias : {"bi", "bh"})
      p[bias + suffix] = random_tensor(random, {gates * hidden}, dtype);
  }
  return p;
}

/// The layer is an LSTM if it has a cell state.
LstmResult run_layer(NamedTensors p, Direction direction, const Tensor& lengths = {},
                     Context& context = default_context()) {
  const GateWeights weights = {p["wi"],  p["wh"],  p["bi"],  p["bh"],
                               p["wir"], p["whr"], p["bir"], p["bhr"]};
  if (p["c"]) return lstm(p["x"], weights, {direction, lengths, p["h"], p["c"]}, context);
  const GruResult result = gru(p["x"], weights, {direction, lengths, p["h"]}, context);
  return {result.output, result.hidden, result.hidden};
}

Tensor joined(const LstmResult& result) {
  return concat(
      {result.output.reshape({-1}), result.hidden.reshape({-1}), result.cell.reshape({-1})});
}

TEST(RecurrentLayers, HaveTheGradientsOfFiniteDifferences) {
  Random random(1);
  for (const Index gates : {3, 4}) {
    for (const Direction direction :
         {Direction::forward, Direction::reverse, Direction::bidirectional}) {
      for (const Tensor& lengths : {Tensor(), tensor({2, 5, 1}, {kBatch}, DType::int64)}) {
        const NamedTensors p =
            make_layer(random, gates, direction, random.between(1, 19), DType::float64);
        expect_derivatives([&] { return joined(run_layer(p, direction, lengths)); }, p);
        expect_derivatives([&] { return run_layer(p, direction, lengths).hidden; }, p);
      }
    }
  }
}

TEST(RecurrentLayers, HaveOneGradientInEachContext) {
  Random random(2);
  for (const Index gates : {3, 4}) {
    const NamedTensors p = make_layer(random, gates, Direction::bidirectional, 37, DType::float32);
    NamedTensors exact;
    for (const auto& [name, tensor] : p) exact[name] = tensor.cast(DType::float64);
    const auto gradients = [](const NamedTensors& at, Context& c) {
      const auto value = [&] {
        return sum(run_layer(at, Direction::bidirectional, {}, c).output, {}, c);
      };
      return value_and_grad(value, at, c).grads;
    };
    const NamedTensors expected = gradients(exact, default_context());
    NamedTensors on_one_thread;
    for (Context& context : contexts()) {
      const NamedTensors grads = gradients(p, context);
      if (context.info().threads == 1) on_one_thread = grads;
      for (const auto& [name, grad] : grads) {
        EXPECT_TRUE(matches(grad, values(expected.at(name)))) << name << describe(context);
        EXPECT_TRUE(same_bits(grad, on_one_thread.at(name))) << name;
      }
    }
  }
}

TEST(RecurrentLayers, TrainWhenLoaded) {
  for (const char* nodes :
       {"y = LSTM x W[2,20,3] W[2,20,5] W[2,40] n W[2,2,5] W[2,2,5] direction=bidirectional",
        "- - y = LSTM x W[1,20,3] W[1,20,5] direction=reverse",
        "y = GRU x W[2,15,3] W[2,15,5] W[2,30] n direction=bidirectional",
        "y = GRU x W[1,15,3] W[1,15,5] W[1,30] linear_before_reset=1",
        "- y = RNN x W[1,5,3] W[1,5,5] W[1,10] n"}) {
    SCOPED_TRACE(nodes);
    const Model model = load_model(
        Onnx("x:float64[4,2,3] n:int32[2] -> y:float64", nodes, 21, DType::float64).bytes(),
        {.trainable = true});
    Random random(3);
    NamedTensors p = model.parameters();
    EXPECT_GE(p.size(), 2U);
    p["x"] = random_tensor(random, {4, 2, 3}, DType::float64);
    const Tensor lengths = tensor({3, 4}, {2}, DType::int32);
    expect_derivatives([&] { return model.run({{"x", p["x"]}, {"n", lengths}}).at("y"); }, p);
  }
}

TEST(RecurrentLayers, TraceToOneNodeThatStreams) {
  Random random(4);
  for (const Index gates : {3, 4}) {
    for (const Direction direction : {Direction::forward, Direction::bidirectional}) {
      NamedTensors p = make_layer(random, gates, direction, 6, DType::float32);
      const NamedTensors example = {{"x", p.extract("x").mapped()}};
      const auto function = [&](NamedTensors inputs) -> NamedTensors {
        inputs.insert(p.begin(), p.end());
        return {{"y", run_layer(inputs, direction).output}};
      };
      const Model model =
          trace(function, example,
                {.parameters = p, .input_shapes = {{"x", {kBatch, "time", kFeatures}}}});
      const NamedTensors inputs = {{"x", random_tensor(random, {kBatch, 41, kFeatures})}};
      EXPECT_TRUE(follows(model, function, inputs));
      const auto is_recurrent = [&](const LayerProfile& layer) {
        return layer.op.find(gates == 3 ? "GRU" : "LSTM") != std::string::npos;
      };
      EXPECT_EQ(std::ranges::count_if(model.profile(inputs).layers, is_recurrent), 1);
      if (direction != Direction::forward) continue;
      EXPECT_TRUE(all_match(in_pieces(model.stream({1}), inputs, 1, random, 7), function(inputs)));
    }
  }
}

TEST(RecurrentLayers, NameTheCauseOfAnError) {
  const Tensor x = zeros({2, 5, 3});
  const GateWeights weights = {zeros({12, 3}), zeros({12, 4})};
  EXPECT_EQ(gru(x, weights).hidden.shape(), (Shape{1, 2, 4}));
  EXPECT_TRUE(fails([&] { lstm(x, weights); }, {"lstm", "weightHh must be [4 * hidden"}));
  EXPECT_TRUE(fails([&] { gru(zeros({5, 3}), weights); }, {"[batch, time, features]"}));
  EXPECT_TRUE(fails([&] { gru(zeros({2, 5, 4}), weights); }, {"weightIh must be [12, 4]"}));
  EXPECT_TRUE(fails([&] { gru(x, weights, {.direction = Direction::bidirectional}); },
                    {"weightIhReverse"}));
  EXPECT_TRUE(fails([&] { gru(x, weights, {.hidden = zeros({1, 3, 4})}); }, {"hidden must be"}));
  EXPECT_TRUE(
      fails([&] { gru(x, weights, {.lengths = tensor({1, 6}, {2}, DType::int32)}); }, {"6"}));
}

}  // namespace
}  // namespace convkit::test

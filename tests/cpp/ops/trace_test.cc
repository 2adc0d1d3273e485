// Functions that are traced into models, and the files that those save.
#include "calls.h"
#include "support/allocations.h"
#include "support/onnx.h"
#include "support/traced.h"

namespace convkit::test {
namespace {

constexpr Layout kFirst = Layout::channels_first;

Tensor sample(const Shape& shape, std::uint64_t seed = 1) {
  return random_uniform(shape, {.seed = seed, .low = -1});
}

TracedFunction of_x(const std::function<Tensor(const Tensor&)>& function) {
  return [=](const NamedTensors& inputs) { return NamedTensors{{"y", function(inputs.at("x"))}}; };
}

TEST(Trace, FollowsEveryOperator) {
  for (const OperatorCall& call : operator_calls()) {
    SCOPED_TRACE(call.name);
    NamedTensors inputs;
    NamedTensors examples;
    for (const Tensor& x : call.inputs) {
      const std::string name = "x" + std::to_string(inputs.size());
      inputs[name] = x.cast(DType::float32);
      examples[name] = ones(x.shape());
    }
    const auto function = [&](const NamedTensors& named) {
      Tensors list;
      for (const auto& [name, x] : named) list.push_back(x);
      return NamedTensors{{"y", call.function(list, default_context())}};
    };
    if (call.name.starts_with("batch_norm") && call.name != "batch_norm_given") {
      EXPECT_TRUE(fails([&] { trace(function, examples); }, {"training: true"}));
    } else {
      EXPECT_TRUE(follows(trace(function, examples), function, inputs));
    }
  }
}

TEST(Trace, FollowsEveryOperatorAtAnotherSizeOrRefuses) {
  int followed = 0;
  for (const OperatorCall& call : operator_calls()) {
    for (std::size_t axis = 0; axis < call.inputs[0].shape().size(); ++axis) {
      SCOPED_TRACE(call.name + ", axis " + std::to_string(axis));
      const auto function = of_x([&](const Tensor& x) {
        Tensors list = {x};
        for (std::size_t i = 1; i < call.inputs.size(); ++i)
          list.push_back(call.inputs[i].cast(DType::float32));
        return call.function(list, default_context());
      });
      Shape shape = call.inputs[0].shape();
      std::vector<AxisSize> sizes(shape.begin(), shape.end());
      sizes[axis] = "n";
      Model model;
      if (error_of([&] { model = trace(function, {{"x", ones(shape)}}, {{}, {{"x", sizes}}}); }))
        continue;
      for (const std::int64_t size : {1, 2, 7, 12}) {
        shape[axis] = size;
        const NamedTensors inputs = {
            {"x", random_uniform(shape, {.seed = 1, .low = 0.1, .high = 0.9})}};
        Tensor y;
        if (error_of([&] { y = function(inputs).at("y"); }) || y.size() == 0) continue;
        EXPECT_TRUE(follows(model, function, inputs)) << size;
        ++followed;
      }
    }
  }
  EXPECT_GT(followed, 500);
}

TEST(Trace, StaysQuickWhereUnusedCallsGrowWithTheSize) {
  const auto function = of_x([](const Tensor& x) { return relu(split(x, {.size = 3})[0]); });
  const Model model = trace(function, {{"x", ones({7})}}, {{}, {{"x", {"n"}}}});
  for (const std::int64_t size : {1, 2, 3, 50})
    EXPECT_TRUE(follows(model, function, {{"x", random_uniform({size}, {.seed = 1})}})) << size;
}

TEST(Trace, FollowsIndicesAndSampling) {
  const Tensor boxes = tensor({0.0, 0.5, 1.0, 3.0, 4.0, 1.0, 0.0, 0.0, 2.5, 2.0}, {2, 5});
  const auto function = [&](const NamedTensors& inputs) {
    const Tensor& x = inputs.at("x");
    const auto [best, places] = top_k(x, 2, {.axis = 1});
    const Tensor grid = affine_grid(
        x.slice(1, 0, 2).slice(2, 0, 3).slice(3, 0, 1).reshape({2, 2, 3}), {.size = {3, 4}});
    return NamedTensors{
        {"best", best},
        {"gathered", gather(x, places, {1})},
        {"scattered", scatter(x, places, best, {1, ScatterMode::add})},
        {"selected", index_select(x, tensor({2, -1}, {2}, DType::int32), {2})},
        {"lowest", one_hot(argmin(x), 3)},
        {"bytes", mul(x, 400).cast(DType::uint8)},
        {"warped", grid_sample(x, grid, {.padding_mode = GridPaddingMode::reflection})},
        {"warped_first", grid_sample(x, grid, {kFirst, GridSampleMode::cubic, {}, true})},
        {"pooled", roi_align(x, boxes, {.size = 2, .sampling_ratio = 2, .aligned = true})},
    };
  };
  const Model model = trace(function, {{"x", sample({2, 5, 6, 3})}});
  EXPECT_TRUE(follows(model, function, {{"x", sample({2, 5, 6, 3}, 2)}}));
}

class TracedUNet : public testing::Test {
 protected:
  NamedTensors weights_ = {{"down", he_normal({3, 3, 2, 8}, {.seed = 1})},
                           {"bias", sample({8})},
                           {"middle", he_normal({3, 3, 8, 8}, {.seed = 2})},
                           {"up", he_normal({3, 3, 16, 3}, {.seed = 3})}};
  TracedFunction network_ = of_x([this](const Tensor& x) {
    const auto layer = [&](const Tensor& input, const char* name, const Tensor& bias = {}) {
      return relu(conv(input, weights_.at(name), {.bias = bias, .padding = Padding::same}));
    };
    const Tensor skip = layer(x, "down", weights_.at("bias"));
    const Tensor low = layer(max_pool(skip, {.window = {2, 2}}), "middle");
    const Tensor high =
        resize(low, {.size = {x.shape()[1], x.shape()[2]}, .mode = ResizeMode::linear});
    return softmax(layer(concat({skip, high}), "up")).reshape({x.shape()[0], -1, 3});
  });
  NamedTensors example_ = {{"x", sample({1, 8, 12, 2})}};
};

TEST_F(TracedUNet, IsFusedAndHasACopyOfEachNamedWeight) {
  const Model model = trace(network_, example_, {weights_});
  EXPECT_EQ(model.parameters().size(), weights_.size());
  for (const auto& [name, weight] : weights_) {
    EXPECT_EQ(model.parameters().at(name).size(), weight.size());
  }
  int fused = 0;
  for (const LayerProfile& layer : model.profile(example_).layers) {
    EXPECT_NE(layer.op, "Relu");
    fused += layer.op.find("Conv+Relu") != std::string::npos ? 1 : 0;
  }
  EXPECT_EQ(fused, 3);

  const Tensor before = model.run(example_).at("y");
  weights_.at("up").write(zeros({3, 3, 16, 3}));
  EXPECT_TRUE(same_bits(model.run(example_).at("y"), before));
}

TEST_F(TracedUNet, TakesAnySizeAlongItsDynamicAxes) {
  const Model model = trace(network_, example_, {weights_, {{"x", {"n", "h", "w", 2}}}});
  EXPECT_EQ(model.inputs()[0].shape[1].name, "h");
  EXPECT_EQ(model.outputs()[0].shape[0].name, "n");
  for (const Shape& shape : {Shape{1, 8, 12, 2}, Shape{3, 7, 7, 2}, Shape{2, 21, 4, 2}}) {
    EXPECT_TRUE(follows(model, network_, {{"x", sample(shape)}}));
  }
}

TEST_F(TracedUNet, SurvivesEachFailedAllocation) {
  const auto function = of_x([&](const Tensor& x) { return relu(conv(x, weights_.at("down"))); });
  const TraceOptions options = {weights_};
  EXPECT_GT(fail_each_allocation([&] { trace(function, example_, options); }), 20);
}

TEST(Trace, TakesInAnotherModel) {
  const Model backbone =
      Onnx("x[n,3,6,6] -> y", "c = Conv x W[4,3,3,3]; r = Relu c; y = GlobalAveragePool r").load();
  const Tensor head = sample({4, 2});
  const auto function = of_x([&](const Tensor& x) {
    return matmul(backbone.run({{"x", x}}).at("y").reshape({-1, 4}), head);
  });
  const Model model =
      trace(function, {{"x", sample({1, 3, 6, 6})}}, {{{"head", head}}, {{"x", {"n", 3, 6, 6}}}});
  EXPECT_TRUE(same_bits(model.parameters().at("head"), head));
  EXPECT_TRUE(follows(model, function, {{"x", sample({5, 3, 6, 6})}}));
}

TEST(Trace, TakesInRecurrentLayersAndFourierTransforms) {
  for (const char* nodes : {
           "y h c = LSTM x W[2,12,2] W[2,12,3] W[2,24] direction=bidirectional hidden_size=3",
           "- y = GRU x W[1,9,2] W[1,9,3] linear_before_reset=1 clip=0.5 hidden_size=3",
           "y = RNN x W[1,3,2] W[1,3,3] direction=reverse hidden_size=3",
           "y = DFT x - 1 inverse=1",
           "y = DFT x 16 1",
           "y = STFT x 2 P[4] onesided=0",
       }) {
    SCOPED_TRACE(nodes);
    const Model inner = Onnx("x[t,n,2] -> y", nodes).load();
    const auto function = [&](const NamedTensors& inputs) { return inner.run(inputs); };
    const Model model = trace(function, {{"x", sample({3, 6, 2})}}, {{}, {{"x", {"t", "n", 2}}}});
    EXPECT_TRUE(follows(model, function, {{"x", sample({5, 9, 2})}}));
  }
}

TEST(Trace, RefusesWhatWouldHoldForTheExampleAlone) {
  const NamedTensors example = {{"x", sample({4})}};
  const auto refuses = [&](const std::function<Tensor(const Tensor&)>& function, const char* word,
                           const TraceOptions& options = {}) {
    return fails([&] { trace(of_x(function), example, options); }, {word}, ErrorCode::unsupported);
  };
  EXPECT_TRUE(
      refuses([](const Tensor& x) { return mul(x, values(x)[0]); }, "depends on the inputs"));
  EXPECT_TRUE(refuses([](const Tensor& x) { return nonzero(x); }, "depends on the inputs"));
  EXPECT_TRUE(refuses([](const Tensor& x) { return dropout(x, {.seed = 1}); }, "Dropout"));
  EXPECT_TRUE(refuses([](const Tensor& x) { return add(x, sample(x.shape())); }, "dynamic axes",
                      {{}, {{"x", {"n"}}}}));
  const auto overwrite = [](const Tensor& x) {
    x.write(zeros({4}));
    return x;
  };
  EXPECT_TRUE(fails([&] { trace(of_x(overwrite), example); }, {"in place"}));
}

TEST(Trace, NamesTheMistake) {
  const NamedTensors example = {{"x", sample({4})}};
  const auto twice = of_x([](const Tensor& x) { return mul(x, 2); });
  EXPECT_TRUE(fails([&] { trace(twice, example, {{}, {{"z", {"n"}}}}); }, {"trace:", "'z'"}));
  EXPECT_TRUE(fails([&] { trace(twice, example, {{}, {{"x", {5}}}}); }, {"does not suit"}));
  EXPECT_TRUE(fails([&] { trace([](const NamedTensors&) { return NamedTensors(); }, example); },
                    {"returned nothing"}));
  EXPECT_TRUE(fails([&] { trace([](const NamedTensors& inputs) { return inputs; }, example); },
                    {"both an input and an output"}));
  EXPECT_TRUE(follows(trace(twice, example), twice, example));
}

}  // namespace
}  // namespace convkit::test

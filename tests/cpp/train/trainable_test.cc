// Trainable models: their runs, their gradients and their saved files.
#include <algorithm>

#include "convkit/convkit.h"
#include "support/allocations.h"
#include "support/onnx.h"
#include "train/derivatives.h"

namespace convkit::test {
namespace {

Model trainable(const Onnx& file) { return load_model(file.bytes(), {.trainable = true}); }

std::string names(const NamedTensors& tensors) {
  std::string text;
  for (const auto& [name, tensor] : tensors) text += (text.empty() ? "" : " ") + name;
  return text;
}

void nudge(const NamedTensors& tensors) {
  for (const auto& [name, tensor] : tensors) tensor.add_scaled(tensor.clone(), 0.25);
}

/// Each follows a convolution, whose result `c` is `[2, 4, 5, 6]` and lies channels-last.
constexpr const char* kGraphs[] = {
    "y = Conv c W[6,2,3,2] W[6] group=2 strides=[2,1] pads=[1,0,2,1] dilations=[1,2]",
    "y = Conv c W[4,1,3,3] group=4 auto_pad=SAME_LOWER strides=[2,2]",
    "y = ConvTranspose c W[4,3,3,2] W[6] group=2 strides=[2,3] pads=[1,0,0,1] output_padding=[1,2]",
    "y = ConvTranspose c W[4,2,3,3] strides=[2,2] auto_pad=SAME_UPPER",
    "r = Reshape c [2,4,30]; y = Conv r W[2,4,3]",
    "r = Reshape c [2,2,2,5,6]; y = Conv r W[2,2,2,3,3]",
    "y i = MaxPool c kernel_shape=[2,3] strides=[2,2] ceil_mode=1",
    "y = MaxPool c kernel_shape=[1,1] strides=[3,4] auto_pad=SAME_UPPER",
    "y = AveragePool c kernel_shape=[3,3] strides=[2,2] pads=[1,1,0,0] count_include_pad=1",
    "y = LpPool c kernel_shape=[2,2] p=3",
    "g = GlobalAveragePool c; s = HardSigmoid g; y = Mul c s",
    "m = GlobalMaxPool c; f = Flatten m; y = Gemm f W[3,4] W[3] transB=1 alpha=0.5",
    "y = MatMul c W[6,2]",
    "y = BatchNormalization c W[4] W[4] W[4] P[4]",
    "y = InstanceNormalization c W[4] W[4]",
    "y = LayerNormalization c W[5,6] W[6] axis=2",
    "y = LRN c size=3 alpha=0.5",
    "p = PRelu c W[4,1,1]; d = Sub 2.0 p; y = Div d P[6]",
    "k = Clip c -0.5 0.5; e = Erf k; y = Pow e 2.0",
    "g = Greater c 0.0; n = Mul c W[1]; y = Where g c n",
    "a = Softmax c axis=1; b = LogSoftmax c; y = Concat a b c axis=1",
    "a b = Split c num_outputs=2 axis=1; y = Max a b",
    "y = Slice c [4,1] [-9,5] [2,3] [-2,2]",
    "y = Gather c [3,-1,0] axis=1",
    "t = Transpose c perm=[0,3,1,2]; y = ReduceL2 t [1,3] keepdims=0",
    "y = Pad c [0,1,2,0,0,0,-1,3] mode=reflect",
    "y = Resize c - [1.0,1.0,2.0,1.5] mode=linear",
    "y = DepthToSpace c blocksize=2",
    "s = Shape c; e = Expand W[4,1,1] s; y = Mul c e",
    "r = Reshape c [2,4,30]; y = Col2Im r [6,7] [2,2]",
    "y = Dropout c",
};

TEST(Trainable, RunsDifferentiatesAndSavesEveryKindOfNode) {
  for (const char* nodes : kGraphs) {
    SCOPED_TRACE(nodes);
    const Onnx file("x:float64[2,3,5,6] -> y:float64",
                    std::string("c = Conv x W[4,3,3,3] pads=[1,1,1,1]; ") + nodes, 21,
                    DType::float64);
    const Model model = trainable(file);
    const NamedTensors inputs = random_inputs(model);
    const auto run = [&] { return model.run(inputs).at("y"); };
    EXPECT_TRUE(matches(run(), file.load().run(inputs).at("y")));

    NamedTensors moving = model.parameters();
    moving["x"] = inputs.at("x");
    expect_derivatives(run, moving);
    expect_derivatives([&] { return model.run(inputs, {.training = true, .seed = 1}).at("y"); },
                       moving);

    nudge(model.parameters());
    EXPECT_TRUE(matches(load_model(model.save()).run(inputs).at("y"), run()));
  }
}

std::string named(const std::string& name, const Shape& shape, double value = 1,
                  DType dtype = DType::float32) {
  return tensor_proto(name, add(zeros(shape, dtype), value));
}

/// A `Constant` node of a TensorProto.
std::string constant(const std::string& name, const std::string& proto) {
  const std::string attribute = field(1, "value") + field(5, proto) + field(20, 4);
  return field(1, field(2, name) + field(4, "Constant") + field(5, attribute));
}

TEST(Trainable, LearnsWeightsButNotSettings) {
  Onnx file(
      "x[1,2,3,3] -> y",
      "a = Conv x kernel; tied = Identity gain; b = BatchNormalization a gain tied mean variance;"
      "c = Add b three; d = Clip c low; e = Mul d three; f = Div e 6.0; g = Mul f scale;"
      "y = Resize g - scales");
  file.append(constant("kernel", named("", {2, 2, 1, 1})));
  for (const char* name : {"gain", "mean", "variance", "unused"})
    file.initializer(named(name, {2}));
  for (const char* name : {"three", "low", "scale"}) file.initializer(named(name, {1}, 3));
  file.initializer(named("scales", {4}));
  const Model model = trainable(file);
  EXPECT_EQ(names(model.parameters()), "gain kernel scale tied");
  EXPECT_EQ(names(model.buffers()), "mean variance");

  nudge(model.buffers());
  nudge(model.parameters());
  nudge({{"tied", model.parameters().at("tied")}});
  const Model again = load_model(model.save(), {.trainable = true});
  EXPECT_EQ(save_tensors(again.parameters()), save_tensors(model.parameters()));
  EXPECT_EQ(save_tensors(again.buffers()), save_tensors(model.buffers()));
  EXPECT_EQ(values(again.parameters().at("gain")), (Values{1.25, 1.25}));
  EXPECT_EQ(again.save(), model.save());
}

TEST(Trainable, SavesExternalAndHalfWeightsInside) {
  Onnx file("x[2] -> y", "a = Mul x outside; h = Cast a to=10; m = Mul h half; y = Cast m to=1");
  file.initializer(external_tensor("outside", {2}, "data"));
  file.initializer(named("half", {2}, 2, DType::float16));
  const float data[] = {3, 5};
  const std::span bytes(reinterpret_cast<const std::uint8_t*>(data), sizeof data);
  const Model model = load_model(file.bytes(), {{{"data", bytes}}, true});
  EXPECT_EQ(model.parameters().at("half").dtype(), DType::float32);
  nudge({{"half", model.parameters().at("half")}});
  EXPECT_EQ(values(load_model(model.save()).run({{"x", tensor({1, 2}, {2})}}).at("y")),
            (Values{7.5, 25}));
}

class TrainingRun : public testing::Test {
 protected:
  Model model_ = trainable(
      Onnx("x[n,1] -> y d m:bool",
           "y = BatchNormalization x P[1] W[1] mean variance momentum=0.75; d m = Dropout y 0.25")
          .initializer(named("mean", {1}, 8))
          .initializer(named("variance", {1}, 4)));
  NamedTensors inputs_ = {{"x", tensor({1, 3}, {2, 1})}};

  [[nodiscard]] Values statistics() const {
    return values(concat({model_.buffers().at("mean"), model_.buffers().at("variance")}));
  }
};

TEST_F(TrainingRun, UpdatesTheStatistics) {
  const NamedTensors plain = model_.run(inputs_);
  EXPECT_TRUE(same_bits(plain.at("d"), plain.at("y")));
  EXPECT_EQ(statistics(), (Values{8, 4}));
  model_.run(inputs_, {.training = true});
  EXPECT_EQ(statistics(), (Values{6.5, 3.5}));
}

TEST_F(TrainingRun, DropsOtherElementsEachTime) {
  Random random(1);
  const NamedTensors inputs = {{"x", random_tensor(random, {400, 1})}};
  const NamedTensors first = model_.run(inputs, {.training = true});
  const Tensor mask = first.at("m").cast(DType::float32);
  EXPECT_NEAR(values(sum(mask))[0], 300, 35);
  EXPECT_TRUE(matches(first.at("d"), div(mul(first.at("y"), mask), 0.75)));
  EXPECT_FALSE(same_bits(model_.run(inputs, {.training = true}).at("m"), first.at("m")));
  EXPECT_TRUE(same_bits(model_.run(inputs, {.training = true, .seed = 0}).at("m"), first.at("m")));
}

TEST_F(TrainingRun, ThatFailsLeavesTheStatistics) {
  std::atomic<bool> cancel = false;
  const auto watch = [&](const Progress& progress) {
    cancel = progress.done + 1 == progress.total;
  };
  EXPECT_TRUE(fails([&] { model_.run(inputs_, {watch, &cancel, true}); }, {}, ErrorCode::aborted));
  const auto no_scalar = [&] { return model_.run(inputs_, {.training = true}).at("y"); };
  EXPECT_TRUE(fails([&] { value_and_grad(no_scalar, model_.parameters()); }));
  EXPECT_EQ(statistics(), (Values{8, 4}));

  Values before = statistics();
  bool finished = false;
  const auto step = [&] {
    finished = false;
    value_and_grad([&] { return sum(no_scalar()); }, model_.parameters());
    finished = true;
  };
  const auto check = [&] {
    EXPECT_TRUE(finished || statistics() == before);
    std::ranges::copy(statistics(), before.begin());
  };
  EXPECT_GT(fail_each_allocation(step, {}, check), 20);
}

TEST(Trainable, NamesTheMistake) {
  const Model plain = Onnx("x[2,2] -> y", "y = Mul x W[2]").load();
  const NamedTensors inputs = random_inputs(plain);
  EXPECT_TRUE(plain.parameters().empty());
  EXPECT_TRUE(fails([&] { plain.run(inputs, {.training = true}); }, {"run:", "trainable: true"}));

  const Model shared = trainable(Onnx("x[2,2] -> y", "y = BatchNormalization x one W[2] W[2] one")
                                     .initializer(named("one", {2})));
  EXPECT_EQ(shared.run(inputs).at("y").shape(), (Shape{2, 2}));
  EXPECT_TRUE(
      fails([&] { shared.run(inputs, {.training = true}); }, {"shared"}, ErrorCode::unsupported));

  const Model stairs = trainable(Onnx("x[2,2] -> y", "a = Mul x W[2]; y = Floor a"));
  const auto loss = [&] { return sum(stairs.run(inputs).at("y")); };
  EXPECT_TRUE(fails([&] { value_and_grad(loss, stairs.parameters()); }, {"no gradient"}));
}

}  // namespace
}  // namespace convkit::test

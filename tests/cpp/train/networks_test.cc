// Whole networks against PyTorch's figures, which tests/training/make_cases.py wrote.
#include <fstream>
#include <iterator>

#include "convkit/convkit.h"
#include "support/allocations.h"
#include "support/tensors.h"

namespace convkit::test {
namespace {

constexpr Layout kFirst = Layout::channels_first;
constexpr WeightLayout kOihw = WeightLayout::oihw;

Tensor residual(const NamedTensors& p, const Tensor& input, const Tensor& target, Context& c) {
  const auto layer = [&](const Tensor& x, const std::string& n, int stride, int groups) {
    const Tensor y =
        conv(x, p.at("conv" + n),
             {.stride = stride, .padding = 1, .groups = groups, .weight_layout = kOihw}, c);
    return batch_norm(y,
                      {.weight = p.at("scale" + n),
                       .bias = p.at("shift" + n),
                       .mean = p.at("mean" + n),
                       .variance = p.at("variance" + n),
                       .training = true},
                      c);
  };
  Tensor x = relu(layer(input.permute({0, 2, 3, 1}), "1", 1, 1), c);
  x = max_pool(x, {.window = {3, 3}, .stride = 2, .padding = 1}, c);
  const Tensor y = layer(relu(layer(x, "2", 2, 1), c), "3", 1, 2);
  x = relu(add(y, conv(x, p.at("shortcut"), {.stride = 2, .weight_layout = kOihw}, c), c), c);
  const Tensor logits =
      add(matmul(mean(x, {.axes = {1, 2}}, c), p.at("dense"), c), p.at("bias"), c);
  return cross_entropy(logits, target, {}, c);
}

Tensor unet(const NamedTensors& p, const Tensor& input, const Tensor& target, Context& c) {
  const Tensor skip = conv(
      input, p.at("down"),
      {.layout = kFirst, .bias = p.at("down_bias"), .padding = 1, .activation = Activation::relu},
      c);
  Tensor x = max_pool(skip, {.layout = kFirst, .window = {2, 2, 2}}, c);
  x = conv(x, p.at("middle"), {.layout = kFirst, .padding = Padding::same}, c);
  x = silu(group_norm(x, {kFirst, 2, p.at("scale"), p.at("shift")}, c), c);
  x = conv_transpose(
      x, p.at("up"),
      {.layout = kFirst, .bias = p.at("up_bias"), .stride = 2, .padding = 1, .output_padding = 1},
      c);
  x = concat({leaky_relu(x, {}, c), skip}, {.axis = 1}, c);
  return binary_cross_entropy(conv(x, p.at("head"), {.layout = kFirst}, c), target, {}, c);
}

Tensor causal(const NamedTensors& p, const Tensor& input, const Tensor& target, Context& c) {
  Tensor x = conv(input, p.at("stem"), {.layout = kFirst}, c);
  for (const int dilation : {1, 2, 4}) {
    const std::string n = std::to_string(dilation);
    const Tensor y = conv(x, p.at("conv" + n),
                          {.layout = kFirst,
                           .bias = p.at("bias" + n),
                           .padding = Padding::causal,
                           .dilation = dilation},
                          c);
    x = add(x, mul(tanh(y.slice(1, 0, 3), c), sigmoid(y.slice(1, 3, 6), c), c), c);
  }
  return mean_squared_error(conv(gelu(x, {}, c), p.at("head"), {.layout = kFirst}, c), target, {},
                            c);
}

struct Case {
  const char* name;
  Tensor (*loss)(const NamedTensors&, const Tensor&, const Tensor&, Context&);
  Optimizer (*optimizer)(const NamedTensors&, Context&);
};

const Case kCases[] = {
    {"residual", residual,
     [](const NamedTensors& p, Context& c) { return sgd(p, {0.05, 0.9, 0.01}, c); }},
    {"unet", unet,
     [](const NamedTensors& p, Context& c) {
       return adam(p, {.learning_rate = 0.01, .weight_decay = 0.1}, c);
     }},
    {"causal", causal,
     [](const NamedTensors& p, Context& c) { return sgd(p, {0.05, 0.8, 0, true}, c); }},
};

/// A network's figures whose names start with `start`, under the rest of their names.
NamedTensors figures(const Case& subject, const std::string& start = "") {
  std::ifstream file("tests/cases/training.safetensors", std::ios::binary);
  const std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
  const std::string prefix = subject.name + ("/" + start);
  NamedTensors found;
  for (const auto& [name, tensor] : load_tensors(bytes)) {
    if (name.starts_with(prefix)) found[name.substr(prefix.size())] = tensor;
  }
  return found;
}

class Trainer {
 public:
  Trainer(const Case& subject, Context& context, DType dtype = DType::float64)
      : weights(figures(subject, "start.")),
        subject_(subject),
        context_(context),
        data_(figures(subject)) {
    for (NamedTensors* named : {&weights, &data_}) {
      for (auto& [name, tensor] : *named) {
        if (tensor.dtype() == DType::float64) tensor = tensor.cast(dtype);
      }
    }
    for (const auto& [name, tensor] : weights) {
      if (data_.contains("grad." + name)) parameters_[name] = tensor;
    }
    optimizer = subject.optimizer(parameters_, context);
  }

  [[nodiscard]] ValueAndGrad gradients() const {
    const auto loss = [&] {
      return subject_.loss(weights, data_.at("x"), data_.at("target"), context_);
    };
    return value_and_grad(loss, parameters_, context_);
  }

  void train(int from, int to) const {
    for (int step = from; step < to; ++step) {
      if (step == 10) optimizer.set_learning_rate(optimizer.learning_rate() / 2);
      optimizer.step(gradients().grads);
    }
  }

  NamedTensors weights;
  Optimizer optimizer;

 private:
  const Case& subject_;
  Context& context_;
  NamedTensors data_;
  NamedTensors parameters_;
};

void expect_figures(const NamedTensors& actual, const NamedTensors& expected) {
  ASSERT_GE(expected.size(), 8U);
  ASSERT_EQ(actual.size(), expected.size());
  for (const auto& [name, tensor] : expected) {
    EXPECT_EQ(actual.at(name).shape(), tensor.shape()) << name;
    const Values exact = values(tensor);
    EXPECT_TRUE(within(actual.at(name), exact, 1e-8 * std::min(largest_finite(exact), 1.0)))
        << name;
  }
}

TEST(Networks, GradientsAndTwentyStepsMatchPyTorch) {
  for (const Case& subject : kCases) {
    for (Context& context : contexts()) {
      if (context.info().threads == 2) continue;
      SCOPED_TRACE(subject.name + (", " + describe(context)));
      const auto [loss, grads] = Trainer(subject, context).gradients();
      EXPECT_TRUE(within(loss, values(figures(subject).at("loss")), 1e-8));
      expect_figures(grads, figures(subject, "grad."));
      const Trainer trainer(subject, context);
      trainer.train(0, 20);
      expect_figures(trainer.weights, figures(subject, "end."));
    }
  }
}

TEST(Networks, AResumedRunContinuesBitForBitOnOtherThreads) {
  Context& one_thread = contexts()[contexts().size() - 3];
  for (const Case& subject : kCases) {
    for (const DType dtype : {DType::float32, DType::bfloat16}) {
      SCOPED_TRACE(subject.name + std::string(", ") + to_string(dtype));
      const Trainer whole(subject, one_thread, dtype);
      whole.train(8, 12);
      const auto weights = save_tensors(whole.weights);
      const auto state = save_tensors(whole.optimizer.state());
      whole.train(12, 15);

      const Trainer resumed(subject, contexts().back(), dtype);
      for (const auto& [name, tensor] : load_tensors(weights))
        resumed.weights.at(name).write(tensor);
      resumed.optimizer.load_state(load_tensors(state));
      resumed.train(12, 15);
      EXPECT_NE(save_tensors(whole.weights), weights);
      EXPECT_EQ(save_tensors(resumed.weights), save_tensors(whole.weights));
      EXPECT_EQ(save_tensors(resumed.optimizer.state()), save_tensors(whole.optimizer.state()));
    }
  }
}

TEST(Networks, MemoryIsFlatFromStepToStep) {
  const Trainer trainer(kCases[0], default_context(), DType::float32);
  trainer.train(0, 3);
  const Allocations before = allocations();
  trainer.train(3, 50);
  EXPECT_EQ(allocations().live, before.live);
  EXPECT_EQ(allocations().live_bytes, before.live_bytes);
}

}  // namespace
}  // namespace convkit::test

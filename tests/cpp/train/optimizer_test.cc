// The optimizers against their formulas, and what a failed call leaves behind.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "convkit/convkit.h"
#include "support/allocations.h"
#include "support/tensors.h"

namespace convkit::test {
namespace {

/// One element over three steps with the gradients `g`, `-2 g` and `4 g`.
double after_adam(double p, double g) {
  double mean = 0;
  double square = 0;
  for (int step = 1; step <= 3; ++step, g *= -2) {
    mean = 0.8 * mean + 0.2 * g;
    square = 0.9 * square + 0.1 * g * g;
    const double deviation = std::sqrt(square / (1 - std::pow(0.9, step)));
    p = p * (1 - 0.1 * 0.5) - 0.1 * mean / (1 - std::pow(0.8, step)) / (deviation + 0.01);
  }
  return p;
}

double after_sgd(double p, double g) { return p - 0.1 * 3 * g; }

void check_three_steps(Context& context, DType dtype, bool is_adam) {
  SCOPED_TRACE(describe(context) + ", " + to_string(dtype) + (is_adam ? ", adam" : ", sgd"));
  Random random(1);
  const Tensor shared = random_tensor(random, {5, 7}, dtype);
  const Tensor untouched = shared.slice(1, 6, 7).clone();
  const NamedTensors parameters = {
      {"long", random_tensor(random, {dtype == DType::float32 && is_adam ? 70001 : 37}, dtype)},
      {"even", shared.slice(1, 0, 6, 2)},
      {"odd", shared.slice(1, 1, 6, 2).permute({1, 0})},
      {"scalar", random_tensor(random, {}, dtype, 1, 2)},
      {"empty", zeros({0, 3}, dtype)}};
  NamedTensors grads;
  std::map<std::string, Values> expected;
  for (const auto& [name, parameter] : parameters) {
    const Values g = values(grads[name] = random_tensor(random, parameter.shape(), dtype));
    Values& p = expected[name] = values(parameter);
    for (std::size_t i = 0; i < p.size(); ++i)
      p[i] = (is_adam ? after_adam : after_sgd)(p[i], g[i]);
  }
  const Optimizer optimizer = is_adam ? adam(parameters, {0.1, 0.8, 0.9, 0.01, 0.5}, context)
                                      : sgd(parameters, {.learning_rate = 0.1}, context);
  for (int step = 0; step < 3; ++step) {
    optimizer.step(grads);
    for (auto& [name, grad] : grads) grad = mul(grad, -2.0);
  }
  for (const auto& [name, p] : parameters) EXPECT_TRUE(matches(p, expected[name])) << name;
  EXPECT_TRUE(same_bits(shared.slice(1, 6, 7), untouched));
}

TEST(Optimizer, UpdatesEveryElementOfTensorsAndViewsAndNothingElse) {
  for (Context& context : contexts()) {
    for (const DType dtype : kFloatTypes) {
      for (const bool is_adam : {false, true}) check_three_steps(context, dtype, is_adam);
    }
  }
}

TEST(Optimizer, ReadsGradientsBeforeItWritesParameters) {
  const Tensor a = tensor({1}, {1});
  const Tensor b = tensor({10}, {1});
  sgd({{"a", a}, {"b", b}}, {.learning_rate = 1}).step({{"a", b}, {"b", a}});
  EXPECT_EQ(values(concat({a, b})), (Values{-9, 9}));
}

// Each element of the buffer holds its own index, so a view's values say which elements it covers.
TEST(Optimizer, RefusesExactlyTheViewsThatShareAnElement) {
  std::vector<float> buffer(120);
  std::iota(buffer.begin(), buffer.end(), 0.0F);
  std::mt19937 draw(3);
  const auto below = [&](unsigned bound) { return static_cast<std::int64_t>(draw() % bound); };
  int refused = 0;
  constexpr int kRounds = 400;
  for (int round = 0; round < kRounds; ++round) {
    NamedTensors parameters;
    std::set<double> covered;
    bool shared = false;
    for (const char* name : {"a", "b", "c", "d"}) {
      const Shape shape = {below(4), 1 + below(3)};
      const std::int64_t inner = 1 + below(3);
      const std::int64_t outer = inner * shape[1] + below(6);
      const Dims strides = {below(2) == 0 ? outer : -outer, below(2) == 0 ? inner : -inner};
      const Tensor view = Tensor::wrap(buffer.data() + 40 + below(40), shape, strides);
      parameters[name] = below(2) == 0 ? view : view.permute({1, 0});
      for (const double index : values(view)) shared |= !covered.insert(index).second;
    }
    if (shared) {
      ASSERT_TRUE(fails([&] { sgd(parameters); }, {"share memory"})) << round;
      ++refused;
    } else {
      ASSERT_NO_THROW(sgd(parameters)) << round;
    }
  }
  EXPECT_GT(refused, kRounds / 4);
  EXPECT_LT(refused, kRounds * 3 / 4);
}

TEST(Optimizer, TakesManyColumnsOfOneMatrixWithTheirNeighboursAsGradients) {
  constexpr std::int64_t kColumns = 3000;
  Random random(4);
  const Tensor matrix = random_tensor(random, {2, kColumns});
  const Tensor shifted = concat({matrix.slice(1, 1, kColumns), matrix.slice(1, 0, 1)});
  const Values expected = values(sub(matrix, shifted));
  NamedTensors parameters;
  NamedTensors grads;
  for (std::int64_t i = 0; i < kColumns; ++i) {
    const std::int64_t next = (i + 1) % kColumns;
    parameters[std::to_string(i)] = matrix.slice(1, i, i + 1);
    grads[std::to_string(i)] = matrix.slice(1, next, next + 1);
  }
  sgd(parameters, {.learning_rate = 1}).step(grads);
  EXPECT_TRUE(matches(matrix, expected));
}

class Failing : public testing::Test {
 protected:
  Failing() { optimizer_.step(grads_); }

  [[nodiscard]] std::vector<std::uint8_t> everything() const {
    NamedTensors all = optimizer_.state();
    all.insert(parameters_.begin(), parameters_.end());
    return save_tensors(all);
  }

  static NamedTensors with(NamedTensors tensors, const std::string& name, const Tensor& tensor) {
    tensors[name] = tensor;
    return tensors;
  }

  NamedTensors draw() {
    return {{"a", random_tensor(random_, {70000})},
            {"b", random_tensor(random_, {3, 2}, DType::float16)}};
  }

  Random random_{2};
  NamedTensors parameters_ = draw();
  NamedTensors grads_ = draw();
  Optimizer optimizer_ = adam(parameters_, {}, contexts().back());
};

TEST_F(Failing, BadArgumentsChangeNothing) {
  const auto before = everything();
  const auto step = [&](const NamedTensors& grads) {
    return [this, grads] { optimizer_.step(grads); };
  };
  EXPECT_TRUE(fails(step({{"a", grads_["a"]}}), {"step: grads lacks 'b'"}));
  EXPECT_TRUE(
      fails(step(with(grads_, "b", zeros({2, 3}, DType::float16))), {"'b'", "[3, 2]", "[2, 3]"}));
  EXPECT_TRUE(fails(step(with(grads_, "b", zeros({3, 2}))), {"float16", "float32"}));
  EXPECT_TRUE(fails(step(with(grads_, "c", zeros({1}))), {"'c'"}));
  const auto inside = [&] {
    optimizer_.step(grads_);
    return sum(parameters_["a"]);
  };
  EXPECT_TRUE(fails([&] { value_and_grad(inside, parameters_); }, {"valueAndGrad"}));
  EXPECT_TRUE(fails([&] { optimizer_.set_learning_rate(std::nan("")); }, {"learningRate"}));

  const NamedTensors fresh = adam(parameters_).state();
  const auto load = [&](const NamedTensors& state) {
    return [this, state] { optimizer_.load_state(state); };
  };
  EXPECT_TRUE(fails(load(sgd(parameters_, {.momentum = 0.5}).state()), {"loadState:", "'mean.a'"}));
  EXPECT_TRUE(fails(load(with(fresh, "square.b", zeros({6}))), {"'square.b'", "[6]"}));
  EXPECT_TRUE(fails(load(with(fresh, "step", tensor({-1}, {}, DType::int64))), {"'step'", "-1"}));
  EXPECT_TRUE(everything() == before);
}

TEST_F(Failing, AStepThatRunsOutOfMemoryChangesNothing) {
  std::vector<std::uint8_t> before = everything();
  bool stepped = false;
  const auto step = [&] {
    stepped = false;
    optimizer_.step(grads_);
    stepped = true;
  };
  const auto check = [&] {
    const std::vector<std::uint8_t> now = everything();
    EXPECT_EQ(now != before, stepped);
    std::ranges::copy(now, before.begin());
  };
  EXPECT_GT(fail_each_allocation(step, {}, check), 4);
}

TEST(Optimizer, NamesTheMistake) {
  const Tensor x = zeros({4});
  const float constant = 1;
  EXPECT_TRUE(fails([] { sgd({}); }, {"sgd: parameters is empty"}));
  EXPECT_TRUE(fails([] { sgd({{"n", zeros({1}, DType::int32)}}); }, {"'n'", "int32"}));
  EXPECT_TRUE(fails([&] { adam({{"a", x}, {"b", x.slice(0, 1, 2)}}); }, {"'a' and 'b' share"}));
  EXPECT_TRUE(fails([&] { adam({{"a", Tensor::wrap(&constant, {1})}}); }, {"'a' is read-only"}));
  EXPECT_TRUE(fails([&] { adam({{"x", x}}, {.beta2 = 1}); }, {"beta2"}));
  EXPECT_TRUE(fails([&] { adam({{"x", x}}, {.learning_rate = -1}); }, {"learningRate", "-1"}));
  EXPECT_TRUE(fails([&] { sgd({{"x", x}}, {.nesterov = true}); }, {"momentum"}));
  EXPECT_TRUE(fails([] { Optimizer().step({}); }, {"empty"}));
}

}  // namespace
}  // namespace convkit::test

// Accuracy over whole ranges, special values, empty tensors, integers and bad arguments.
#include <cmath>
#include <limits>

#include "autodiff/recording.h"
#include "calls.h"

namespace convkit::test {
namespace {

using Op = detail::ElementOp;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Tensor apply(Op op, const Operand& a, const Operand& b = 0.0, const Operand& c = 0.0,
             Context& context = default_context()) {
  return detail::eager("apply", context,
                       [&](detail::Eager& builder) { return builder.map(op, a, b, c); });
}

Tensor line(const Values& elements, DType dtype = DType::float32) {
  return tensor(elements, {std::ssize(elements)}, dtype);
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double soft(double x) { return x > 40 ? x : std::log1p(std::exp(x)); }

struct Function {
  Op op;
  double (*exact)(double);
  /// Below this, a result's error is measured against it.
  double floor = 1e-30;
};

const Function kFunctions[] = {
    {Op::exp, [](double x) { return std::exp(x); }},
    {Op::log, [](double x) { return std::log(x); }},
    {Op::sqrt, [](double x) { return std::sqrt(x); }},
    {Op::floor, [](double x) { return std::floor(x); }},
    {Op::ceil, [](double x) { return std::ceil(x); }},
    {Op::erf, [](double x) { return std::erf(x); }},
    {Op::tanh, [](double x) { return std::tanh(x); }},
    {Op::elu, [](double x) { return x > 0 ? x : std::expm1(x); }},
    {Op::sigmoid, logistic, 1e-4},
    {Op::silu, [](double x) { return x * logistic(x); }, 1e-4},
    {Op::softplus, soft, 1e-4},
    {Op::mish, [](double x) { return x * std::tanh(soft(x)); }, 1e-4},
    {Op::gelu, [](double x) { return x == -kInfinity ? 0 : x * std::erfc(-x / std::sqrt(2)) / 2; },
     0.5},
    {Op::hard_swish, [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }, 0.5},
};

TEST(ElementFunctions, AreAccurateOverTheirWholeRange) {
  Values points = {0, kInfinity, -kInfinity, kNan};
  for (int i = -400; i <= 400; ++i) {
    points.insert(points.end(), {i * 0.0271, std::pow(1.2, i), -std::pow(1.2, i)});
  }
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Tensor x = line(points, dtype);
    const Values inputs = values(x);
    const double limit = dtype == DType::float32 ? 3e-6 : 2e-14;
    for (const Function& function : kFunctions) {
      for (Context& context : contexts()) {
        if (context.info().threads > 1) continue;
        const Values results = values(apply(function.op, x, 1, 1, context));
        for (std::size_t i = 0; i < inputs.size(); ++i) {
          double exact = function.exact(inputs[i]);
          if (dtype == DType::float32 && exact > std::numeric_limits<float>::max())
            exact = kInfinity;
          const double error = std::abs(results[i] - exact);
          if (results[i] == exact || (std::isnan(exact) && std::isnan(results[i])) ||
              (std::isfinite(exact) &&
               error <= limit * std::max(std::abs(exact), function.floor))) {
            continue;
          }
          ADD_FAILURE() << "function " << &function - kFunctions << " of " << inputs[i] << " is "
                        << results[i] << ", off by " << error << "; " << to_string(dtype) << ", "
                        << describe(context);
          break;
        }
      }
    }
  }
}

TEST(ElementFunctions, PowFollowsC) {
  const Values special = {0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 65, 1.5, kInfinity, -kInfinity, kNan};
  const Tensor x = line(special, DType::float64);
  const Values results = values(pow(x.reshape({-1, 1}), x));
  for (std::size_t i = 0; i < results.size(); ++i) {
    const double exact = std::pow(special[i / special.size()], special[i % special.size()]);
    EXPECT_TRUE(results[i] == exact || std::abs(results[i] / exact - 1) < 1e-13 ||
                (std::isnan(exact) && std::isnan(results[i])))
        << special[i / special.size()] << " ^ " << special[i % special.size()] << " = "
        << results[i];
  }
  EXPECT_EQ(values(pow(line({3, -7, 10}), line({4, 3, 7}))), (Values{81, -343, 1e7}));
}

TEST(ElementFunctions, TakeIntegers) {
  const Tensor a = line({7, -7, 7, -2147483648.0}, DType::int32);
  const Tensor b = line({2, 2, 0, -1}, DType::int32);
  EXPECT_EQ(values(apply(Op::div, a, b)), (Values{3, -3, 0, -2147483648.0}));
  EXPECT_EQ(values(apply(Op::mod, a, b)), (Values{1, 1, 0, 0}));
  EXPECT_EQ(values(apply(Op::fmod, a, b)), (Values{1, -1, 0, 0}));
  EXPECT_EQ(values(apply(Op::mod, line({7.5, -7.5, 4}), -2)), (Values{-0.5, -1.5, 0}));
  EXPECT_EQ(values(apply(Op::where, apply(Op::less, a, b), b, 9)), (Values{9, 2, 9, -1}));
  EXPECT_EQ(values(apply(Op::add, line({200}, DType::uint8), 100)), Values{44});
  EXPECT_EQ(values(min(a)), Values{-2147483648.0});
}

TEST(Operators, KeepNan) {
  for (const std::int64_t length : {3, 100}) {
    Values elements(static_cast<std::size_t>(length), 1);
    elements[1] = elements[2] = kNan;
    const Tensor x = line(elements);
    for (const Tensor& y : {max(x), min(x), sum(relu(x)), sum(clamp(x, {0, 1})), min(softmax(x)),
                            sum(maximum(0, x)), sum(minimum(x, 0)), sum(leaky_relu(x))}) {
      EXPECT_TRUE(std::isnan(values(y)[0]));
    }
    EXPECT_EQ(values(argmax(x)), Values{1});
  }
  EXPECT_TRUE(matches(softmax(line({1000, -kInfinity, 1000})), Values{0.5, 0, 0.5}));
}

TEST(Operators, KeepLongSumsAccurate) {
  const Tensor tenths = add(zeros({1 << 20, 3}), 0.1);
  EXPECT_TRUE(within(mean(tenths), {0.1}, 1e-7));
  EXPECT_TRUE(within(mean(tenths, {0}), {0.1, 0.1, 0.1}, 1e-7));
  const Tensor flat = tenths.reshape({-1});
  EXPECT_TRUE(matches(matmul(flat, flat), Values{0.03 * (1 << 20)}));
}

TEST(Operators, TakeAnEmptyBatch) {
  const Tensor x = zeros({0, 3, 3, 4});
  const Tensor weight = filled({4}, 0, -4, DType::float32);
  const auto loss = [&] {
    Tensor y = batch_norm(x, {.weight = weight, .training = true});
    y = layer_norm(group_norm(y, {.groups = 2}), {.weight = weight});
    y = resize(pad(y, {.padding = {1, 1}, .mode = PadMode::reflect}), {.size = {2, 2}});
    y = softmax(matmul(depth_to_space(y, {.block_size = 2}), weight.reshape({1, 4})));
    EXPECT_EQ(argmax(y).shape(), (Shape{0, 4, 4}));
    return sum(concat({y, y}));
  };
  const ValueAndGrad result = value_and_grad(loss, {{"weight", weight}});
  EXPECT_EQ(values(result.value), Values{0});
  EXPECT_EQ(values(result.grads.at("weight")), Values(4, 0));
  EXPECT_TRUE(std::isnan(values(mean(x))[0]));
}

TEST(Operators, NameWhatIsWrong) {
  const Tensor x = zeros({2, 3, 4, 5});
  const Tensor three = zeros({3});
  const Tensor five = zeros({5});
  EXPECT_TRUE(fails([&] { add(x, three); }, {"add: ", "[2, 3, 4, 5]", "[3]", "broadcast"}));
  EXPECT_TRUE(fails([&] { mul(x, x.cast(DType::float64)); }, {"float32", "float64"}));
  EXPECT_TRUE(fails([&] { softmax(x.cast(DType::uint8)); }, {"uint8", "cast"}));
  EXPECT_TRUE(fails([&] { relu({}); }, {"relu: input is missing"}));
  EXPECT_TRUE(fails([&] { clamp(x, {kNan}); }, {"NaN"}));
  EXPECT_TRUE(fails([&] { matmul(x, zeros({7, 5})); }, {"5 columns", "7 rows", "permute"}));
  EXPECT_TRUE(fails([&] { sum(x, {{1, -3}}); }, {"axis 1 twice"}));
  EXPECT_TRUE(fails([&] { softmax(x, {4}); }, {"softmax: ", "4"}));
  EXPECT_TRUE(fails([&] { max(zeros({0, 2})); }, {"no element"}));
  EXPECT_TRUE(fails([&] { concat({x, three}); }, {"tensor 1 is [3]"}));
  EXPECT_TRUE(fails([&] { pad(x, {.padding = 1}); }, {"[before, after]"}));
  EXPECT_TRUE(fails([&] { pad(x, {.padding = {{-2, -2}, {0, 0}}}); }, {"less than nothing"}));
  EXPECT_TRUE(fails([&] { resize(x, {.size = {4}}); }, {"size is for 1 spatial"}));
  EXPECT_TRUE(fails([&] { resize(x, {.size = {4, 4}, .align_corners = true}); }, {"alignCorners"}));
  EXPECT_TRUE(
      fails([&] { resize(x, {.size = {1LL << 40, 1LL << 40}}); }, {}, ErrorCode::out_of_memory));
  EXPECT_TRUE(fails([&] { depth_to_space(x, {.block_size = 2}); }, {"5 channels"}));
  EXPECT_TRUE(fails([&] { batch_norm(x, {}); }, {"training: true"}));
  EXPECT_TRUE(fails([&] { batch_norm(x, {.weight = three}); }, {"channelsFirst"}));
  EXPECT_TRUE(fails([&] { batch_norm(zeros({1, 5}), {.training = true}); }, {"more than one"}));
  EXPECT_TRUE(fails([&] { batch_norm(x, {.mean = five, .variance = five, .training = true}); },
                    {"share memory"}));
  EXPECT_TRUE(fails([&] { group_norm(x, {.groups = 2}); }, {"divide the 5 channels"}));
  EXPECT_TRUE(fails([&] { layer_norm(x, {.weight = three}); }, {"weight must be [5]"}));
}

}  // namespace
}  // namespace convkit::test

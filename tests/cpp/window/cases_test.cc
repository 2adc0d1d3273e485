// The calls of tests/cases, in each type, with each algorithm, on each context.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "convkit/pool.h"
#include "core/index.h"
#include "window/scene.h"

namespace convkit::test {
namespace {

using Json = nlohmann::json;

constexpr std::array kWrtNames = {"input", "weight", "bias", "depthwise", "pointwise", "kernel"};
constexpr std::array kWrtRoles = {kInput, kWeight, kBias, kWeight, kPointwise, kWeight};

/// Mistakes that C++ refuses when it compiles them.
bool is_a_compile_error(const std::string& name) {
  static const std::set<std::string> names = {
      "error: groups on depthwiseConv",  "error: stride not whole",
      "error: unknown padding",          "error: unknown layout",
      "error: unknown weightLayout",     "error: unknown activation",
      "error: unknown option",           "error: another operator's option",
      "error: window not an array",      "error: scale not whole",
      "error: activation in a gradient", "error: out in a gradient",
      "error: unknown name in wrt"};
  return names.contains(name);
}

template <class T>
concept HasGroups = requires { &T::groups; };
template <class T>
concept HasForwardOptions = requires { &T::out; } || requires { &T::activation; };
static_assert(HasGroups<ConvOptions> && !HasGroups<DepthwiseConvOptions>);
static_assert(HasForwardOptions<ConvOptions> && !HasForwardOptions<ConvBackwardOptions> &&
              !HasForwardOptions<AvgPoolBackwardOptions>);
static_assert(!std::is_convertible_v<int, decltype(MaxPoolOptions::window)>);
static_assert(!std::is_convertible_v<double, PerAxis> &&
              !std::is_convertible_v<double, PaddingSpec>);

template <class Enum>
Enum named(std::span<const char* const> names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw std::runtime_error("unknown name " + name);
  return static_cast<Enum>(found - names.begin());
}

double number(const Json& json) {
  return json.is_string() ? std::stod(json.get<std::string>()) : json.get<double>();
}
Dims dims(const Json& json) { return json.get<std::vector<std::int64_t>>(); }
PerAxis per_axis(const Json& json) {
  return json.is_array() ? PerAxis(dims(json)) : PerAxis(json.get<std::int64_t>());
}

PaddingSpec padding(const Json& json) {
  if (json.is_string()) return named<Padding>(kPaddingNames, json);
  if (json.is_number()) return json.get<std::int64_t>();
  if (json.at(0).is_number()) return dims(json);
  std::vector<PaddingSpec::Pair> pairs;
  for (const Json& pair : json) pairs.push_back({pair.at(0), pair.at(1)});
  return {pairs};
}

Values elements(const Json& json) {
  Values result;
  if (json.contains("data")) {
    for (const Json& value : json["data"]) result.push_back(number(value));
    return result;
  }
  const double start = number(json.contains("fill") ? json["fill"] : json.at("start"));
  const double step = json.value("step", 0.0);
  result.resize(detail::element_count(dims(json["shape"])));
  for (std::size_t i = 0; i < result.size(); ++i) result[i] = start + step * static_cast<double>(i);
  return result;
}

struct Expected {
  Shape shape;
  std::optional<Values> values;
};

/// A line of a file, in one type.
class Case {
 public:
  Case(const Json& json, DType dtype)
      : dtype_(dtype), tolerance_(std::max(tolerance(dtype), json.value("tolerance", 0.0))) {
    const std::string op = json["op"];
    const bool backward = op.ends_with("Backward");
    call_.op = named<Op>(kOpNames, op.substr(0, op.find("Backward")));
    const Json& args = json["args"];
    const std::size_t first = backward ? 1 : 0;
    if (backward) dy_ = read_tensor(args[0]);
    for (std::size_t i = first; i < args.size(); ++i)
      call_.tensors.at(i - first) = read_tensor(args[i]);
    for (const auto& [key, value] : json["options"].items()) read_option(key, value);
    const Json& expected = json["expected"];
    if (expected.contains("error")) {
      error_ = expected["error"];
    } else if (expected.contains("shape")) {
      read_expected(kInput, expected);
    } else {
      for (const auto& [key, value] : expected.items())
        read_expected(kWrtRoles.at(named<std::size_t>(kWrtNames, key)), value);
    }
  }

  /// Whether the type holds the case's figures.
  [[nodiscard]] bool applies() const {
    return fits_ || dtype_ == DType::float32 || dtype_ == DType::float64;
  }

  void check(Context& context) const {
    if (!error_.empty()) {
      const std::optional<Error> error = error_of([&] { run(call_, context); });
      EXPECT_EQ(error ? to_string(error->code()) : "no error", error_);
    } else if (call_.algorithm != Algorithm::automatic) {
      compare(run(call_, context));
    } else {
      for (const Algorithm algorithm : algorithms_of(call_.op)) check(algorithm, context);
    }
  }

 private:
  Tensor read_tensor(const Json& json) {
    if (json.is_null()) return {};
    const Values exact = elements(json);
    const Tensor made = tensor(exact, dims(json["shape"]), dtype_);
    fits_ = fits_ && within(made, exact, 0);
    return json.contains("permute") ? made.permute(dims(json["permute"])) : made;
  }

  void read_expected(Role role, const Json& json) {
    Expected& expected = expected_[role].emplace(Expected{dims(json["shape"]), std::nullopt});
    if (json.size() == 1) return;
    const Values& exact = expected.values.emplace(elements(json));
    fits_ = fits_ && matches(tensor(exact, expected.shape, dtype_), exact);
  }

  void read_option(const std::string& key, const Json& value) {
    if (key == "layout") {
      call_.layout = named<Layout>(std::array{"channelsLast", "channelsFirst"}, value);
    } else if (key == "bias") {
      call_.tensors[kBias] = read_tensor(value);
    } else if (key == "out") {
      out_ = read_tensor(value);
    } else if (key == "window" || key == "scale" || key == "size") {
      call_.window = dims(value);
    } else if (key == "stride") {
      call_.stride = per_axis(value);
    } else if (key == "padding") {
      call_.padding = padding(value);
    } else if (key == "dilation") {
      call_.dilation = per_axis(value);
    } else if (key == "groups") {
      call_.groups = value;
    } else if (key == "weightLayout") {
      call_.weight_layout = named<WeightLayout>(kWeightLayoutNames, value);
    } else if (key == "activation") {
      call_.activation = named<Activation>(std::array{"", "relu", "relu6"}, value);
    } else if (key == "algorithm") {
      call_.algorithm = named<Algorithm>(kAlgorithmNames, value);
    } else if (key == "outputPadding") {
      call_.output_padding = per_axis(value);
    } else if (key == "outputSize") {
      call_.output_size = dims(value);
    } else if (key == "ceilMode") {
      call_.ceil_mode = value;
    } else if (key == "countPadding") {
      call_.count_padding = value;
    } else if (key == "p") {
      call_.p = value;
    } else {
      ASSERT_EQ(key, "wrt");
      std::vector<Wrt> names;
      for (const Json& name : value) names.push_back(named<Wrt>(kWrtNames, name));
      call_.wrt = WrtSet(names);
    }
  }

  Tensors run(Call call, Context& context) const {
    if (dy_) return call.backward(dy_, context);
    if (!out_) return {call.forward(context)};
    out_.write(Values(out_.size(), -77));
    call.out = out_;
    EXPECT_EQ(call.forward(context).data<void>(), out_.data<void>());
    return {out_};
  }

  void check(Algorithm algorithm, Context& context) const {
    SCOPED_TRACE(kAlgorithmNames[static_cast<std::size_t>(algorithm)]);
    Call call = call_;
    call.algorithm = algorithm;
    const std::optional<Error> error = error_of([&] { compare(run(call, context), algorithm); });
    EXPECT_TRUE(!error || is_declined(call, *error)) << (error ? error->what() : "");
  }

  void compare(const Tensors& results, Algorithm algorithm = Algorithm::automatic) const {
    for (std::size_t role = 0; role < kRoles; ++role) {
      const std::optional<Expected>& expected = expected_[role];
      ASSERT_EQ(static_cast<bool>(results[role]), expected.has_value()) << "result " << role;
      if (!expected) continue;
      ASSERT_EQ(results[role].shape(), expected->shape);
      ASSERT_EQ(results[role].dtype(), dtype_);
      if (expected->values) compare(results[role], *expected->values, algorithm);
    }
  }

  void compare(const Tensor& result, Values exact, Algorithm algorithm) const {
    const double limit = tolerance_ * largest_finite(exact);
    const Values got = values(result);
    // Winograd may spread what is not finite over its tile, as NaN.
    const bool spreads =
        algorithm == Algorithm::winograd &&
        !std::ranges::all_of(exact, [](double value) { return std::isfinite(value); });
    for (std::size_t i = 0; i < exact.size(); ++i) {
      if (spreads && !std::isfinite(got[i])) exact[i] = got[i];
      ASSERT_TRUE(call_.op != Op::max_pool || std::isnan(exact[i]) == std::isnan(got[i]))
          << "element " << i;
    }
    EXPECT_TRUE(within(result, exact, limit));
  }

  DType dtype_;
  double tolerance_;
  bool fits_ = true;
  Call call_;
  Tensor dy_;
  Tensor out_;
  std::string error_;
  std::array<std::optional<Expected>, kRoles> expected_;
};

class Cases : public testing::TestWithParam<const char*> {};

TEST_P(Cases, GiveTheirFigures) {
  std::ifstream file(std::string("tests/cases/") + GetParam() + ".jsonl");
  ASSERT_TRUE(file) << "run the tests from the repository's root";
  int count = 0;
  for (std::string line; std::getline(file, line); ++count) {
    const Json json = Json::parse(line);
    const std::string name = json["name"];
    if (is_a_compile_error(name)) continue;
    const int failures =
        testing::UnitTest::GetInstance()->current_test_info()->result()->total_part_count();
    for (const DType dtype : kFloatTypes) {
      const Case one(json, dtype);
      if (!one.applies()) continue;
      for (Context& context : contexts()) {
        // One report for each case is enough.
        if (testing::UnitTest::GetInstance()->current_test_info()->result()->total_part_count() >
            failures)
          break;
        SCOPED_TRACE(name + ", " + to_string(dtype) + ", " + describe(context));
        one.check(context);
      }
    }
  }
  EXPECT_GT(count, 0);
}

INSTANTIATE_TEST_SUITE_P(, Cases, testing::Values("libnd4j", "pytorch", "edges"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace convkit::test

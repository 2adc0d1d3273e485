// The element-wise functions against the standard library and plain loops.
#include "math/map.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "math/engines.h"

namespace convkit::test {
namespace {

using Op = detail::ElementOp;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tensor line(const Values& given, DType dtype) { return tensor(given, {std::ssize(given)}, dtype); }

/// Arguments of every size, and those beside the places where a function changes its method, has a
/// zero or a pole, or overflows.
Values hard_arguments(DType dtype) {
  Random random(1);
  const int exponents = dtype == DType::float32 ? 120 : 1000;
  Values sizes = {
      0,      1,         0.5,          1.5,          2.5, 89.4, 710.4, 0x1p23 - 0.5, 0x1p52 - 0.5,
      3.4e38, kInfinity, std::nan(""), 0x1.f37c8ap95};
  for (int i = 0; i < 2000; ++i) {
    const auto scaled = [&](int low, int high) {
      return std::ldexp(1 + random.real(), static_cast<int>(random.between(low, high)));
    };
    sizes.insert(sizes.end(),
                 {scaled(-exponents, exponents), scaled(-4, 4), scaled(4, 30), 1 + scaled(-52, -2),
                  1 - scaled(-52, -2), std::floor(scaled(0, 22)) * 1.5707963267948966});
  }
  Values both;
  for (const double size : sizes) both.insert(both.end(), {size, -size});
  return values(line(both, dtype));
}

/// MinGW's acosh loses digits near 1, and musl's gives a number for some negative arguments.
double exact_acosh(double x) {
  if (x < 1) return std::nan("");
  return x < 2 ? std::asinh(std::sqrt((x - 1) * (x + 1))) : std::acosh(x);
}

TEST(Map, IsAccurateOverEachFunctionsWholeRange) {
  using Function = double (*)(double);
  const struct {
    Op op;
    Function reference;
    double units;
  } cases[] = {{Op::round, std::nearbyint, 0},
               {Op::floor, std::floor, 0},
               {Op::ceil, std::ceil, 0},
#ifndef __MINGW32__  // Its sine and cosine reduce large angles with too few bits of π.
               {Op::sin, std::sin, 3},
               {Op::cos, std::cos, 3},
#endif
               {Op::tan, std::tan, 4},
               {Op::asin, std::asin, 4},
               {Op::acos, std::acos, 4},
               {Op::atan, std::atan, 3},
               {Op::sinh, std::sinh, 6},
               {Op::cosh, std::cosh, 6},
               {Op::asinh, std::asinh, 4},
               {Op::acosh, exact_acosh, 4},
               {Op::atanh, std::atanh, 4},
               {Op::softsign, [](double x) { return x / (1 + std::abs(x)); }, 1},
               {Op::is_nan, [](double x) { return std::isnan(x) ? 1.0 : 0.0; }, 0},
               {Op::is_inf, [](double x) { return std::isinf(x) ? 1.0 : 0.0; }, 0}};
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Values given = hard_arguments(dtype);
    const Tensor x = line(given, dtype);
    const Tensor y = x.clone();
    const double unit = dtype == DType::float32 ? 0x1p-23 : 0x1p-52;
    for (const auto& each : cases) {
      Values exact = given;
      for (double& value : exact) value = each.reference(value);
      exact = values(line(exact, dtype));
      on_each_engine([&](Engine& engine) {
        map(engine, view_of(y), each.op, view_of(x));
        const Values got = values(y);
        for (std::size_t i = 0; i < got.size(); ++i) {
          const bool same = std::isnan(exact[i]) ? std::isnan(got[i]) : got[i] == exact[i];
          if (same || (std::isfinite(exact[i]) &&
                       std::abs(got[i] - exact[i]) <= each.units * unit * std::abs(exact[i])))
            continue;
          FAIL() << "function " << static_cast<int>(each.op) << " of " << to_string(dtype) << " "
                 << given[i] << " is " << got[i] << ", off by " << got[i] - exact[i];
        }
      });
    }
  }
}

TEST(Map, PowersAndRemaindersOfFloatsAreAccurate) {
  const Values given = hard_arguments(DType::float32);
  Random random(2);
  Values others = given;
  for (double& other : others) {
    other = random.one_in(4) ? 0.5 * static_cast<double>(random.between(-9, 9))
                             : 10 * random.real() - 5;
  }
  const Tensor a = line(given, DType::float32);
  const Tensor b = line(others, DType::float32);
  const Tensor y = a.clone();
  others = values(b);
  for (const Op op : {Op::pow, Op::fmod}) {
    Values exact = given;
    for (std::size_t i = 0; i < exact.size(); ++i) {
      exact[i] = op == Op::pow ? std::pow(given[i], others[i]) : std::fmod(given[i], others[i]);
    }
    exact = values(line(exact, DType::float32));
    on_each_engine([&](Engine& engine) {
      map(engine, view_of(y), op, view_of(a), view_of(b));
      const Values got = values(y);
      for (std::size_t i = 0; i < got.size(); ++i) {
        if (std::isnan(exact[i]) ? std::isnan(got[i]) : got[i] == exact[i]) continue;
        const double limit = (op == Op::pow ? 4 * 0x1p-23 * std::abs(exact[i]) : 0) + 0x1p-126;
        ASSERT_NEAR(got[i], exact[i], limit) << given[i] << " and " << others[i];
      }
    });
  }
}

TEST(Map, ReducesTheAngleNearestToAMultipleOfHalfPi) {
  const Tensor x = line({0x1.6ac5b262ca1ffp849}, DType::float64);
  const Tensor y = x.clone();
  on_each_engine([&](Engine& engine) {
    map(engine, view_of(y), Op::cos, view_of(x));
    EXPECT_DOUBLE_EQ(values(y)[0], -4.6871659242546276e-19);
  });
}

TEST(Map, ComparesInterpolatesAndShrinks) {
  for (const DType dtype : kFloatTypes) {
    const Tensor a = line({1, 2, 3, std::nan("")}, dtype);
    const Tensor weights = line({0, 0.25, 1, 2}, dtype);
    const Tensor y = zeros({4}, dtype);
    const Tensor mask = zeros({4}, DType::boolean);
    on_each_engine([&](Engine& engine) {
      const auto result = [&](Op op, const detail::Term& first, const detail::Term& b,
                              const detail::Term& c = {}) {
        map(engine, view_of(traits_of(op).gives_bool ? mask : y), op, first, b, c);
        return values(traits_of(op).gives_bool ? mask : y);
      };
      EXPECT_EQ(result(Op::greater_equal, view_of(a), 2), (Values{0, 1, 1, 0}));
      EXPECT_EQ(result(Op::less_equal, view_of(a), 2), (Values{1, 1, 0, 0}));
      EXPECT_EQ(result(Op::not_equal, view_of(a), 2), (Values{1, 0, 1, 1}));
      EXPECT_EQ(result(Op::lerp, 4, 8, view_of(weights)), (Values{4, 5, 8, 12}));
      EXPECT_EQ(result(Op::lerp, 1e30, 1, view_of(weights))[2], 1);
      EXPECT_EQ(result(Op::shrink, view_of(a), 2, 0.5), (Values{0, 0, 2.5, 0}));
      EXPECT_EQ(result(Op::shrink, -2, view_of(a), 0.5), (Values{-1.5, 0, 0, 0}));
    });
  }
}

TEST(Map, QuantizesBitForBitAsOnnxDoes) {
  Random random(2);
  for (int round = 0; round < 30; ++round) {
    const DType dtype = random.pick({DType::uint8, DType::int8, DType::int16, DType::uint16});
    const auto [lowest, highest] = detail::integer_range(dtype);
    const auto scale = static_cast<float>(std::exp(8 * random.real() - 6));
    const auto zero_point = static_cast<double>(random.between(lowest, highest));
    std::vector<float> given = {HUGE_VALF, -HUGE_VALF, 1e30F, -0.0F};
    for (int step = -300; step < 300; ++step) {
      const float tie = (static_cast<float>(step) + 0.5F) * scale;
      given.insert(given.end(), {tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)});
    }
    Values levels;
    std::vector<float> restored;
    for (const float value : given) {
      levels.push_back(std::clamp(std::nearbyint(value / scale) + zero_point,
                                  static_cast<double>(lowest), static_cast<double>(highest)));
      restored.push_back(static_cast<float>(levels.back() - zero_point + 0.0) * scale);
    }
    const Tensor x = tensor(given, {std::ssize(given)});
    on_each_engine([&](Engine& engine) {
      const Tensor quantized = zeros(x.shape(), dtype);
      map(engine, view_of(quantized), Op::quantize, view_of(x), scale, zero_point);
      EXPECT_EQ(values(quantized), levels);
      if (highest - lowest != 255) return;
      const Tensor y = x.clone();
      map(engine, view_of(y), Op::fake_quantize, view_of(y), scale,
          static_cast<double>(lowest) - zero_point);
      EXPECT_TRUE(same_bits(y, tensor(restored, x.shape())));
    });
  }
}

using Wide = std::int64_t;

Wide wrapping(Wide a, Wide b, Wide c) {
  return static_cast<Wide>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b) +
                           static_cast<std::uint64_t>(c));
}

const struct {
  Op op;
  Wide (*reference)(Wide a, Wide b, Wide c);
} kIntegerCases[] = {
    {Op::neg, [](Wide a, Wide, Wide) { return wrapping(a, -1, 0); }},
    {Op::abs, [](Wide a, Wide, Wide) { return wrapping(a, a < 0 ? -1 : 1, 0); }},
    {Op::sign, [](Wide a, Wide, Wide) { return std::clamp<Wide>(a, -1, 1); }},
    {Op::relu, [](Wide a, Wide, Wide) { return std::max<Wide>(a, 0); }},
    {Op::round, [](Wide a, Wide, Wide) { return a; }},
    {Op::is_nan, [](Wide, Wide, Wide) { return Wide{0}; }},
    {Op::add, [](Wide a, Wide b, Wide) { return wrapping(a, 1, b); }},
    {Op::sub, [](Wide a, Wide b, Wide) { return wrapping(b, -1, a); }},
    {Op::mul, [](Wide a, Wide b, Wide) { return wrapping(a, b, 0); }},
    {Op::div, [](Wide a, Wide b, Wide) { return b == 0 || b == -1 ? wrapping(a, b, 0) : a / b; }},
    {Op::fmod, [](Wide a, Wide b, Wide) { return b == 0 || b == -1 ? 0 : a % b; }},
    {Op::min, [](Wide a, Wide b, Wide) { return std::min(a, b); }},
    {Op::max, [](Wide a, Wide b, Wide) { return std::max(a, b); }},
    {Op::equal, [](Wide a, Wide b, Wide) { return Wide{a == b}; }},
    {Op::not_equal, [](Wide a, Wide b, Wide) { return Wide{a != b}; }},
    {Op::greater, [](Wide a, Wide b, Wide) { return Wide{a > b}; }},
    {Op::greater_equal, [](Wide a, Wide b, Wide) { return Wide{a >= b}; }},
    {Op::less, [](Wide a, Wide b, Wide) { return Wide{a < b}; }},
    {Op::less_equal, [](Wide a, Wide b, Wide) { return Wide{a <= b}; }},
    {Op::mul_add, wrapping},
    {Op::clamp, [](Wide a, Wide b, Wide c) { return std::min(std::max(a, b), c); }},
    {Op::where, [](Wide a, Wide b, Wide c) { return a != 0 ? b : c; }},
    {Op::bit_not, [](Wide a, Wide, Wide) { return ~a; }},
    {Op::bit_and, [](Wide a, Wide b, Wide) { return a & b; }},
    {Op::bit_or, [](Wide a, Wide b, Wide) { return a | b; }},
    {Op::bit_xor, [](Wide a, Wide b, Wide) { return a ^ b; }},
    {Op::shift_left, [](Wide a, Wide b, Wide) { return b < 0 || b > 63 ? 0 : a << b; }},
    {Op::shift_right, [](Wide a, Wide b, Wide) { return a >> (b < 0 || b > 63 ? 63 : b); }},
};

TEST(Map, OfIntegersWrapsAroundAndBroadcasts) {
  Random random(3);
  for (const DType dtype : kIntegerTypes) {
    for (const auto& each : kIntegerCases) {
      const Wide rows = random.between(1, 20);
      const Wide columns = random.between(1, 40);
      const Integers a = random_integers(random, rows * columns, dtype);
      const Integers b = random_integers(random, columns, dtype);
      const Integers c = random_integers(random, rows, dtype);
      Integers expected;
      for (std::size_t i = 0; i < a.size(); ++i) {
        expected.push_back(wrapped(each.reference(a[i], b[i % b.size()], c[i / b.size()]), dtype));
      }
      const Tensor y =
          zeros({rows, columns}, traits_of(each.op).gives_bool ? DType::boolean : dtype);
      on_each_engine([&](Engine& engine) {
        map(engine, view_of(y), each.op, view_of(tensor(a, y.shape(), dtype)),
            view_of(tensor(b, {columns}, dtype)), view_of(tensor(c, {rows, 1}, dtype)));
        EXPECT_EQ(y.to_vector<Wide>(), expected) << static_cast<int>(each.op) << to_string(dtype);
      });
    }
  }
}

TEST(Map, OfIntegersComputesEveryFunction) {
  const Values a = {1, 2, 3, 9};
  for (int number = 0; number <= static_cast<int>(Op::hard_swish_derivative); ++number) {
    const auto op = static_cast<Op>(number);
    // These have no float form, and the test above has them.
    if (op >= Op::bit_not && op <= Op::shift_right) continue;
    on_each_engine([&](Engine& engine) {
      const auto from = [&](DType dtype) {
        const Tensor y = zeros({4}, DType::int32);
        map(engine, view_of(y), op, view_of(tensor(a, {4}, dtype)), 2, 3);
        return values(y);
      };
      EXPECT_EQ(from(DType::int32), from(DType::float64)) << number;
    });
  }
}

TEST(Map, ComparesIntegersWithAnyNumber) {
  const Tensor x = line({0, 1, 0x1p31 - 1}, DType::int32);
  const Tensor mask = zeros({3}, DType::boolean);
  on_each_engine([&](Engine& engine) {
    for (const auto& [bound, below] : {std::pair(0.5, Values{1, 0, 0}),
                                       {0x1p31, {1, 1, 1}},
                                       {kInfinity, {1, 1, 1}},
                                       {std::nan(""), {0, 0, 0}}}) {
      map(engine, view_of(mask), Op::less, view_of(x), bound);
      EXPECT_EQ(values(mask), below) << bound;
    }
  });
}

}  // namespace
}  // namespace convkit::test

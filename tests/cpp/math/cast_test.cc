// Conversions to and from the integer types, saturating and wrapping.
#include <algorithm>
#include <cmath>

#include "core/copy.h"
#include "math/engines.h"
#include "support/placed.h"

namespace convkit::test {
namespace {

using detail::integer_range;

TEST(IntegerCast, KnowsEachRange) {
  EXPECT_EQ(integer_range(DType::int8).lowest, -128);
  EXPECT_EQ(integer_range(DType::uint8).highest, 255);
  EXPECT_EQ(integer_range(DType::int16).highest, 32767);
  EXPECT_EQ(integer_range(DType::uint16).highest, 65535);
  EXPECT_EQ(integer_range(DType::int64).lowest, INT64_MIN);
  EXPECT_EQ(tensor(std::vector<std::int8_t>{-1}, {1}).dtype(), DType::int8);
  EXPECT_EQ(tensor(std::vector<std::int16_t>{-1}, {1}).dtype(), DType::int16);
  EXPECT_EQ(values(tensor(std::vector<std::uint16_t>{65535}, {1})), Values{65535});
}

TEST(IntegerCast, SaturatesOrWrapsBetweenAnyTwo) {
  Random random(1);
  for (const DType from : kIntegerTypes) {
    for (const DType to : kIntegerTypes) {
      SCOPED_TRACE(std::string(to_string(from)) + " to " + to_string(to));
      const Shape shape = {random.between(1, 3), random.between(1, 700)};
      const Integers given = random_integers(random, shape[0] * shape[1], from);
      const Placed x(random, static_cast<Placement>(random.between(0, 3)), shape, from);
      const Placed y(random, static_cast<Placement>(random.between(0, 3)), shape, to);
      x.tensor().write(given);
      Integers held;
      Integers low_bits;
      Values truth;
      for (const std::int64_t value : given) {
        held.push_back(std::clamp(value, integer_range(to).lowest, integer_range(to).highest));
        low_bits.push_back(wrapped(value, to));
        truth.push_back(value != 0 ? 1 : 0);
      }
      on_each_engine([&](Engine& engine) {
        copy(engine, view_of(y.tensor()), view_of(x.tensor()));
        EXPECT_EQ(y.tensor().to_vector<std::int64_t>(), held);
        copy_wrapping(engine, view_of(y.tensor()), view_of(x.tensor()));
        EXPECT_EQ(y.tensor().to_vector<std::int64_t>(), low_bits);
        const Tensor mask = zeros(shape, DType::boolean);
        copy_wrapping(engine, view_of(mask), view_of(x.tensor()));
        EXPECT_EQ(values(mask), truth);
      });
      EXPECT_EQ(values(x.tensor()), Values(given.begin(), given.end()));
      EXPECT_TRUE(y.only_elements_were_written());
    }
  }
}

TEST(IntegerCast, TruncatesAndSaturatesFloatsEitherWay) {
  Random random(2);
  Values given = {std::nan(""), HUGE_VAL, -HUGE_VAL, -0.5, 127.5, -128.5, 65535.5};
  while (given.size() < 333)
    given.push_back(std::ldexp(random.real() - 0.5, random.pick({2, 9, 17, 33})));
  for (const DType from : kFloatTypes) {
    const Tensor x = tensor(given, {333}, from);
    for (const DType to : kIntegerTypes) {
      Values expected = values(x);
      for (double& value : expected) {
        value = std::isnan(value) ? 0
                                  : std::clamp(std::trunc(value) + 0.0,
                                               static_cast<double>(integer_range(to).lowest),
                                               static_cast<double>(integer_range(to).highest));
      }
      on_each_engine([&](Engine& engine) {
        const Tensor y = zeros({333}, to);
        copy_wrapping(engine, view_of(y), view_of(x));
        EXPECT_EQ(values(y), expected) << to_string(from) << " to " << to_string(to);
        EXPECT_TRUE(same_bits(x.cast(to), y));
        EXPECT_TRUE(same_bits(y.cast(from), tensor(expected, {333}, from)));
      });
    }
  }
}

}  // namespace
}  // namespace convkit::test

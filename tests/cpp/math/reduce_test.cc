// Products, integer reductions, argmin and cumulative sums, against plain loops.
#include "math/reduce.h"

#include <algorithm>
#include <cmath>

#include "math/engines.h"
#include "math/scan.h"
#include "support/placed.h"

namespace convkit::test {
namespace {

using detail::Reduction;

Shape random_shape(Random& random) {
  Shape shape = {random.between(1, 12), random.between(1, 12), random.between(1, 12)};
  if (random.one_in(3))
    shape[static_cast<std::size_t>(random.between(0, 2))] = random.between(60, 300);
  return shape;
}

Placement any_placement(Random& random) { return static_cast<Placement>(random.between(0, 3)); }

/// The elements of a row-major array of three axes, grouped by the result that they reduce to.
template <class T>
std::vector<std::vector<T>> groups(const std::vector<T>& x, const Shape& shape, const Shape& kept) {
  std::vector<std::vector<T>> found(static_cast<std::size_t>(kept[0] * kept[1] * kept[2]));
  for (std::int64_t i = 0; i < std::ssize(x); ++i) {
    const std::int64_t row =
        i / shape[2] / shape[1] % kept[0] * kept[1] + i / shape[2] % shape[1] % kept[1];
    found[row * kept[2] + i % shape[2] % kept[2]].push_back(x[i]);
  }
  return found;
}

TEST(Reduce, IsExactForIntegers) {
  Random random(1);
  for (int round = 0; round < 90 && !HasFailure(); ++round) {
    const DType dtype = kIntegerTypes[round % 6];
    const auto reduction = random.pick(
        {Reduction::sum, Reduction::mean, Reduction::max, Reduction::min, Reduction::product});
    const Shape shape = random_shape(random);
    Shape kept = shape;
    for (std::int64_t& size : kept) size = random.one_in(2) ? 1 : size;
    Integers given = random_integers(random, shape[0] * shape[1] * shape[2], dtype);
    for (std::int64_t& value : given) value |= reduction == Reduction::product ? 1 : 0;
    Integers expected;
    for (const Integers& group : groups(given, shape, kept)) {
      std::uint64_t total = reduction == Reduction::product ? 1 : 0;
      for (const std::uint64_t value : group)
        total = reduction == Reduction::product ? total * value : total + value;
      auto result = static_cast<std::int64_t>(total);
      if (reduction == Reduction::mean) result /= std::ssize(group);
      if (reduction == Reduction::max) result = std::ranges::max(group);
      if (reduction == Reduction::min) result = std::ranges::min(group);
      expected.push_back(wrapped(result, dtype));
    }
    const Placed x(random, any_placement(random), shape, dtype);
    const Placed y(random, any_placement(random), kept, dtype);
    x.tensor().write(given);
    on_each_engine([&](Engine& engine) {
      reduce(engine, reduction, view_of(y.tensor()), view_of(x.tensor()));
      EXPECT_EQ(y.tensor().to_vector<std::int64_t>(), expected) << round;
    });
    EXPECT_TRUE(y.only_elements_were_written());
  }
}

TEST(Reduce, MultipliesFloats) {
  Random random(2);
  for (int round = 0; round < 24; ++round) {
    const Tensor x = random_tensor(random, random_shape(random), kFloatTypes[round % 4], 0.9, 1.1);
    Shape kept = x.shape();
    for (std::int64_t& size : kept) size = random.one_in(2) ? 1 : size;
    Values expected;
    for (const Values& group : groups(values(x), x.shape(), kept)) {
      expected.push_back(1);
      for (const double value : group) expected.back() *= value;
    }
    const Tensor y = zeros(kept, round % 4 == 1 ? DType::float64 : DType::float32);
    on_each_engine([&](Engine& engine) {
      reduce(engine, Reduction::product, view_of(y), view_of(x));
      EXPECT_TRUE(matches(y, expected)) << round;
    });
  }
  on_each_engine([&](Engine& engine) {
    const Tensor y = zeros({1});
    reduce(engine, Reduction::product, view_of(y), view_of(zeros({0})));
    EXPECT_EQ(values(y), Values{1});
  });
}

TEST(Reduce, FindsTheFirstOrLastExtreme) {
  Random random(3);
  for (int round = 0; round < 64 && !HasFailure(); ++round) {
    const DType dtype = random.pick({DType::float32, DType::int8, DType::int32, DType::int64});
    const Shape shape = random_shape(random);
    const auto axis = static_cast<std::size_t>(random.between(0, 2));
    const bool smallest = round % 2 == 0;
    const bool last = round % 4 < 2;
    Shape kept = shape;
    kept[axis] = 1;
    // Neighbours this large are equal as floats.
    const std::int64_t base = dtype == DType::int64   ? 1LL << 60
                              : dtype == DType::int32 ? 1 << 30
                                                      : 0;
    Integers given(static_cast<std::size_t>(shape[0] * shape[1] * shape[2]));
    for (std::int64_t& value : given) value = base + random.between(-9, 9);
    Integers expected;
    for (Integers group : groups(given, shape, kept)) {
      if (last) std::ranges::reverse(group);
      const auto at =
          (smallest ? std::ranges::min_element(group) : std::ranges::max_element(group)) -
          group.begin();
      expected.push_back(last ? shape[axis] - 1 - at : at);
    }
    const Tensor y = zeros(kept, DType::int64);
    on_each_engine([&](Engine& engine) {
      (smallest ? detail::arg_min : detail::arg_max)(
          engine, view_of(y), view_of(tensor(given, shape, dtype)), axis, last);
      EXPECT_EQ(y.to_vector<std::int64_t>(), expected) << round;
    });
  }
}

TEST(CumulativeSum, RunsEitherWayAlongAnyAxis) {
  Random random(4);
  for (int round = 0; round < 80 && !HasFailure(); ++round) {
    const DType dtype = random.pick({DType::float32, DType::float64, DType::int16, DType::int64});
    const Shape shape = round < 4 ? Shape{1, 5000, 1} : random_shape(random);
    const auto axis = static_cast<std::size_t>(round < 4 ? 1 : random.between(0, 2));
    const bool exclusive = round % 2 == 0;
    const bool reverse = round % 4 < 2;
    const Integers given = random_integers(random, shape[0] * shape[1] * shape[2],
                                           detail::is_float(dtype) ? DType::int8 : dtype);
    const std::int64_t stride = axis == 2 ? 1 : axis == 1 ? shape[2] : shape[1] * shape[2];
    Integers expected = given;
    for (std::int64_t first = 0; first < std::ssize(given); ++first) {
      std::uint64_t total = 0;
      for (std::int64_t k = 0; k < shape[axis] && first / stride % shape[axis] == 0; ++k) {
        const std::int64_t at = first + stride * (reverse ? shape[axis] - 1 - k : k);
        const std::uint64_t next = total + static_cast<std::uint64_t>(given[at]);
        expected[at] = wrapped(static_cast<std::int64_t>(exclusive ? total : next), dtype);
        total = next;
      }
    }
    const Placed x(random, any_placement(random), shape, dtype);
    const Placed other(random, any_placement(random), shape, dtype);
    const Placed& y = random.one_in(3) ? x : other;
    on_each_engine([&](Engine& engine) {
      x.tensor().write(given);
      cumulative_sum(engine, view_of(y.tensor()), view_of(x.tensor()), axis, exclusive, reverse);
      EXPECT_EQ(y.tensor().to_vector<std::int64_t>(), expected) << round;
    });
    EXPECT_TRUE(y.only_elements_were_written());
  }
}

}  // namespace
}  // namespace convkit::test

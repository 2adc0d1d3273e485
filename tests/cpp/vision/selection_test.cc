// TopK, non-maximum suppression, NonZero and Unique against the standard library's sorts and maps.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "math/nonzero.h"
#include "math/suppression.h"
#include "math/top_k.h"
#include "math/unique.h"
#include "vision/views.h"

namespace convkit::test {
namespace {

/// The positions of `row` in sorted order, where NaN is the largest value.
std::vector<std::size_t> sorted_positions(const Values& row, bool descending) {
  std::vector<std::size_t> order(row.size());
  std::iota(order.begin(), order.end(), 0);
  const auto less = [](double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
    if (less(row[a], row[b])) return !descending;
    return less(row[b], row[a]) ? descending : a < b;
  });
  return order;
}

TEST(TopK, MatchesAStableSort) {
  Random random(1);
  for (int round = 0; round < 300; ++round) {
    const auto axis = static_cast<std::size_t>(random.between(0, 2));
    Shape shape = {random.between(1, 3), random.between(1, 2), random.between(1, 2)};
    shape[axis] = random.between(1, random.pick({5, 100, 1500}));
    Shape kept = shape;
    kept[axis] =
        random.between(0, random.one_in(2) ? shape[axis] : std::min<Index>(shape[axis], 9));
    const DType dtype = random.pick({DType::float32, DType::float32, DType::float64, DType::float16,
                                     DType::int64, DType::uint8});
    Values numbers(static_cast<std::size_t>(detail::element_count(shape)));
    const Index style = random.between(0, 3);
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const std::array styles = {
          2000 * random.real() - 1000, static_cast<double>(random.between(-3, 3)),
          static_cast<double>(i),
          random.pick<double>({0.0, -0.0, NAN, -NAN, INFINITY, -INFINITY, 1e-40, -1e-40, 1})};
      numbers[i] = styles[static_cast<std::size_t>(style)];
    }
    const Tensor x = shuffled(random, tensor(numbers, shape, dtype));
    numbers = values(x);
    const bool largest = random.one_in(2);
    const Tensor top = shuffled(random, zeros(kept, dtype));
    const Tensor indices = shuffled(random, zeros(kept, DType::int64));
    with_engine(any_context(random), [&](Engine& engine) {
      detail::top_k(engine, view_of(top), view_of(indices), view_of(x), axis, largest);
    });

    Values expected_top(static_cast<std::size_t>(top.size()));
    Values expected_indices = expected_top;
    for (std::size_t i = 0; i < expected_top.size(); ++i) {
      Dims at = coordinates_of(i, kept);
      if (at[axis] != 0) continue;
      Values row;
      for (; at[axis] < shape[axis]; ++at[axis]) row.push_back(numbers[flat_of(at, shape)]);
      const std::vector<std::size_t> order = sorted_positions(row, largest);
      for (at[axis] = 0; at[axis] < kept[axis]; ++at[axis]) {
        const std::size_t position = order[static_cast<std::size_t>(at[axis])];
        expected_top[flat_of(at, kept)] = row[position];
        expected_indices[flat_of(at, kept)] = static_cast<double>(position);
      }
    }
    ASSERT_TRUE(within(indices, expected_indices, 0)) << round;
    ASSERT_TRUE(within(top, expected_top, 0)) << round;
  }
}

double intersection_over_union(const double* a, const double* b, bool centered) {
  std::array<double, 3> areas = {1, 1, 1};
  for (int axis = 0; axis < 2; ++axis) {
    const auto ends = [&](const double* box) -> std::pair<double, double> {
      if (centered) return {box[axis] - box[axis + 2] / 2, box[axis] + box[axis + 2] / 2};
      return std::minmax(box[axis], box[axis + 2]);
    };
    const auto [a_low, a_high] = ends(a);
    const auto [b_low, b_high] = ends(b);
    areas[0] *= a_high - a_low;
    areas[1] *= b_high - b_low;
    areas[2] *= std::max(0.0, std::min(a_high, b_high) - std::max(a_low, b_low));
  }
  return areas[2] == 0 ? 0 : areas[2] / (areas[0] + areas[1] - areas[2]);
}

TEST(Suppression, MatchesTheGreedyDefinition) {
  Random random(2);
  for (int round = 0; round < 150; ++round) {
    const Index images = random.between(1, 2);
    const Index classes = random.between(1, 3);
    const Index count = random.between(0, random.pick({6, 300}));
    const Tensor boxes = random_integers(random, {images, count, 4}, DType::float32, 0, 12);
    Values numbers =
        values(random_integers(random, {images, classes, count}, DType::float32, -20, 20));
    for (double& score : numbers) score = random.one_in(30) ? NAN : score;
    const Tensor scores =
        shuffled(random, tensor(numbers, {images, classes, count}, DType::float32));
    detail::SuppressionSpec spec = {.max_per_class = random.pick<Index>({0, 1, 5, 20, INT64_MAX}),
                                    .iou_threshold = random.pick({0.0F, 0.125F, 0.5F, 1.0F}),
                                    .centered = random.one_in(2)};
    if (random.one_in(2)) spec.score_threshold = static_cast<float>(random.between(-20, 20));

    const Values corners = values(boxes);
    Values expected;
    for (Index list = 0; list < images * classes; ++list) {
      const Values row(numbers.begin() + list * count, numbers.begin() + (list + 1) * count);
      const Index image = list / classes;
      const double* own = corners.data() + image * count * 4;
      std::vector<std::size_t> kept;
      for (const std::size_t box : sorted_positions(row, true)) {
        const auto overlaps = [&](std::size_t other) {
          return intersection_over_union(own + 4 * box, own + 4 * other, spec.centered) >
                 spec.iou_threshold;
        };
        if (std::ssize(kept) < spec.max_per_class &&
            row[box] > spec.score_threshold.value_or(-INFINITY) &&
            std::ranges::none_of(kept, overlaps)) {
          kept.push_back(box);
          expected.insert(expected.end(),
                          {static_cast<double>(image), static_cast<double>(list % classes),
                           static_cast<double>(box)});
        }
      }
    }
    with_engine(any_context(random), [&](Engine& engine) {
      EXPECT_EQ(values(suppress_boxes(engine, view_of(boxes), view_of(scores), spec)), expected)
          << round;
    });
  }
}

TEST(NonZero, ListsCoordinatesInRowMajorOrder) {
  Random random(3);
  for (int round = 0; round < 100; ++round) {
    Shape shape;
    for (Index rank = random.between(0, 3); rank > 0; --rank)
      shape.push_back(random.between(0, 12));
    Values numbers(static_cast<std::size_t>(detail::element_count(shape)));
    const Index rarity = random.pick({1, 2, 60});
    for (double& number : numbers) {
      number = random.one_in(rarity) ? random.pick<double>({1, -2, 0.25, NAN}) : -0.0;
    }
    const Tensor x = shuffled(
        random,
        tensor(numbers, shape, random.pick({DType::float32, DType::int64, DType::boolean})));
    numbers = values(x);
    Values expected;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      for (std::size_t i = 0; i < numbers.size(); ++i) {
        if (numbers[i] != 0)
          expected.push_back(static_cast<double>(coordinates_of(i, shape)[axis]));
      }
    }
    with_engine(any_context(random), [&](Engine& engine) {
      const Tensor found = detail::find_nonzero(engine, view_of(x));
      EXPECT_EQ(found.shape(),
                Shape({std::ssize(shape), std::ssize(numbers) - std::ranges::count(numbers, 0)}));
      EXPECT_EQ(values(found), expected) << round;
    });
  }
}

TEST(Unique, GroupsEqualSlices) {
  Random random(4);
  for (int round = 0; round < 100; ++round) {
    const auto axis = static_cast<std::size_t>(random.between(0, 2));
    Shape shape = {random.between(1, 2), random.between(1, 2), random.between(1, 2)};
    shape[axis] = random.between(0, 150);
    const Tensor x =
        random_integers(random, shape, random.pick({DType::float32, DType::int32}), -1, 1);
    const bool sorted = random.one_in(2);
    const Values numbers = values(x);
    std::vector<Values> slices(static_cast<std::size_t>(shape[axis]));
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      slices[static_cast<std::size_t>(coordinates_of(i, shape)[axis])].push_back(numbers[i]);
    }
    std::map<Values, Values> members;
    for (std::size_t i = 0; i < slices.size(); ++i)
      members[slices[i]].push_back(static_cast<double>(i));
    std::vector<Values> groups;
    groups.reserve(members.size());
    for (const auto& [slice, group] : members) groups.push_back(group);
    if (!sorted) std::ranges::sort(groups);
    Values first;
    Values counts;
    Values inverse(slices.size());
    for (const Values& group : groups) {
      for (const double i : group)
        inverse[static_cast<std::size_t>(i)] = static_cast<double>(first.size());
      first.push_back(group[0]);
      counts.push_back(static_cast<double>(group.size()));
    }
    with_engine(any_context(random), [&](Engine& engine) {
      const detail::UniqueSlices found = find_unique(engine, view_of(x), axis, sorted);
      EXPECT_EQ(values(found.first), first) << round;
      EXPECT_EQ(values(found.inverse), inverse) << round;
      EXPECT_EQ(values(found.counts), counts) << round;
    });
  }
}

TEST(Unique, JoinsNaNsAndBothZeros) {
  const Tensor x = tensor({NAN, 0.0, -1, -0.0, -NAN}, {5});
  with_engine(contexts().front(), [&](Engine& engine) {
    EXPECT_EQ(values(find_unique(engine, view_of(x), 0, true).inverse), Values({2, 1, 0, 1, 2}));
  });
}

}  // namespace
}  // namespace convkit::test

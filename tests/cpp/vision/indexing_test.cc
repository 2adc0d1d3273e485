// Gathers and scatters against ONNX's formulas, element by element.
#include "math/indexing.h"

#include <algorithm>
#include <cmath>

#include "vision/views.h"

namespace convkit::test {
namespace {

using detail::Indexing;
using detail::joined;
using detail::part;
using detail::ScatterReduction;
using Kind = Indexing::Kind;

struct Problem {
  Indexing indexing;
  Shape table;
  Shape list;
  Tensor indices;
};

Shape random_shape(Random& random, Index rank) {
  Shape shape;
  for (Index i = 0; i < rank; ++i) shape.push_back(random.between(1, 4));
  if (rank > 0 && random.one_in(3)) {
    shape[static_cast<std::size_t>(random.between(0, rank - 1))] = random.between(5, 40);
  }
  return shape;
}

Problem random_problem(Random& random) {
  const Index rank = random.between(1, 4);
  const Shape table = random_shape(random, rank);
  const Indexing indexing = {random.pick({Kind::slices, Kind::elements, Kind::coordinates}),
                             static_cast<std::size_t>(random.between(0, rank - 1))};
  Shape shape = random_shape(random, random.between(0, 2));
  Index size = table[indexing.axis];
  if (indexing.kind == Kind::elements) {
    shape = table;
    for (Index& length : shape) length = random.between(1, length);
    shape[indexing.axis] = random.between(1, 9);
  } else if (indexing.kind == Kind::coordinates) {
    const Index count = random.between(1, rank - static_cast<Index>(indexing.axis));
    shape = joined(joined(part(table, 0, indexing.axis), shape), {count});
    size = std::ranges::min(
        part(table, indexing.axis, indexing.axis + static_cast<std::size_t>(count)));
  }
  Tensor indices =
      random_integers(random, shape, random.pick({DType::int32, DType::int64}), -size, size - 1);
  if (!shape.empty() && random.one_in(4)) {
    detail::View repeated = view_of(indices);
    repeated.strides[static_cast<std::size_t>(random.between(0, std::ssize(shape) - 1))] = 0;
    indices = detail::alias(indices, repeated);
  }
  return {indexing, table, indexing.list_shape(table, shape), indices};
}

/// For each element of the list, the element of the table that it belongs to.
std::vector<std::size_t> sources(const Problem& problem) {
  const Values indices = values(problem.indices);
  const Shape& shape = problem.indices.shape();
  const std::size_t axis = problem.indexing.axis;
  const auto index = [&](const Dims& at) {
    return static_cast<Index>(indices[flat_of(at, shape)]);
  };
  std::vector<std::size_t> found(static_cast<std::size_t>(detail::element_count(problem.list)));
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Dims at = coordinates_of(i, problem.list);
    Dims source = part(at, 0, axis);
    std::size_t rest = axis + 1;
    if (problem.indexing.kind == Kind::slices) {
      rest = axis + shape.size();
      source.push_back(index(part(at, axis, rest)));
    } else if (problem.indexing.kind == Kind::elements) {
      source.push_back(index(at));
    } else {
      rest = shape.size() - 1;
      for (Index k = 0; k < shape.back(); ++k) {
        source.push_back(index(joined(part(at, 0, rest), {k})));
      }
    }
    source = joined(source, part(at, rest));
    for (std::size_t a = 0; a < source.size(); ++a) {
      if (source[a] < 0) source[a] += problem.table[a];
    }
    found[i] = flat_of(source, problem.table);
  }
  return found;
}

void check_gather(Random& random, const Problem& problem, DType dtype, Context& context) {
  const Tensor x = random_integers(random, problem.table, dtype, 0, 200);
  const Tensor y = shuffled(random, zeros(problem.list, dtype));
  with_engine(context, [&](Engine& engine) {
    gather(engine, problem.indexing, view_of(y), view_of(x), view_of(problem.indices));
  });
  const Values table = values(x);
  Values expected;
  for (const std::size_t source : sources(problem)) expected.push_back(table[source]);
  ASSERT_TRUE(within(y, expected, 0));
}

void check_scatter(Random& random, const Problem& problem, DType dtype, ScatterReduction reduction,
                   Context& context) {
  const Index most = reduction == ScatterReduction::mul ? 1 : 50;
  const Tensor y = random_integers(random, problem.table, dtype, -9, 9);
  const Tensor updates = random_integers(random, problem.list, dtype, -most, most);
  Values expected = values(y);
  const Values list = values(updates);
  const std::vector<std::size_t> targets = sources(problem);
  for (std::size_t i = 0; i < list.size(); ++i) {
    double& old = expected[targets[i]];
    const std::array results = {list[i], old + list[i], old * list[i], std::min(old, list[i]),
                                std::max(old, list[i])};
    old = results[static_cast<std::size_t>(reduction)];
  }
  with_engine(context, [&](Engine& engine) {
    scatter(engine, problem.indexing, reduction, view_of(y), view_of(problem.indices),
            view_of(updates));
  });
  ASSERT_TRUE(within(y, values(tensor(expected, problem.table, dtype)), 0));
}

TEST(Indexing, GathersAnyTypeInAnyLayout) {
  Random random(1);
  for (int round = 0; round < 600 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    check_gather(random, random_problem(random),
                 random.pick({DType::uint8, DType::float16, DType::float32, DType::int64}),
                 any_context(random));
  }
}

TEST(Indexing, ScattersInRowMajorOrderWithEachReduction) {
  Random random(2);
  for (int round = 0; round < 600 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    check_scatter(random, random_problem(random),
                  random.pick({DType::int32, DType::float16, DType::float32, DType::float64}),
                  static_cast<ScatterReduction>(random.between(0, 4)), any_context(random));
  }
}

/// Replaces the indices by ones that advance evenly, and says whether all of them are in range.
bool make_even(Random& random, Problem& problem) {
  const Shape shape = problem.indices.shape();
  const bool tuples = problem.indexing.kind == Kind::coordinates;
  std::vector<Dims> terms(tuples ? static_cast<std::size_t>(shape.back()) : 1);
  for (Dims& steps : terms) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) steps.push_back(random.between(-1, 1));
  }
  Values indices(static_cast<std::size_t>(problem.indices.size()));
  bool in_range = true;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const Index size = problem.table[problem.indexing.axis + i % terms.size()];
    const Dims at = coordinates_of(i, shape);
    Index index = size / 2;
    for (std::size_t axis = 0; axis + (tuples ? 1 : 0) < shape.size(); ++axis) {
      index += at[axis] * terms[i % terms.size()][axis];
    }
    const bool inside = index >= 0 && index < size;
    indices[i] = static_cast<double>(!inside ? size : random.one_in(2) ? index : index - size);
    in_range = in_range && inside;
  }
  problem.indices = shuffled(random, tensor(indices, shape, DType::int32));
  return in_range;
}

TEST(Indexing, EvenIndicesAreAViewOfTheTable) {
  Random random(4);
  for (int round = 0; round < 900 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    Problem problem = random_problem(random);
    const bool is_random = round % 3 == 0;
    const bool is_even = !is_random && make_even(random, problem);
    std::optional<detail::EvenIndices> even;
    with_engine(contexts()[0], [&](Engine& engine) {
      even = detail::EvenIndices::find(engine, problem.indexing, problem.table,
                                       view_of(problem.indices));
    });
    ASSERT_TRUE(is_random || even.has_value() == is_even);
    if (!even) continue;
    const Tensor x = random_integers(random, problem.table, DType::float32, 0, 9999);
    const Values table = values(x);
    Values expected;
    for (const std::size_t source : sources(problem)) expected.push_back(table[source]);
    EXPECT_TRUE(within(detail::alias(x, even->list_in(view_of(x), problem.list)), expected, 0));
  }
}

TEST(Indexing, LargeCallsShareThreads) {
  Random random(3);
  const std::array problems = {
      Problem{
          {Kind::slices, 0}, {50}, {40000}, random_integers(random, {40000}, DType::int64, 0, 49)},
      Problem{{Kind::slices, 0},
              {5, 3000},
              {45, 3000},
              random_integers(random, {45}, DType::int64, 0, 4)},
      Problem{{Kind::elements, 1},
              {100, 7},
              {100, 400},
              random_integers(random, {100, 400}, DType::int32, 0, 6)}};
  for (const Problem& problem : problems) {
    check_gather(random, problem, DType::float32, contexts().back());
    for (const auto reduction : {ScatterReduction::none, ScatterReduction::add}) {
      check_scatter(random, problem, DType::float32, reduction, contexts().back());
    }
  }
}

TEST(Indexing, AnIndexOutOfRangeIsNamedAndChangesNothing) {
  const Tensor x = zeros({2, 3});
  for (const Index bad : {Index{3}, Index{-4}, INT64_MAX, INT64_MIN}) {
    const Tensor indices = tensor(std::array<Index, 2>{0, bad}, {2});
    const Tensor list = tensor({1, 2, 3, 4}, {2, 2});
    const std::string message = "index " + std::to_string(bad) + " is outside axis 1 of [2, 3]";
    with_engine(contexts().back(), [&](Engine& engine) {
      const Indexing columns = {Kind::slices, 1};
      EXPECT_TRUE(
          fails([&] { gather(engine, columns, view_of(list), view_of(x), view_of(indices)); },
                {message.c_str()}));
      EXPECT_TRUE(fails(
          [&] {
            scatter(engine, columns, ScatterReduction::add, view_of(x), view_of(indices),
                    view_of(list));
          },
          {message.c_str()}));
    });
    EXPECT_EQ(values(x), Values(6, 0));
  }
}

TEST(Indexing, RefusesIndicesOfTheWrongShape) {
  const auto refuses = [](Indexing indexing, const Shape& indices, const char* words) {
    return fails([&] { static_cast<void>(indexing.list_shape({2, 3}, indices)); }, {words});
  };
  EXPECT_TRUE(refuses({Kind::elements, 1}, {2}, "rank"));
  EXPECT_TRUE(refuses({Kind::elements, 1}, {3, 3}, "no larger"));
  EXPECT_TRUE(refuses({Kind::coordinates, 0}, {3}, "1 to 2 coordinates"));
  EXPECT_TRUE(refuses({Kind::coordinates, 0}, {4, 0}, "1 to 2 coordinates"));
  EXPECT_TRUE(refuses({Kind::coordinates, 1}, {3, 1}, "batch"));
}

}  // namespace
}  // namespace convkit::test

// Grid sampling and RoiAlign against their formulas. Input gradients are held to be the adjoints,
// and the grid's gradient to finite differences.
#include <algorithm>
#include <cmath>

#include "math/grid_sample.h"
#include "math/roi_align.h"
#include "vision/views.h"

namespace convkit::test {
namespace {

using detail::GridSampling;
using detail::joined;
using detail::part;
using detail::RoiSampling;
using detail::SampleEdge;
using detail::SampleFilter;
using Units = GridSampling::Units;

/// The weight of a pixel at `distance` from the point.
double filter_weight(SampleFilter filter, double distance) {
  const double d = std::abs(distance);
  if (filter == SampleFilter::linear) return std::max(0.0, 1 - d);
  const double a = -0.75;
  if (d <= 1) return (a + 2) * d * d * d - (a + 3) * d * d + 1;
  return d < 2 ? a * d * d * d - 5 * a * d * d + 8 * a * d - 4 * a : 0;
}

/// The pixel that stands in for `pixel`, or -1 for a zero.
Index padded_pixel(SampleEdge edge, Index pixel, Index size) {
  if (edge == SampleEdge::zeros) return pixel >= 0 && pixel < size ? pixel : -1;
  if (edge == SampleEdge::border || size == 1) return std::clamp<Index>(pixel, 0, size - 1);
  const Index repeat = edge == SampleEdge::symmetric ? 1 : 0;
  while (pixel < 0 || pixel >= size) {
    pixel = pixel < 0 ? -pixel - repeat : 2 * (size - 1) - pixel + repeat;
  }
  return pixel;
}

/// The sample of the part of `x` whose coordinates start with `at`.
double sample(const GridSampling& sampling, const Values& x, const Shape& shape, const Dims& at,
              const double* point) {
  if (at.size() == shape.size()) return x[flat_of(at, shape)];
  const auto size = static_cast<double>(shape[at.size()]);
  double position = point[shape.size() - 1 - at.size()];
  if (sampling.units == Units::edges) position = ((position + 1) * size - 1) / 2;
  if (sampling.units == Units::centers) position = (position + 1) / 2 * (size - 1);
  double sum = 0;
  for (Index step = -1; step <= 2; ++step) {
    const double pixel = std::floor(position) + static_cast<double>(step);
    const double weight = sampling.filter != SampleFilter::nearest
                              ? filter_weight(sampling.filter, pixel - position)
                          : pixel == std::nearbyint(position) ? 1
                                                              : 0;
    const Index source = padded_pixel(sampling.edge, static_cast<Index>(pixel), shape[at.size()]);
    if (source >= 0 && weight != 0) {
      sum += weight * sample(sampling, x, shape, joined(at, {source}), point);
    }
  }
  return sum;
}

struct GridProblem {
  GridProblem(Random& random, DType dtype)
      : sampling{static_cast<SampleFilter>(random.between(0, 2)),
                 static_cast<SampleEdge>(random.between(0, 3)),
                 static_cast<Units>(random.between(0, 2))} {
    const Index rank = random.between(1, 3);
    Shape shape = {random.between(1, 2), random.pick({1, 3, 4, rank == 3 ? 5 : 21})};
    Shape points = {shape[0]};
    for (Index i = 0; i < rank; ++i) {
      shape.push_back(random.between(1, 6));
      points.push_back(random.between(1, rank == 1 ? 300 : rank == 2 ? 9 : 3));
    }
    x = shuffled(random, random_tensor(random, shape, dtype));
    grid = shuffled(random, random_tensor(random, joined(points, {rank}), dtype, -2.5, 3.5));
    result = joined(part(shape, 0, 2), part(points, 1));
  }

  [[nodiscard]] Values reference(const Values& coordinates) const {
    const Values image = values(x);
    Values y(static_cast<std::size_t>(detail::element_count(result)));
    for (std::size_t i = 0; i < y.size(); ++i) {
      const Dims at = coordinates_of(i, result);
      const std::size_t point = flat_of(joined(joined({at[0]}, part(at, 2)), {0}), grid.shape());
      y[i] = sample(sampling, image, x.shape(), part(at, 0, 2), &coordinates[point]);
    }
    return y;
  }

  GridSampling sampling;
  Tensor x;
  Tensor grid;
  Shape result;
};

TEST(GridSample, MatchesTheFormulas) {
  Random random(1);
  for (int round = 0; round < 250; ++round) {
    const DType dtype =
        random.pick({DType::float32, DType::float32, DType::float64, DType::float16});
    GridProblem problem(random, dtype);
    if (problem.sampling.filter == SampleFilter::nearest) {
      // Eighths are exact in every type, and often fall half way between two pixels.
      Values eighths = values(problem.grid);
      for (double& value : eighths) value = std::round(8 * value) / 8;
      problem.grid.write(eighths);
    }
    const Tensor y = shuffled(random, random_tensor(random, problem.result, dtype));
    with_engine(any_context(random), [&](Engine& engine) {
      sample_grid(engine, problem.sampling, view_of(y), view_of(problem.x), view_of(problem.grid));
    });
    ASSERT_TRUE(within(y, problem.reference(values(problem.grid)), tolerance(dtype))) << round;
  }
}

TEST(GridSample, HasBothGradients) {
  Random random(2);
  for (int round = 0; round < 80; ++round) {
    const DType dtype = random.pick({DType::float32, DType::float64});
    const GridProblem problem(random, dtype);
    const Tensor dy = shuffled(random, random_tensor(random, problem.result, dtype));
    const Tensor dx = shuffled(random, problem.x);
    const Tensor dgrid = shuffled(random, problem.grid);
    with_engine(any_context(random), [&](Engine& engine) {
      const detail::View& grid = view_of(problem.grid);
      sample_grid_input_gradient(engine, problem.sampling, view_of(dx), view_of(dy), grid);
      sample_grid_grid_gradient(engine, problem.sampling, view_of(dgrid), view_of(dy),
                                view_of(problem.x), grid);
    });
    const Tensor direction = random_tensor(random, problem.grid.shape(), DType::float64);
    const auto loss = [&](double step) {
      const Tensor moved = problem.grid.cast(DType::float64);
      moved.add_scaled(direction, step);
      return dot(dy, tensor(problem.reference(values(moved)), problem.result));
    };
    const double limit = dtype == DType::float32 ? 1e-3 : 1e-5;
    ASSERT_NEAR(dot(dx, problem.x), loss(0), limit) << round;
    ASSERT_NEAR(dot(dgrid, direction), (loss(1e-8) - loss(-1e-8)) / 2e-8, limit) << round;
  }
}

TEST(GridSample, WildCoordinatesStayInsideTheImage) {
  const Tensor x = tensor({INFINITY, 2, 3, INFINITY}, {1, 1, 2, 2});
  const Tensor grid =
      tensor({NAN, 0, 0, INFINITY, -INFINITY, NAN, 1e30, -1e30, 3e9, 0}, {1, 1, 5, 2});
  const Tensor y = zeros({1, 1, 1, 5});
  for (const SampleFilter filter :
       {SampleFilter::nearest, SampleFilter::linear, SampleFilter::cubic}) {
    with_engine(contexts().back(), [&](Engine& engine) {
      sample_grid(engine, {filter, SampleEdge::zeros}, view_of(y), view_of(x), view_of(grid));
      EXPECT_EQ(values(y), Values(5, 0));
      const Tensor flat = tensor({1, 1, 1, 1, 1, 1}, {1, 1, 2, 3});
      for (const SampleEdge edge :
           {SampleEdge::border, SampleEdge::reflect, SampleEdge::symmetric}) {
        sample_grid(engine, {filter, edge}, view_of(y), view_of(flat), view_of(grid));
        EXPECT_TRUE(matches(y, Values(5, 1)));
      }
    });
  }
}

TEST(GridSample, GivesEqualBitsAtAnyThreadCount) {
  Random random(3);
  const Tensor x = random_tensor(random, {1, 37, 9, 9});
  const Tensor grid = random_tensor(random, {1, 70, 70, 2});
  const auto round_trip = [&](Context& context) {
    const Tensor y = zeros({1, 37, 70, 70});
    Tensor dx = zeros(x.shape());
    with_engine(context, [&](Engine& engine) {
      sample_grid(engine, {}, view_of(y), view_of(x), view_of(grid));
      sample_grid_input_gradient(engine, {}, view_of(dx), view_of(y), view_of(grid));
    });
    return dx;
  };
  EXPECT_TRUE(same_bits(round_trip(contexts()[0]), round_trip(contexts()[2])));
}

/// One bin, `at`, of ONNX's RoiAlign.
double roi_bin(const RoiSampling& sampling, const Values& x, const Shape& shape, const double* box,
               Index image, const Dims& at, const Shape& result) {
  std::array<Values, 2> positions;
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const double start = box[1 - axis] * sampling.scale - (sampling.aligned ? 0.5 : 0);
    double length = (box[3 - axis] - box[1 - axis]) * sampling.scale;
    if (!sampling.aligned) length = std::max(length, 1.0);
    const double bin = length / static_cast<double>(result[2 + axis]);
    const double count =
        sampling.sampling_ratio > 0 ? static_cast<double>(sampling.sampling_ratio) : std::ceil(bin);
    for (int i = 0; i < count; ++i) {
      positions[axis].push_back(start +
                                (static_cast<double>(at[2 + axis]) + (i + 0.5) / count) * bin);
    }
  }
  Values terms;
  for (const double row : positions[0]) {
    for (const double column : positions[1]) {
      const auto height = static_cast<double>(shape[2]);
      const auto width = static_cast<double>(shape[3]);
      const bool inside = row >= -1 && row <= height && column >= -1 && column <= width;
      const double v = std::clamp(row, 0.0, height - 1);
      const double u = std::clamp(column, 0.0, width - 1);
      for (const double r : {std::floor(v), std::floor(v) + 1}) {
        for (const double c : {std::floor(u), std::floor(u) + 1}) {
          const Dims pixel = {image, at[1], static_cast<Index>(std::min(r, height - 1)),
                              static_cast<Index>(std::min(c, width - 1))};
          const double weight = (1 - std::abs(r - v)) * (1 - std::abs(c - u));
          terms.push_back(inside ? weight * x[flat_of(pixel, shape)] : 0);
        }
      }
    }
  }
  if (terms.empty()) return 0;
  if (sampling.max) return std::ranges::max(terms);
  double sum = 0;
  for (const double term : terms) sum += term;
  return 4 * sum / static_cast<double>(terms.size());
}

TEST(RoiAlign, MatchesTheFormulasAndHasItsGradient) {
  Random random(4);
  for (int round = 0; round < 100; ++round) {
    const DType dtype = random.pick({DType::float32, DType::float64});
    const RoiSampling sampling = {random.pick({1.0, 0.5}), random.between(0, 2), random.one_in(2),
                                  random.one_in(3)};
    const Shape shape = {2, random.pick({1, 3, 21}), random.between(1, 8), random.between(1, 8)};
    const Index side = shape[1] == 1 ? 10 : 3;
    const Shape result = {random.between(0, 4), shape[1], random.between(1, side),
                          random.between(1, side)};
    const Tensor x = shuffled(random, random_tensor(random, shape, dtype));
    const Tensor boxes = shuffled(random, random_tensor(random, {result[0], 4}, dtype, -3, 10));
    const Tensor images = random_integers(random, {result[0]}, DType::int64, 0, 1);
    const Tensor y = shuffled(random, random_tensor(random, result, dtype));
    const Tensor dy = shuffled(random, y);
    const Tensor dx = shuffled(random, x);
    with_engine(any_context(random), [&](Engine& engine) {
      align_rois(engine, sampling, view_of(y), view_of(x), view_of(boxes), view_of(images));
      if (sampling.max) return;
      align_rois_gradient(engine, sampling, view_of(dx), view_of(dy), view_of(boxes),
                          view_of(images));
    });
    const Values pixels = values(x);
    const Values corners = values(boxes);
    const std::vector<Index> numbers = images.to_vector<Index>();
    Values expected(static_cast<std::size_t>(y.size()));
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const Dims at = coordinates_of(i, result);
      const auto roi = static_cast<std::size_t>(at[0]);
      expected[i] = roi_bin(sampling, pixels, shape, &corners[4 * roi], numbers[roi], at, result);
    }
    ASSERT_TRUE(within(y, expected, tolerance(dtype))) << round;
    if (sampling.max) continue;
    ASSERT_NEAR(dot(dx, x), dot(dy, y), tolerance(dtype)) << round;
  }
}

TEST(RoiAlign, RefusesAMissingImageAndAnEndlessBox) {
  const Tensor x = zeros({1, 1, 4, 4});
  const Tensor y = zeros({1, 1, 2, 2});
  const auto refuses = [&](double right, double image, const char* words) {
    const Tensor boxes = tensor({0, 0, right, 2}, {1, 4});
    const Tensor images = tensor({image}, {1}, DType::int64);
    const auto call = [&](Engine& engine) {
      align_rois(engine, {}, view_of(y), view_of(x), view_of(boxes), view_of(images));
    };
    return fails([&] { with_engine(contexts().front(), call); }, {words});
  };
  EXPECT_TRUE(refuses(2, 1, "box 0 lies in image 1 of a batch of 1"));
  EXPECT_TRUE(refuses(2, -1, "image -1"));
  EXPECT_TRUE(refuses(1e30, 0, "at most 1024 pixels"));
  EXPECT_TRUE(refuses(NAN, 0, "finite"));
}

}  // namespace
}  // namespace convkit::test

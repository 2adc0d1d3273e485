// The indices of a maximum pool against a search of every tap.
#include "window/pool_indices.h"

#include <cmath>

#include "vision/views.h"

namespace convkit::test {
namespace {

TEST(PoolIndices, NameTheFirstLargestTap) {
  Random random(1);
  for (int round = 0; round < 150; ++round) {
    detail::Window window;
    Shape in = {random.between(1, 2), random.pick({1, 3, 19})};
    Shape out = in;
    Shape kernel;
    for (detail::Axis& axis : window.axes) {
      axis = {random.between(1, 5), random.between(1, 3), random.between(1, 3),
              random.between(1, 2), random.between(1, 2), random.between(0, 1)};
      in.push_back(axis.in);
      out.push_back(axis.out);
      kernel.push_back(axis.kernel);
    }
    const bool column_major = random.one_in(2);
    Values numbers(static_cast<std::size_t>(detail::element_count(in)));
    for (double& number : numbers) number = random.pick<double>({-INFINITY, -1, 0, 0, 1, 1, 2});
    for (double& number : numbers) number = random.one_in(20) ? NAN : number;
    const Tensor x =
        shuffled(random, tensor(numbers, in, random.pick({DType::float32, DType::float64})));
    const Tensor y = shuffled(random, zeros(out, DType::int64));
    with_engine(any_context(random), [&](Engine& engine) {
      const Dims image = {0, 2, 3, 4, 1};
      pool_indices(engine, window, column_major, view_of(x).permuted(image),
                   view_of(y).permuted(image));
    });

    Values expected(static_cast<std::size_t>(y.size()), -1);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      double largest = 0;
      for (std::size_t tap = 0; tap < static_cast<std::size_t>(window.taps()); ++tap) {
        Dims at = coordinates_of(i, out);
        bool inside = true;
        for (std::size_t a = 0; a < 3; ++a) {
          const detail::Axis& axis = window.axes[a];
          at[2 + a] = at[2 + a] * axis.stride + coordinates_of(tap, kernel)[a] * axis.dilation -
                      axis.before;
          inside = inside && at[2 + a] >= 0 && at[2 + a] < axis.in;
        }
        if (!inside) continue;
        const double value = numbers[flat_of(at, in)];
        if (expected[i] >= 0 && (value <= largest || std::isnan(largest))) continue;
        largest = value;
        expected[i] =
            static_cast<double>(column_major ? flat_of({at[0], at[1], at[4], at[3], at[2]},
                                                       {in[0], in[1], in[4], in[3], in[2]})
                                             : flat_of(at, in));
      }
    }
    ASSERT_TRUE(within(y, expected, 0)) << round;
  }
}

}  // namespace
}  // namespace convkit::test

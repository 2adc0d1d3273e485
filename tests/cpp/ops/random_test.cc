// Seeded shapes against the plain loops: on every instruction set, with the same bits at any thread
// count, and on awkward views between guard pages.
#include <cmath>
#include <list>

#include "reference.h"
#include "support/placed.h"

namespace convkit::test {
namespace {

using std::int64_t;

class Trial {
 public:
  explicit Trial(int seed) : random(static_cast<std::uint64_t>(seed)), large_(seed % 8 == 0) {}

  /// Sizes around the vector widths. One trial in eight is large enough for threads and tiles.
  Shape shape(int64_t rank) {
    Shape sizes;
    int64_t count = 1;
    while (std::ssize(sizes) < rank) {
      const auto size = random.pick<int64_t>({1, 2, 3, 4, 5, 8, 9, 16, 33, 70, 600});
      sizes.push_back(count * size > 3000 ? 2 : size);
      count *= sizes.back();
    }
    if (large_) sizes[axis_of(sizes)] *= 90000 / count;
    return sizes;
  }

  std::size_t axis_of(const Shape& sizes) {
    return static_cast<std::size_t>(random.between(0, std::ssize(sizes) - 1));
  }

  /// `sizes` with some of them 1.
  Shape thinned(Shape sizes) {
    for (int64_t& size : sizes) size = random.one_in(2) ? 1 : size;
    return sizes;
  }

  Tensor input(const Shape& sizes, double low = -2, double high = 2) {
    const auto placement = random.pick(
        {Placement::at_start, Placement::at_end, Placement::columns, Placement::scattered});
    const Tensor& placed = placed_.emplace_back(random, placement, sizes, dtype).tensor();
    placed.write(random_tensor(random, sizes, dtype, low, high));
    return placed;
  }

  static void check(const Values& expected, const std::function<Tensor(Context&)>& call) {
    Tensor on_one_thread;
    for (Context& context : contexts()) {
      const Tensor y = call(context);
      if (context.info().threads > 1) {
        ASSERT_TRUE(same_bits(y, on_one_thread)) << describe(context);
        continue;
      }
      on_one_thread = y;
      ASSERT_TRUE(y.dtype() == DType::int64 ? within(y, expected, 0) : matches(y, expected))
          << describe(context) << ", result " << testing::PrintToString(y.shape());
    }
  }

  Random random;
  DType dtype = random.pick({DType::float32, DType::float32, DType::float32, DType::float64,
                             DType::float16, DType::bfloat16});

 private:
  bool large_;
  std::list<Placed> placed_;
};

void for_each_trial(int count, void (*body)(Trial&)) {
  for (int seed = 1; seed <= count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Trial trial(seed);
    body(trial);
  }
}

TEST(RandomOperators, Broadcasting) {
  for_each_trial(96, [](Trial& trial) {
    const Shape shape = trial.shape(trial.random.between(1, 4));
    Tensor a = trial.input(shape);
    Tensor b = trial.input(trial.thinned(shape));
    if (trial.random.one_in(2)) std::swap(a, b);
    const Elements left(a);
    const Elements right(b);
    Trial::check(tabulate(shape, [&](const Position& at) { return left(at) - right(at); }),
                 [&](Context& context) { return sub(a, b, context); });
  });
}

TEST(RandomOperators, Reductions) {
  for_each_trial(96, [](Trial& trial) {
    const Tensor x = trial.input(trial.shape(trial.random.between(1, 4)), -0.1, 0.5);
    Shape kept = trial.thinned(x.shape());
    kept[trial.axis_of(kept)] = 1;
    Dims axes;
    for (std::size_t i = 0; i < kept.size(); ++i) {
      if (kept[i] == 1) axes.push_back(static_cast<int64_t>(i));
    }
    const auto [function, of] = trial.random.pick(
        {std::pair(&sum, &sum_of), {&mean, &mean_of}, {&max, &max_of}, {&min, &min_of}});
    Trial::check(values(fold_groups(x, kept, of)),
                 [&, call = function](Context& context) { return call(x, {axes}, context); });
  });
}

TEST(RandomOperators, SoftmaxAndArgmax) {
  for_each_trial(48, [](Trial& trial) {
    const Tensor x = trial.input(trial.shape(trial.random.between(1, 3)));
    Shape kept = x.shape();
    const std::size_t axis = trial.axis_of(kept);
    const AxisOptions along = {static_cast<int64_t>(axis)};
    kept[axis] = 1;
    Trial::check(values(fold_groups(x, kept, argmax_of)),
                 [&](Context& context) { return argmax(x, along, context); });
    const Elements element(x);
    const Elements total(fold_groups(x, kept, log_sum_exp_of));
    Values expected =
        tabulate(x.shape(), [&](const Position& at) { return element(at) - total(at); });
    Trial::check(expected, [&](Context& context) { return log_softmax(x, along, context); });
    // The probabilities of a long axis are too small for float16.
    if (trial.dtype == DType::float16 && x.shape()[axis] > 1000) return;
    for (double& value : expected) value = std::exp(value);
    Trial::check(expected, [&](Context& context) { return softmax(x, along, context); });
  });
}

TEST(RandomOperators, Matmul) {
  for_each_trial(40, [](Trial& trial) {
    const auto depth = trial.random.pick<int64_t>({1, 7, 64, 300, 2100});
    const int64_t rows = trial.random.between(1, depth > 64 ? 14 : 260);
    const auto columns = trial.random.pick<int64_t>({1, 10, 16, 64, 80, 99});
    const int64_t batch = trial.random.between(1, 2);
    const Tensor a = trial.input({batch, rows, depth});
    const Tensor b = trial.input({batch, depth, columns});
    Trial::check(matrix_product(a, b), [&](Context& context) { return matmul(a, b, context); });
  });
}

TEST(RandomOperators, StacksOfSmallMatrices) {
  for_each_trial(30, [](Trial& trial) {
    const auto side = [&] { return trial.random.between(1, trial.random.one_in(3) ? 33 : 5); };
    const int64_t batch = trial.random.between(1, 200);
    const int64_t depth = side();
    const Tensor a = trial.input({batch, side(), depth});
    const Tensor b = trial.input({batch, depth, side()});
    Trial::check(matrix_product(a, b), [&](Context& context) { return matmul(a, b, context); });
  });
}

TEST(RandomOperators, Normalizations) {
  for_each_trial(64, [](Trial& trial) {
    // [N, positions, groups, channels of a group], half of the time far from 0.
    Shape shape = trial.shape(4);
    shape[1] += 3;
    const double centre = trial.dtype <= DType::float64 && trial.random.one_in(2) ? 300 : 0;
    const int64_t channels = shape[2] * shape[3];
    const bool first = trial.random.one_in(2);
    const Dims order = first ? Dims{0, 2, 1} : Dims{0, 1, 2};
    const Layout layout = first ? Layout::channels_first : Layout::channels_last;
    const Tensor x =
        trial.input({shape[0], first ? channels : shape[1], first ? shape[1] : channels},
                    centre - 2, centre + 2);
    const Tensor weight = trial.input({channels});
    const Tensor bias = trial.input({channels});
    const auto expected = [&](const Shape& kept) {
      const Tensor split = x.permute(order).reshape(shape);
      const Elements element(split);
      const Elements mean(fold_groups(split, kept, mean_of));
      const Elements variance(fold_groups(split, kept, variance_of));
      const Elements scale(weight.reshape({shape[2], shape[3]}));
      const Elements shift(bias.reshape({shape[2], shape[3]}));
      return tabulate(shape, [&](const Position& at) {
        return (element(at) - mean(at)) / std::sqrt(variance(at) + 1e-5) * scale(at) + shift(at);
      });
    };
    const int64_t kind = trial.random.between(0, channels > 1 ? 2 : 1);
    const Shape kept[] = {
        {1, 1, shape[2], shape[3]}, {shape[0], 1, shape[2], 1}, {shape[0], shape[1], 1, 1}};
    Trial::check(expected(kept[kind]), [&](Context& context) {
      return (kind == 0   ? batch_norm(x, {layout, weight, bias, {}, {}, true}, context)
              : kind == 1 ? group_norm(x, {layout, shape[2], weight, bias}, context)
                          : layer_norm(x, {order[2], weight, bias}, context))
          .permute(order);
    });
  });
}

TEST(RandomOperators, PadAndResize) {
  for_each_trial(48, [](Trial& trial) {
    const Tensor x = trial.input(trial.shape(3));
    const Elements element(x);
    const bool first = trial.random.one_in(2);
    const Layout layout = first ? Layout::channels_first : Layout::channels_last;
    const std::size_t axis = first ? 2 : 1;
    const int64_t size = x.shape()[axis];
    const auto at_index = [&](Position at, int64_t index) {
      at[axis] = index;
      return element(at);
    };
    Shape shape = x.shape();

    shape[axis] = size + 3;
    const auto mode = trial.random.pick({PadMode::constant, PadMode::replicate, PadMode::circular});
    const auto padded = [&](const Position& at) {
      const int64_t i = at[axis] - 2;
      if (mode == PadMode::circular) return at_index(at, (i + 2 * size) % size);
      const int64_t inside = std::clamp<int64_t>(i, 0, size - 1);
      return mode == PadMode::constant && inside != i ? 0 : at_index(at, inside);
    };
    Trial::check(tabulate(shape, padded),
                 [&](Context& context) { return pad(x, {layout, {{2, 1}}, mode}, context); });

    shape[axis] = trial.random.between(1, 2 * size + 1);
    const auto linear = [&](const Position& at) {
      const double scale = static_cast<double>(size) / static_cast<double>(shape[axis]);
      const double place = std::max((static_cast<double>(at[axis]) + 0.5) * scale - 0.5, 0.0);
      const auto low = static_cast<int64_t>(place);
      return std::lerp(at_index(at, low), at_index(at, std::min(low + 1, size - 1)),
                       place - std::floor(place));
    };
    Trial::check(tabulate(shape, linear), [&](Context& context) {
      return resize(x, {layout, {shape[axis]}, ResizeMode::linear}, context);
    });
  });
}

}  // namespace
}  // namespace convkit::test

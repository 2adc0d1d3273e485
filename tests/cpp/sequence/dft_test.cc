#include <numbers>

#include "sequence/arrays.h"
#include "sequence/reference.h"

namespace convkit::test {
namespace {

using namespace detail;  // NOLINT(google-build-using-namespace)

/// Real or complex input, forward or inverse, and the inverse with a real output.
DftOptions kind_of_transform(int kind, Index length) {
  return {length, kind >= 2, kind % 2 == 1, kind == 4};
}

void check(Random& random, const DftOptions& options, const Shape& batch, Index bins, DType dtype) {
  const Index n = options.length;
  SCOPED_TRACE(testing::PrintToString(Dims{n, options.inverse, options.real_input,
                                           options.real_output, bins, element_count(batch)}));
  Shape x_shape = batch;
  x_shape.push_back(random.one_in(3) ? random.between(1, n + 3) : n);
  x_shape.push_back(options.real_input ? 1 : 2);
  Shape y_shape = batch;
  y_shape.push_back(bins);
  y_shape.push_back(options.real_output ? 1 : 2);
  Arrays arrays(random, dtype);
  Values samples;
  Values weights;
  const View x = arrays.input(x_shape, samples);
  const View window =
      !options.real_output && random.one_in(2) ? arrays.input({n}, weights) : View{};
  const Values expected =
      reference_dft(options, samples, weights, static_cast<std::size_t>(element_count(batch)),
                    static_cast<std::size_t>(bins));
  Tensor single_threaded;
  for (const Context& context : contexts()) {
    SCOPED_TRACE(describe(context));
    const Placed& y = arrays.output(y_shape);
    entry("test", context, [&](Engine& engine) {
      Dft(engine, dtype, options).run(engine, view_of(y.tensor()), x, window);
      if (engine.info().threads == 1) single_threaded = copy_of(engine, view_of(y.tensor()), dtype);
    });
    EXPECT_TRUE(matches(y.tensor(), expected));
    EXPECT_TRUE(same_bits(y.tensor(), single_threaded));
    EXPECT_TRUE(y.only_elements_were_written());
  }
}

TEST(Dft, MatchesTheDefinitionAtEveryShortLength) {
  Random random(1);
  for (Index n = 1; n <= 100 && !HasFailure(); ++n) {
    for (int kind = 0; kind < 5; ++kind) {
      const auto batch = random.pick<Shape>({{}, {3}, {19}, {2, 5}, {3, 1, 2}});
      check(random, kind_of_transform(kind, n), batch, random.pick({n, n / 2 + 1}),
            random.pick({DType::float32, DType::float32, DType::float64, DType::float16}));
    }
  }
}

TEST(Dft, MatchesTheDefinitionAtLongLengthsAndInManyBlocks) {
  Random random(2);
  for (int kind = 0; kind < 5; ++kind) {
    for (const Index n : {400, 441, 512, 1009, 1024, 2 * 641}) {
      check(random, kind_of_transform(kind, n), {random.between(1, 3)}, n,
            random.pick({DType::float32, DType::float64}));
    }
    check(random, kind_of_transform(kind, 30), {2, 300}, 16, DType::float32);
    check(random, kind_of_transform(kind, 65537), {2}, 5, DType::float32);
  }
}

TEST(Dft, KeepsANaNWithinItsOwnSignal) {
  float x[] = {1, 2, 3, 4, NAN, 0, 0, 0};
  float y[12] = {};
  entry("test", contexts()[0], [&](Engine& engine) {
    Dft(engine, DType::float32, {.length = 4, .real_input = true})
        .run(engine, View::dense(y, DType::float32, {2, 3, 2}),
             View::dense(x, DType::float32, {2, 4, 1}));
  });
  EXPECT_EQ(Values(y, y + 6), Values({10, 0, -2, 2, -2, 0}));
  EXPECT_TRUE(std::isnan(y[6]));
}

TEST(Dft, HasRootsOfUnityToTheLastPlaces) {
  for (Index k = -360; k <= 360; ++k) {
    const double angle = std::numbers::pi * static_cast<double>(k) / 180;
    EXPECT_NEAR(root_of_unity(k, 360).real, std::cos(angle), 1e-15);
    EXPECT_NEAR(root_of_unity(k, 360).imaginary, -std::sin(angle), 1e-15);
  }
}

}  // namespace
}  // namespace convkit::test

#include "sequence/arrays.h"
#include "sequence/reference.h"
#include "support/allocations.h"

namespace convkit::test {
namespace {

using namespace detail;  // NOLINT(google-build-using-namespace)
using Kind = GateActivation::Kind;

struct Sizes {
  Index steps, batch, inputs, hidden;
};

RecurrentOptions random_options(Random& random, bool any_activation) {
  RecurrentOptions options = {
      .cell = random.pick({RecurrentCell::rnn, RecurrentCell::gru, RecurrentCell::lstm}),
      .direction = static_cast<RecurrentDirection>(random.between(0, 2)),
      .input_forget = random.one_in(3),
      .linear_before_reset = random.one_in(2)};
  if (random.one_in(3)) options.clip = 0.2 + random.real();
  for (auto& functions : options.activations) {
    functions = {{{Kind::sigmoid}, {Kind::tanh}, {Kind::tanh}}};
    if (!any_activation) continue;
    for (GateActivation& f : functions) {
      f = {static_cast<Kind>(random.between(0, 10)), random.real(), random.real()};
    }
  }
  return options;
}

/// Holds every context against the reference, and those of one instruction set against each other.
void check(Random& random, const RecurrentOptions& options, Sizes sizes, DType dtype) {
  const auto [steps, batch, inputs, hidden] = sizes;
  SCOPED_TRACE(testing::PrintToString(Dims{steps, batch, inputs, hidden}) + to_string(dtype));
  const bool lstm = options.cell == RecurrentCell::lstm;
  const Index d = options.directions();
  const Index rows = gate_count(options.cell) * hidden;
  const auto size = [](Index n) { return static_cast<std::size_t>(n); };
  RecurrentProblem p = {options, size(steps), size(batch), size(inputs), size(hidden)};
  Arrays arrays(random, dtype);
  const double bound = 1 / std::sqrt(static_cast<double>(inputs + hidden));
  RecurrentWeights weights = {arrays.input({d, rows, inputs}, p.w, bound),
                              arrays.input({d, rows, hidden}, p.r, bound)};
  RecurrentViews views = {arrays.input({steps, batch, inputs}, p.x, 2)};
  const Shape state = {d, batch, hidden};
  if (!random.one_in(4)) weights.bias = arrays.input({d, 2 * rows}, p.bias, 0.5);
  if (lstm && random.one_in(2)) weights.peepholes = arrays.input({d, 3 * hidden}, p.peepholes, 0.5);
  if (random.one_in(2)) views.initial_h = arrays.input(state, p.initial_h);
  if (lstm && random.one_in(2)) views.initial_c = arrays.input(state, p.initial_c);
  if (random.one_in(3)) {
    for (Index b = 0; b < batch; ++b)
      p.lengths.push_back(static_cast<double>(random.between(0, steps)));
    views.lengths = View::dense(p.lengths.data(), DType::float64, {batch});
  }
  const RecurrentResult expected = reference_recurrent(p);

  Tensor single_threaded;
  for (const Context& context : contexts()) {
    SCOPED_TRACE(describe(context));
    const Placed& y = arrays.output({steps, d, batch, hidden});
    const Placed& h = arrays.output(state);
    const Placed& c = arrays.output(state);
    const bool has_y = !random.one_in(4);
    views.y = has_y ? view_of(y.tensor()) : View{};
    views.final_h = view_of(h.tensor());
    views.final_c = lstm ? view_of(c.tensor()) : View{};
    entry("test", context, [&](Engine& engine) {
      RecurrentLayer(engine, weights).run(engine, options, views);
      if (engine.info().threads == 1) single_threaded = copy_of(engine, views.final_h, dtype);
    });
    EXPECT_TRUE(!has_y || matches(y.tensor(), expected.y));
    EXPECT_TRUE(matches(h.tensor(), expected.h));
    EXPECT_TRUE(!lstm || matches(c.tensor(), expected.c));
    EXPECT_TRUE(same_bits(h.tensor(), single_threaded));
    for (const Placed* output : {&y, &h, &c}) EXPECT_TRUE(output->only_elements_were_written());
  }
}

TEST(Recurrent, MatchesPlainLoopsWithEveryOption) {
  Random random(1);
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    const Sizes sizes = {random.between(1, 4), random.between(1, 9), random.between(1, 12),
                         random.between(1, 40)};
    check(random, random_options(random, round % 2 == 0), sizes,
          random.pick({DType::float32, DType::float32, DType::float64, DType::float16}));
  }
}

TEST(Recurrent, SplitsLongSequencesLargeBatchesAndWideProducts) {
  Random random(2);
  for (const Sizes sizes : {Sizes{250, 1, 5, 4}, Sizes{3, 130, 8, 8}, Sizes{50, 7, 20, 33},
                            Sizes{3, 1, 9, 300}, Sizes{130, 1, 300, 24}, Sizes{2, 3, 40, 250}}) {
    for (int round = 0; round < 4; ++round) {
      check(random, random_options(random, false), sizes,
            round == 0 ? DType::float64 : DType::float32);
    }
  }
}

TEST(Recurrent, TakesEmptyAxes) {
  Random random(3);
  for (const Sizes sizes :
       {Sizes{0, 2, 3, 4}, Sizes{2, 0, 3, 4}, Sizes{2, 3, 0, 4}, Sizes{1, 1, 0, 4}}) {
    for (int round = 0; round < 4; ++round) {
      check(random, random_options(random, false), sizes, DType::float32);
    }
  }
}

TEST(Recurrent, IgnoresPaddingRefusesBadLengthsAndAllocatesOnce) {
  float x[] = {2, NAN};
  float weight = 3;
  float y[2] = {};
  std::int32_t length = 1;
  RecurrentOptions options = {RecurrentCell::rnn, RecurrentDirection::reverse};
  options.activations[0][0].kind = Kind::relu;
  const View w = View::dense(&weight, DType::float32, {1, 1, 1});
  const RecurrentViews views = {.x = View::dense(x, DType::float32, {2, 1, 1}),
                                .lengths = View::dense(&length, DType::int32, {1}),
                                .y = View::dense(y, DType::float32, {2, 1, 1, 1})};
  entry("test", contexts()[0], [&](Engine& engine) {
    const RecurrentLayer layer(engine, {w, w});
    layer.run(engine, options, views);
    const std::int64_t made = allocations().made;
    layer.run(engine, options, views);
    EXPECT_EQ(allocations().made, made);
    EXPECT_EQ(Values(y, y + 2), Values({6, 0}));
    for (const std::int32_t bad : {-1, 3}) {
      length = bad;
      EXPECT_TRUE(fails([&] { layer.run(engine, options, views); }, {"length", "from 0 to 2"}));
    }
  });
}

}  // namespace
}  // namespace convkit::test

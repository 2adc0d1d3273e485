// Branches, loops, sequences and local functions, and the segments that a graph is cut into.
#include <atomic>

#include "api/model_state.h"
#include "support/allocations.h"
#include "support/onnx.h"

namespace convkit::test {
namespace {

using detail::model::kDeepestNesting;
using detail::model::kMostIterations;

constexpr ErrorCode kUnsupported = ErrorCode::unsupported;

Tensor line(const Values& elements) {
  return tensor(elements, {std::ssize(elements)}, DType::float32);
}

Tensor run(const Tensor& x, const std::string& nodes) {
  return Onnx("x -> y", nodes).load().run({{"x", x}}).at("y");
}

/// The plans that the model holds for each of its segments.
auto plans_of(const Model& model) { return detail::state_of(model).planner->state()->plans; }

TEST(ControlFlow, ABranchFollowsTheData) {
  const Model model =
      Onnx("x[n] -> y",
           "s = ReduceSum x; c = Greater s 0.;"
           "y = If c then_branch={-> t | t = Mul x s} else_branch={-> e | e = Concat x s axis=0}")
          .load();
  const auto result = [&](const Values& x) { return values(model.run({{"x", line(x)}}).at("y")); };
  EXPECT_EQ(result({1, 2}), (Values{3, 6}));
  EXPECT_EQ(result({1, -2}), (Values{1, -2, -1}));
  EXPECT_EQ(result({2, 2}), (Values{8, 8}));
}

// This is how PyTorch exports `squeeze` of an axis whose size is open.
TEST(ControlFlow, ABranchOnAShapeVanishesFromThePlan) {
  const Model model = Onnx("x[n,2] -> y",
                           "s = Shape x end=1; c = Equal s 1; r = Relu x;"
                           "y = If c then_branch={-> t | t = Squeeze r [0]} else_branch={-> r |}")
                          .load();
  EXPECT_EQ(model.run({{"x", zeros({1, 2})}}).at("y").shape(), Shape({2}));
  EXPECT_EQ(model.run({{"x", zeros({3, 2})}}).at("y").shape(), Shape({3, 2}));
  EXPECT_EQ(plans_of(model).size(), 1U);
}

TEST(ControlFlow, ALoopCarriesAndCollects) {
  const Model model =
      Onnx("x[2] n:int64[] -> y all",
           "y all = Loop n - x body={i go v -> go w k:int64[2] | w = Add v x; k = Add i [0,10]}")
          .load();
  const auto result = [&](double trips) {
    return model.run({{"x", line({1, 2})}, {"n", tensor({trips}, {}, DType::int64)}});
  };
  EXPECT_EQ(values(result(3).at("y")), (Values{4, 8}));
  EXPECT_TRUE(same_bits(result(3).at("all"), tensor({0, 10, 1, 11, 2, 12}, {3, 2}, DType::int64)));
  EXPECT_EQ(values(result(0).at("y")), (Values{1, 2}));
  EXPECT_TRUE(same_bits(result(0).at("all"), zeros({0, 2}, DType::int64)));
}

TEST(ControlFlow, ALoopEndsOnItsConditionAndMayChangeShapes) {
  const char* doubling =
      "c = Less x 9.; y = Loop - c x body={i go v -> on w |"
      "w = Concat v v axis=0; s = ReduceSum w; on = Less s 9.}";
  EXPECT_EQ(values(run(line({3}), doubling)), (Values{3, 3, 3, 3}));
  EXPECT_EQ(values(run(line({10}), doubling)), Values{10});
}

TEST(ControlFlow, CarriedValuesChangeAllAtOnce) {
  EXPECT_EQ(values(run(line({1}),
                       "a b = Loop 3 - x [5.] body={i go p q -> go q p |}; y = Concat a b axis=0")),
            (Values{5, 1}));
}

TEST(ControlFlow, BodiesNestAndSeeTheNamesAroundThem) {
  EXPECT_EQ(
      values(run(line({1}),
                 "y = Loop 4 - x body={i go v -> go w | m = Mod i 2; odd = Equal m 1;"
                 "w = If odd else_branch={-> e | e = Mul v 10.}"
                 " then_branch={-> t | t = Loop i - v body={j on u -> on z | z = Add u x}}}")),
      Values{113});
}

TEST(ControlFlow, AScanTakesAnyAxisAndDirection) {
  const Tensor x = tensor({1, 2, 3, 4, 5, 6}, {2, 3});
  const std::string sums =
      "t y = Scan [0.,0.] x num_scan_inputs=1 scan_input_axes=[-1]"
      " body={s e[2] -> n n[2] | n = Add s e} scan_output_axes=[1]";
  EXPECT_EQ(values(run(x, sums)), (Values{1, 3, 6, 4, 9, 15}));
  EXPECT_EQ(values(run(x, sums + " scan_input_directions=[1] scan_output_directions=[1]")),
            (Values{6, 5, 3, 15, 11, 6}));
  EXPECT_EQ(run(zeros({2, 0}), sums).shape(), Shape({2, 0}));
  EXPECT_TRUE(fails([&] { run(x, "y = Scan x [1.] num_scan_inputs=2 body={a b -> a |}"); },
                    {"2 and 1 steps"}));
}

TEST(ControlFlow, TheScanOfOpset8HasABatchAndLengths) {
  const Model model = Onnx("x[2,3] -> last y",
                           "last y = Scan [3,2] [0.,10.] x num_scan_inputs=1 directions=[1]"
                           " body={s e -> n n | n = Add s e}",
                           8)
                          .load();
  const NamedTensors outputs = model.run({{"x", tensor({1, 2, 3, 4, 5, 6}, {2, 3})}});
  EXPECT_EQ(values(outputs.at("last")), (Values{6, 19}));
  EXPECT_EQ(values(outputs.at("y")), (Values{3, 5, 6, 15, 19, 0}));
}

TEST(ControlFlow, SequencesAreValues) {
  const Tensor x = line({1, 2, 3});
  const auto joined = [&](const std::string& nodes) {
    return values(run(x, "s = SplitToSequence x;" + nodes + "; y = ConcatFromSequence t axis=0"));
  };
  EXPECT_EQ(joined("t = SequenceInsert s [9.] -1"), (Values{1, 2, 9, 3}));
  EXPECT_EQ(joined("u = SequenceErase s; t = SequenceErase u 0"), Values{2});
  // Two sequences that grow from one stay apart.
  EXPECT_EQ(joined("a = SequenceInsert s [7.]; b = SequenceInsert s [8.]; p = SequenceAt a -1;"
                   "q = SequenceAt b -1; t = SequenceConstruct p q"),
            (Values{7, 8}));
  EXPECT_EQ(values(run(x, "s = SplitToSequence x 2; y = SequenceLength s")), Values{2});
  EXPECT_TRUE(fails([&] { run(x, "s = SplitToSequence x; y = SequenceAt s 3"); }, {"position 3"}));
  EXPECT_TRUE(fails([&] { run(x, "s = SplitToSequence x; y = Relu s"); }, {"sequence"}));
  EXPECT_TRUE(fails([&] { run(x, "y = SequenceConstruct x"); }, {"sequence"}, kUnsupported));
}

TEST(ControlFlow, ASequencePassesThroughALoop) {
  EXPECT_EQ(values(run(line({1, 2}),
                       "e = SequenceEmpty; t = Loop 3 - e body={i go s -> go longer |"
                       "f = CastLike i x; m = Mul x f; longer = SequenceInsert s m};"
                       "y = ConcatFromSequence t axis=1 new_axis=1")),
            (Values{0, 1, 2, 0, 2, 4}));
}

TEST(ControlFlow, LocalFunctionsTakeAttributesAndCallEachOther) {
  const Model model =
      Onnx("x[2] -> y", "a = local.Twice x slope=0.5; b = local.Leak x; y = Concat a b axis=0")
          .function("local.Twice", "x -> y",
                    "a = local.Leak x by=@slope; y = local.Leak a by=@slope")
          .function("local.Leak", "x -> y", "y = LeakyRelu x alpha=@by")
          .load();
  EXPECT_TRUE(matches(model.run({{"x", line({-4, 1})}}).at("y"), Values{-1, 1, -0.04, 1}));
}

TEST(ControlFlow, NestingHasALimit) {
  const auto nested = [](int depth) {
    std::string nodes = "y = Neg x";
    for (int i = 0; i < depth; ++i) {
      nodes.insert(0, "y = If c else_branch={-> x |} then_branch={-> y |");
      nodes += "}";
    }
    return "c = Greater x 0.;" + nodes;
  };
  EXPECT_EQ(values(run(line({1}), nested(kDeepestNesting))), Values{-1});
  EXPECT_TRUE(
      fails([&] { run(line({1}), nested(kDeepestNesting + 1)); }, {"32 deep"}, kUnsupported));

  Onnx recursive("x -> y", "y = local.F x");
  recursive.function("local.F", "x -> y", "y = local.F x");
  EXPECT_TRUE(fails([&] { load_model(recursive.bytes()); }, {"32 deep"}, kUnsupported));
}

TEST(ControlFlow, FunctionsCannotExpandWithoutBound) {
  Onnx file("x -> y", "y = local.F30 x");
  file.function("local.F0", "x -> y", "y = Neg x unread=" + std::string(1 << 16, 'a'));
  for (int i = 1; i <= 30; ++i) {
    const std::string inner = "local.F" + std::to_string(i - 1);
    std::string nodes = "a = " + inner + " x; y = ";
    file.function("local.F" + std::to_string(i), "x -> y", nodes.append(inner).append(" a"));
  }
  EXPECT_TRUE(fails([&] { load_model(file.bytes()); }, {"functions expand"}, kUnsupported));
}

TEST(ControlFlow, LoopsAndSequencesHaveALimit) {
  const std::string limit = std::to_string(kMostIterations);
  for (const char* nodes :
       {"y = Loop - - x body={i go v -> go v |}",
        "e = Expand x [4000000000]; s = SplitToSequence e; y = SequenceAt s 0"}) {
    EXPECT_TRUE(fails([&] { run(line({1}), nodes); }, {limit.c_str()}, kUnsupported)) << nodes;
  }
}

TEST(ControlFlow, ALoopCanBeCancelled) {
  const Model model =
      Onnx("x[1] -> y", "y = Loop - - x body={i go v -> go w | w = Add v x}").load();
  std::atomic<bool> cancel = false;
  const auto stop = [&](const Progress& progress) {
    EXPECT_LT(progress.done, progress.total);
    cancel = progress.done == 50;
  };
  const RunOptions options = {.on_progress = stop, .cancel = &cancel};
  EXPECT_TRUE(
      fails([&] { model.run({{"x", line({1})}}, options); }, {"after 50"}, ErrorCode::aborted));
}

TEST(ControlFlow, ALoopsBodyIsPlannedOnceAndItsMemoryStaysFlat) {
  const Model model =
      Onnx("x[1024] -> y", "y = Loop 500 - x body={i go v -> go w | f = CastLike i x; w = Add v f}")
          .load();
  const NamedTensors inputs = {{"x", zeros({1024})}};
  EXPECT_EQ(values(model.run(inputs).at("y")), Values(1024, 499 * 250));
  EXPECT_LT(peak_bytes([&] { model.run(inputs); }), 1 << 16);
  for (const auto& plans : plans_of(model)) EXPECT_EQ(plans.size(), 1U);
}

TEST(ControlFlow, ADetectorsBackboneIsFusedAndPlannedOnce) {
  const Model model = Onnx("x[1,1,32] -> y",
                           "w = Reshape [2.] [1,1,1]; c = Conv x w [-1.]; scores = Relu c; flat = "
                           "Reshape scores [-1];"
                           "found = NonZero flat; best = Gather flat found; y = Neg best")
                          .load();
  std::shared_ptr<const detail::model::SegmentPlan> backbone;
  for (std::size_t count = 0; count < 2 * detail::model::kFewestPlans; ++count) {
    Values frame(count, 2);
    frame.resize(32);
    const Profile profile = model.profile({{"x", tensor(frame, {1, 1, 32}, DType::float32)}});
    EXPECT_EQ(values(profile.outputs.at("y")), Values(count, -3));
    EXPECT_EQ(profile.layers[0].op, "Conv+Relu");
    const auto plans = plans_of(model)[0];
    ASSERT_EQ(plans.size(), 1U);
    if (count == 0) backbone = plans[0];
    EXPECT_EQ(plans[0], backbone);
  }
}

TEST(ControlFlow, ABodyThatContradictsItsNodeIsDamage) {
  for (const char* nodes :
       {"y = Loop 2 - x body={i v -> v |}", "y = Loop 2 - x body={i go v -> go |}",
        "a y = If 1 then_branch={-> x |} else_branch={-> x |}",
        "y = Scan x num_scan_inputs=2 body={a -> a |}",
        "y = If x then_branch={-> y |} else_branch={-> x |}",
        "y = If x then_branch={-> t | t = Neg x} else_branch={-> t |}"}) {
    EXPECT_TRUE(fails([&] { run(line({1}), nodes); }, {}, ErrorCode::bad_model)) << nodes;
  }
}

TEST(ControlFlow, ALoopDoesNotCopyWhatItCarriesUnchanged) {
  constexpr std::int64_t kSize = 1 << 18;
  for (const char* keep :
       {"kept = Identity all", "kept = Cast all to=1", "kept = Reshape all [-1]"}) {
    const Model model =
        Onnx("x[n] -> y",
             std::string(
                 "s = Gather x 0; - y = Loop 50 - x s body={i go all sum -> go kept next | ") +
                 keep + "; e = Gather all i; next = Add sum e}")
            .load();
    const NamedTensors inputs = {{"x", line(Values(kSize, 2))}};
    EXPECT_EQ(values(model.run(inputs).at("y")), Values{102});
    EXPECT_LT(peak_bytes([&] { model.run(inputs); }), kSize) << keep;
  }
  const Tensor x = line({1, 2});
  const Tensor y = run(x, "y = Loop 3 - x body={i go v -> go w | w = Identity v}");
  EXPECT_TRUE(same_bits(y, x));
  EXPECT_NE(y.data<float>(), x.data<float>());
}

}  // namespace
}  // namespace convkit::test

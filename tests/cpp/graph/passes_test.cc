// Each rule alone, all of them, and the memory plan, against the same primitives applied one by
// one.
#include "graph/passes/passes.h"
#include "api/model_state.h"
#include "core/engine.h"
#include "support/onnx.h"
#include "window/on_backend.h"

namespace convkit::test {
namespace {

namespace graph = detail::graph;
using graph::Rule;

struct Outcome {
  std::size_t layers = 0;
  std::int64_t arena_bytes = 0;
  std::vector<Tensor> outputs = {};
};

/// Plans with `rules`, and expects the results of the plain run.
Outcome compare(const Model& model, std::span<const Rule> rules,
                Context& context = default_context()) {
  const detail::model::Network& file = *detail::state_of(model).file;
  return detail::entry("test", context, [&](detail::Engine& engine) {
    const std::vector<Tensor> inputs = file.checked_inputs(random_inputs(model));
    const auto lower = [&](detail::Builder& b, const std::vector<Tensor>& given) {
      detail::model::Constants constants(file);
      detail::model::Lowering lowering(b, file, constants, ErrorCode::invalid_argument);
      for (std::size_t i = 0; i < given.size(); ++i) lowering.set(file.graph.inputs[i], given[i]);
      lowering.lower(file.graph);
      std::vector<Tensor> outputs;
      outputs.reserve(file.graph.outputs.size());
      for (const auto name : file.graph.outputs) outputs.push_back(lowering.get(name).tensor);
      return outputs;
    };
    detail::Eager eager(engine);
    const std::vector<Tensor> expected = lower(eager, inputs);

    graph::Graph graph(engine);
    for (const Tensor& input : inputs) graph.add_input(input.shape(), input.dtype());
    for (const Tensor& output : lower(graph, graph.inputs())) graph.add_output(output);
    graph::apply_rules(graph, rules);
    detail::PreparedCache cache;
    const graph::Plan plan(graph, cache);
    const std::vector<Tensor> outputs = plan.allocate_outputs();
    graph::Workspace workspace{.arena = detail::Buffer(plan.arena_bytes())};
    workspace.bind(inputs, outputs);
    for (std::size_t i = 0; i < plan.layers().size(); ++i) plan.run_layer(engine, workspace, i);
    for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(matches(outputs[i], expected[i]));
    return Outcome{plan.layers().size(), plan.arena_bytes(), outputs};
  });
}

struct Case {
  const char* nodes;
  /// With the rule alone, and with all the rules.
  std::size_t alone;
  std::size_t together;
};

/// `c` is a convolution of `x`, and both are [2, 8, 6, 6]. `y` goes through a last convolution,
/// which is not counted.
void check(Rule rule, std::initializer_list<Case> cases) {
  for (const Case& each : cases) {
    SCOPED_TRACE(each.nodes);
    const std::string nodes = "c = Conv x W[8,8,3,3] W[8] pads=[1,1,1,1];" +
                              std::string(each.nodes) + "; z = Conv y W[3,8,1,1]";
    const Model model = Onnx("x[2,8,6,6] -> z", nodes).load();
    EXPECT_EQ(compare(model, {&rule, 1}).layers - 1, each.alone);
    EXPECT_EQ(compare(model, graph::kRules).layers - 1, each.together);
    compare(Onnx("x:float64[2,8,6,6] -> z:float64", nodes, 21, DType::float64).load(),
            graph::kRules);
  }
}

TEST(Passes, SinkTransposes) {
  check(graph::sink_transposes, {
                                    {"t = Transpose c perm=[0,2,3,1]; b = Add t W[8]; r = Relu b; "
                                     "y = Transpose r perm=[0,3,1,2]",
                                     3, 1},
                                    {"t = Transpose c perm=[0,2,3,1]; s = Sigmoid t; m = Mul t s; "
                                     "y = Transpose m perm=[0,3,1,2]",
                                     3, 1},
                                    {"t = Transpose c perm=[0,1,3,2]; y = Sub x t", 2, 1},
                                });
}

TEST(Passes, JoinActivations) {
  check(graph::join_activations,
        {
            {"s = Sigmoid c; y = Mul s c", 2, 1},
            {"k = Mul c 1.702; s = Sigmoid k; y = Mul c s", 4, 1},
            {"a = Add c 3.; k = Clip a 0. 6.; m = Mul c k; y = Div m 6.", 2, 1},
            {"a = Add 3. c; k = Clip a 0. 6.; m = Mul 0.16666667 k; y = Mul c m", 2, 1},
            {"h = HardSigmoid c alpha=0.16666667; y = Mul c h", 2, 1},
            {"d = Div c 1.4142135; e = Erf d; a = Add e 1.; m = Mul c a; y = Mul m 0.5", 2, 1},
            {"d = Mul c 0.70710678; e = Erf d; a = Add 1. e; m = Mul c 0.5; y = Mul m a", 2, 1},
            {"p = Softplus c; t = Tanh p; y = Mul c t", 2, 1},
            // These only look like one.
            {"h = HardSigmoid c beta=0.4; y = Mul c h", 3, 2},
            {"a = Add c 2.; k = Clip a 0. 6.; y = Mul c k", 4, 2},
            {"s = Sigmoid x; y = Mul c s", 3, 2},
            {"e = Erf c; a = Add e 2.; y = Mul c a", 4, 2},
        });
}

TEST(Passes, ConvolveDenseLayers) {
  check(graph::convolve_dense_layers,
        {
            {"t = Transpose c perm=[0,2,3,1]; m = MatMul t W[8,8]; b = Add m W[8]; g = Gelu b; y = "
             "Transpose g perm=[0,3,1,2]",
             4, 2},
            {"p = ReduceMean c [2,3] keepdims=0; g = Gemm p W[8,8] W[8] transB=1 alpha=2.; y = "
             "Unsqueeze g [2,3]",
             5, 3},
            {"m = MatMul c W[6,5]; y = Add m W[8,1,1]", 3, 2},
        });
}

TEST(Passes, RepeatForMultiplier) {
  for (const char* nodes : {"y = Conv x W[12,1,3,3] W[12] group=6 pads=[1,1,1,1]",
                            "c = Conv x W[18,1,3,2] group=6 strides=[2,1]; y = Mul c W[18,1,1]"}) {
    EXPECT_GT(compare(Onnx("x[2,6,9,7] -> y", nodes).load(), graph::kRules).layers, 1U) << nodes;
  }
}

TEST(Passes, FoldPaddingThroughATranspose) {
  check(graph::fold_padding, {{"l = Transpose c perm=[0,2,3,1]; p = Pad l [0,0,1,0,0,2,1,0];"
                               "f = Transpose p perm=[0,3,1,2]; y = Conv f W[8,8,3,3]",
                               2, 2}});
}

TEST(Passes, FoldPadding) {
  check(
      graph::fold_padding,
      {
          {"p = Pad c [0,0,0,1,0,0,2,1]; y = Conv p W[8,8,3,3] strides=[2,2] pads=[1,0,0,1]", 2, 2},
          {"p = Pad c [0,0,1,1,0,0,1,1] 1.; y = Conv p W[8,8,3,3]", 3, 3},
          {"p = Pad c [0,0,1,1,0,0,1,1] mode=edge; y = Conv p W[8,8,3,3]", 3, 3},
          {"p = Pad c [0,1,0,0,0,0,0,0]; y = Conv p W[8,9,3,3]", 3, 3},
          {"p = Pad c [0,0,-1,1,0,0,1,1]; y = Conv p W[8,8,3,3]", 3, 3},
          {"p = Pad c [0,0,1,1,0,0,1,1]; y = MaxPool p kernel_shape=[2,2]", 3, 3},
      });
}

TEST(Passes, FoldAffine) {
  check(graph::fold_affine,
        {
            {"y = BatchNormalization c W[8] W[8] W[8] P[8]", 1, 1},
            {"m = Mul W[8,1,1] c; s = Sub 2. m; d = Div s P[1,8,1,1]; n = Neg d; y = Sub n W[1]", 1,
             1},
            {"t = ConvTranspose c W[8,4,2,2] group=2 strides=[2,2]; y = BatchNormalization t W[8] "
             "W[8] W[8] P[8]",
             2, 2},
            {"g = Conv c W[8,2,3,3] group=4; y = Mul g W[8,1,1]", 2, 2},
            {"y = Mul c W[6]", 2, 1},
            {"a = Add c 100.; y = Div 2. a", 2, 1},
            {"m = Mul c 2.; y = Add m c", 3, 2},
        });
}

TEST(Passes, FuseClamps) {
  check(graph::fuse_clamps, {
                                {"y = Relu c", 1, 1},
                                {"y = Clip c -0.5 2.", 1, 1},
                                {"y = Min c 0.5", 1, 1},
                                {"y = Clip c 2. 1.", 2, 1},
                                {"r = Relu c; y = BatchNormalization r W[8] W[8] W[8] P[8]", 2, 1},
                                {"r = Relu c; y = Add r c", 3, 2},
                            });
}

TEST(Passes, FusePostOps) {
  check(graph::fuse_post_ops,
        {
            {"d = Conv c W[8,8,3,3] pads=[1,1,1,1]; a = Add c d; y = Relu a", 2, 2},
            {"d = Conv x W[8,8,1,1]; y = Sub d c", 2, 2},
            {"y = Sub x c", 1, 1},
            {"y = PRelu c W[8,1,1]", 1, 1},
            {"g = GlobalMaxPool x; y = Mul c g", 2, 2},
            {"n = InstanceNormalization c W[8] W[8]; y = LeakyRelu n", 2, 2},
            {"n = InstanceNormalization c W[8] W[8]; y = PRelu n W[8,1,1]", 2, 2},
            {"n = InstanceNormalization c W[8] W[8]; a = Sub c n; y = Gelu a", 2, 2},
            {"n = InstanceNormalization c W[8] W[8]; a = Relu n; b = Add a x; y = Tanh b", 2, 2},
            {"n = InstanceNormalization c W[8] W[8]; a = Elu n; y = Add a n", 3, 3},
            {"a = Abs c; b = Neg a; d = Abs b; e = Sqrt d; f = Tanh e; g = Exp f; h = Log g; i = "
             "Elu h; y = Sigmoid i",
             2, 2},
        });
}

std::vector<Rule> with_chains() {
  std::vector<Rule> rules(graph::kRules.begin(), graph::kRules.end());
  rules.push_back(graph::chain_convolutions);
  return rules;
}

TEST(Passes, ChainConvolutions) {
  // Where 'auto' gives these layers to XNNPACK, they join only if 'direct' is asked for.
  const bool prefers_backend = (*detail::Access::engine(default_context())).backend() != nullptr &&
                               detail::backend_is_faster(*detail::Access::engine(default_context()),
                                                         detail::Pooling{}, {}, 1);
  const Algorithm algorithm = prefers_backend ? Algorithm::direct : Algorithm::automatic;
  const auto layers = [&](const std::string& nodes) {
    const std::string expand =
        "e = Conv x W[48,16,1,1] W[48]; a = Clip e 0. 6.; "
        "d = Conv a W[48,1,3,3] pads=[1,1,1,1] group=48;";
    const Onnx onnx("x[1,16,9,9] -> y", expand + nodes + "; y = MaxPool z kernel_shape=[2,2]");
    return compare(load_model(onnx.bytes(), {.algorithm = algorithm}), with_chains()).layers;
  };
  // The pool and the copy into the output are two layers.
  EXPECT_EQ(layers("z = Conv d W[16,48,1,1]"), 3U);
  EXPECT_EQ(layers("p = Conv d W[16,48,1,1]; r = Relu x; z = Add p r"), 4U);
  EXPECT_EQ(layers("p = Conv d W[16,48,1,1]; z = Add p x"), 4U);
  // This operand only looks as if it were per channel, so the chain runs its links apart.
  EXPECT_EQ(layers("p = Conv d W[9,48,1,1]; z = Mul p W[9]"), 3U);
  EXPECT_EQ(layers("z = Conv d W[48,1,3,3] group=48"), 4U);
  EXPECT_EQ(layers("p = Conv d W[48,48,1,1]; z = Mul p a"), 4U);
}

TEST(Plan, ChainsMatchThePlainRunWithEqualBitsOnAnyThreads) {
  for (std::uint64_t seed = 0; seed < 24 && !HasFailure(); ++seed) {
    Random random(seed);
    const auto some = [&](std::int64_t low, std::int64_t high) {
      return std::to_string(random.between(low, high));
    };
    std::string channels = some(3, 20);
    // Wide images are cut into columns, and small ones are batched.
    const std::string size = seed % 6 == 0 ? "1," + channels + ",20," + some(500, 700)
                             : seed % 6 == 1
                                 ? "9," + channels + ",18,17"
                                 : "1," + channels + "," + some(40, 90) + "," + some(30, 70);
    const std::string signature = "t0[" + size + "] -> t3";
    std::string nodes;
    for (int i = 0; i < 3; ++i) {
      const std::string n = std::to_string(i);
      const std::string outputs = (seed + i) % 2 == 0 ? some(9, 70) : channels;
      const std::string conv = "c" + n;
      nodes += conv + " = Conv t";
      nodes += n + " W[";
      nodes += outputs + ",";
      if ((seed + i) % 2 == 0) {
        nodes += channels + ",1,1]";
      } else {
        nodes += "1," + some(1, 4) + "," + some(3, 4) + "] group=" + channels + " strides=[" +
                 some(1, 2) + "," + some(1, 2) + "] dilations=[" + some(1, 2) + ",1] pads=[" +
                 some(0, 9) + "," + some(0, 2) + "," + some(0, 9) + "," + some(0, 2) + "]";
      }
      channels = outputs;
      nodes += "; t" + std::to_string(i + 1) + " = ";
      const bool has_slopes = random.one_in(2);
      nodes += (has_slopes ? "PRelu " : "Relu ") + conv;
      nodes += has_slopes ? " W[" + channels + ",1,1];" : ";";
    }
    SCOPED_TRACE(testing::Message() << signature << ": " << nodes);
    Tensor alone;
    for (Context& context : contexts()) {
      const Tensor y =
          compare(Onnx(signature, nodes).load(context), with_chains(), context).outputs[0];
      if (context.info().threads == 1) alone = y;
      EXPECT_TRUE(same_bits(y, alone)) << describe(context);
    }
  }
}

TEST(Plan, WritesIntoConcatenationsAndSharesItsArena) {
  const Model joined = Onnx("x[1,4,6,6] -> y",
                            "a = Conv x W[8,4,1,1]; b = Conv x W[4,4,1,1]; c = Concat a b axis=1; "
                            "d = Conv c W[4,12,1,1]; e = Concat c d axis=1; y = Conv e W[2,16,1,1]")
                           .load();
  const Outcome outcome = compare(joined, graph::kRules);
  EXPECT_EQ(outcome.layers, 4U);
  EXPECT_EQ(outcome.arena_bytes, 16 * 36 * 4);

  std::string chain = "t0 = Conv x W[4,4,1,1]";
  for (int i = 1; i < 9; ++i) {
    chain += "; t" + std::to_string(i) + " = Conv t" + std::to_string(i - 1) + " W[4,4,1,1]";
  }
  EXPECT_EQ(compare(Onnx("x[1,4,6,6] -> t8", chain).load(), graph::kRules).arena_bytes,
            2 * 4 * 36 * 4);
}

/// Nodes that keep the shape [n, 8, 6, 6], where `$A` and `$B` are earlier results, `$Y` is the
/// new one, and the others are new names.
constexpr std::array kPieces = {
    "$T = Conv $A W[8,8,3,3] W[8] pads=[1,1,1,1]; $Y = Mul $T 0.2",
    "$Y = Conv $A W[8,1,3,3] pads=[1,1,1,1] group=8",
    "$Y = Conv $A W[8,8,1,1]",
    "$Y = BatchNormalization $A W[8] W[8] W[8] P[8]",
    "$Y = MaxPool $A kernel_shape=[3,3] pads=[1,1,1,1]",
    "$Y = Relu $A",
    "$Y = Tanh $A",
    "$Y = Add $A $B",
    "$Y = Sub $A $B",
    "$T = Sigmoid $B; $Y = Mul $A $T",
    "$T = Greater W[6,1] 0.; $Y = Where $T $A $B",
    "$T = GlobalAveragePool $B; $Y = Add $A $T",
    "$Y = Transpose $A perm=[0,1,3,2]",
    "$Y = Slice $A [-1] [-99] [1] [-1]",
    "$T = Concat $A $B axis=1; $Y = Conv $T W[8,16,1,1]",
    "$T = Concat $A $B $A axis=2; $Y = Slice $T [3] [9] [2]",
    "$T $U = Split $A axis=1 num_outputs=2; $V = Tanh $T; $Y = Concat $U $V axis=1",
    "$T = Reshape $A [-1,2,4,6,6]; $U = Transpose $T perm=[0,2,1,3,4]; $Y = Reshape $U [-1,8,6,6]",
    "$T = Flatten $A; $U = Tanh $T; $Y = Reshape $U [-1,8,6,6]",
    "$T = Transpose $A perm=[0,2,3,1]; $U = MatMul $T W[8,8]; $Y = Transpose $U perm=[0,3,1,2]",
    "$T = DepthToSpace $A blocksize=2; $Y = Conv $T W[8,2,2,2] strides=[2,2]",
    "$T = Pad $A [0,0,1,0,0,0,0,1]; $Y = Conv $T W[8,8,2,2]",
    "$T = Resize $A - [1.,1.,2.,2.] mode=linear; $Y = AveragePool $T kernel_shape=[2,2] "
    "strides=[2,2]",
    "$T = Tanh $A; $Y = Softmax $T axis=1",
    "$Y = Identity $A",
};

TEST(Plan, RandomGraphsMatchThePlainRun) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Random random(seed);
    const std::int64_t count = random.between(2, 12);
    std::string nodes;
    for (std::int64_t i = 1; i <= count; ++i) {
      const std::string a = std::to_string(random.one_in(3) ? random.between(0, i - 1) : i - 1);
      const std::string b = std::to_string(random.between(0, i - 1));
      const auto pick = static_cast<std::size_t>(random.between(0, std::ssize(kPieces) - 1));
      for (const char* next = kPieces[pick]; *next != 0; ++next) {
        if (*next != '$') {
          nodes += *next;
        } else if (*++next == 'A' || *next == 'B') {
          nodes += "Y" + (*next == 'A' ? a : b);
        } else {
          nodes += *next + std::to_string(i);
        }
      }
      nodes += ';';
    }
    const std::string signature = std::string(seed % 2 == 0 ? "Y0[1,8,6,6]" : "Y0[2,8,6,6]") +
                                  " -> Y" + std::to_string(count) + " Y" +
                                  std::to_string(random.between(0, count - 1));
    SCOPED_TRACE(testing::Message() << signature << ": " << nodes);
    Context& context = contexts()[seed % contexts().size()];
    const Model model = Onnx(signature, nodes).load(context);
    compare(model, {}, context);
    compare(model, with_chains(), context);
    if (HasFailure()) return;
  }
}

}  // namespace
}  // namespace convkit::test

// The recurrent and signal operators, through small ONNX files.
// tests/ort/operators.test.js holds DynamicQuantizeLSTM against ONNX Runtime.
#include "support/onnx.h"

#include "sequence/reference.h"
#include "train/derivatives.h"

namespace convkit::test {
namespace {

using detail::DftOptions;
using detail::RecurrentCell;
using detail::RecurrentDirection;
using detail::RecurrentOptions;
using Kind = detail::GateActivation::Kind;

Tensor run(const std::string& inputs, const std::string& nodes, const NamedTensors& given = {},
           std::int64_t opset = 21) {
  return Onnx(inputs + " -> y", nodes, opset).load().run(given).at("y");
}

RecurrentOptions usual_options(RecurrentCell cell, RecurrentDirection direction) {
  RecurrentOptions options = {cell, direction};
  const Kind first = cell == RecurrentCell::rnn ? Kind::tanh : Kind::sigmoid;
  options.activations.fill({{{first}, {Kind::tanh}, {Kind::tanh}}});
  return options;
}

/// Runs one node with all its inputs, at two lengths. The weights are initializers, which a plan
/// packs, or else inputs.
void check_layer(const RecurrentOptions& options, const std::string& attributes, bool batch_first,
                 bool constant_weights) {
  SCOPED_TRACE(attributes);
  const bool lstm = options.cell == RecurrentCell::lstm;
  const std::int64_t d = options.directions();
  const std::int64_t rows = gate_count(options.cell) * 5;
  Random random(1);
  RecurrentProblem p = {.options = options, .batch = 3, .inputs = 4, .hidden = 5};
  const auto make = [&](Values& elements, const Shape& shape) {
    Tensor made = random_tensor(random, shape);
    elements = values(made);
    return made;
  };
  const auto laid_out = [&](const Tensor& x) { return batch_first ? x.permute({1, 0, 2}) : x; };
  NamedTensors weights = {{"w", make(p.w, {d, rows, 4})},
                          {"r", make(p.r, {d, rows, 5})},
                          {"b", make(p.bias, {d, 2 * rows})}};
  NamedTensors given = {{"h0", laid_out(make(p.initial_h, {d, 3, 5}))}};
  if (lstm) {
    weights["p"] = make(p.peepholes, {d, 15});
    given["c0"] = laid_out(make(p.initial_c, {d, 3, 5}));
  }
  if (!constant_weights) given.merge(weights);
  std::string signature = "x n:int32";
  for (const auto& [name, unused] : given) signature += " " + name;
  const std::string node = lstm                                 ? "y h c = LSTM x w r b n h0 c0 p "
                           : options.cell == RecurrentCell::gru ? "y h = GRU x w r b n h0 "
                                                                : "y h = RNN x w r b n h0 ";
  Onnx file(signature + (lstm ? " -> y h c" : " -> y h"),
            node + attributes + (batch_first ? " layout=1" : ""));
  for (const auto& [name, weight] : weights) file.initializer(tensor_proto(name, weight));
  const Model model = file.load();

  for (const std::int64_t steps : {2, 6}) {
    p.steps = static_cast<std::size_t>(steps);
    p.lengths = {static_cast<double>(steps), 1, 2};
    given["x"] = laid_out(make(p.x, {steps, 3, 4}));
    given["n"] = tensor(p.lengths, {3}, DType::int32);
    const RecurrentResult expected = reference_recurrent(p);
    const NamedTensors outputs = model.run(given);
    const Tensor y = batch_first ? outputs.at("y").permute({1, 2, 0, 3}) : outputs.at("y");
    EXPECT_EQ(y.shape(), Shape({steps, d, 3, 5}));
    EXPECT_TRUE(matches(y, expected.y));
    EXPECT_TRUE(matches(laid_out(outputs.at("h")), expected.h));
    EXPECT_TRUE(!lstm || matches(laid_out(outputs.at("c")), expected.c));
  }
}

TEST(RecurrentOperators, RunInEveryDirectionAndLayout) {
  const std::string directions[] = {"forward", "reverse", "bidirectional"};
  for (const auto cell : {RecurrentCell::rnn, RecurrentCell::gru, RecurrentCell::lstm}) {
    for (int i = 0; i < 12; ++i) {
      check_layer(usual_options(cell, static_cast<RecurrentDirection>(i % 3)),
                  "hidden_size=5 direction=" + directions[i % 3], i % 2 == 0, i < 6);
    }
  }
}

TEST(RecurrentOperators, ReadTheirAttributes) {
  RecurrentOptions lstm = usual_options(RecurrentCell::lstm, RecurrentDirection::bidirectional);
  lstm.clip = 0.75;
  lstm.input_forget = true;
  lstm.activations[0] = {{{Kind::hard_sigmoid, 0.25, 0.375}, {Kind::relu}, {Kind::elu, 0.5}}};
  lstm.activations[1] = {{{Kind::softsign}, {Kind::scaled_tanh, 2, 3}, {Kind::leaky_relu, 0.01}}};
  check_layer(lstm,
              "direction=bidirectional clip=0.75 input_forget=1 activation_alpha=[0.25,0.5,2.0] "
              "activation_beta=[0.375,3.0] "
              "activations=[HardSigmoid,Relu,Elu,softsign,ScaledTanh,LeakyRelu]",
              false, true);
  RecurrentOptions gru = usual_options(RecurrentCell::gru, RecurrentDirection::forward);
  gru.linear_before_reset = true;
  gru.activations[0] = {{{Kind::hard_sigmoid, 0.2, 0.5}, {Kind::softplus}}};
  check_layer(gru, "linear_before_reset=1 activations=[HardSigmoid,Softplus]", false, true);
  RecurrentOptions rnn = usual_options(RecurrentCell::rnn, RecurrentDirection::forward);
  rnn.activations[0][0] = {Kind::thresholded_relu, 1};
  check_layer(rnn, "activations=[ThresholdedRelu,Tanh]", false, true);
}

TEST(RecurrentOperators, GiveAnyOfTheirOutputsAlone) {
  const std::string layer = " = LSTM x W[1,8,3] W[1,8,2]";
  const Model model = Onnx("x[4,1,3] -> s h c", "s h c" + layer).load();
  const NamedTensors given = random_inputs(model);
  const NamedTensors all = model.run(given);
  EXPECT_TRUE(same_bits(run("x[4,1,3]", "y" + layer, given), all.at("s")));
  EXPECT_TRUE(same_bits(run("x[4,1,3]", "- y" + layer, given), all.at("h")));
  EXPECT_TRUE(same_bits(run("x[4,1,3]", "- - y" + layer, given), all.at("c")));
}

TEST(RecurrentOperators, QuantizedLstmRoundsItsInputAndEachState) {
  Random random(2);
  const Tensor w = round(random_tensor(random, {1, 4, 20}, DType::float32, -100, 100));
  const Tensor r = round(random_tensor(random, {1, 5, 20}, DType::float32, -100, 100));
  const Tensor scales = random_tensor(random, {1, 20}, DType::float32, 0.005, 0.01);
  const auto load = [&](const std::string& nodes, Context& context) {
    return Onnx("x[2,3,4] -> y", nodes)
        .initializer(tensor_proto("w", w.cast(DType::int8)))
        .initializer(tensor_proto("r", add(r, 110).cast(DType::uint8)))
        .initializer(tensor_proto("scales", scales))
        .initializer(tensor_proto("zeros", zeros({1, 20}, DType::int8)))
        .initializer(tensor_proto("zero", tensor(Values{110}, {1}, DType::uint8)))
        .initializer(tensor_proto("fw", mul(w, scales).permute({0, 2, 1})))
        .initializer(tensor_proto("fr", mul(r, 0.01).permute({0, 2, 1})))
        .load(context);
  };
  const Model steps = load(
      "q s z = DynamicQuantizeLinear x; d = DequantizeLinear q s z; a b = Split d [1,1];"
      "- h c = LSTM a fw fr; hq hs hz = DynamicQuantizeLinear h; hd = DequantizeLinear hq hs hz;"
      "- y = LSTM b fw fr - - hd c",
      default_context());
  const NamedTensors given = random_inputs(steps);
  for (Context& context : contexts()) {
    const Model fused =
        load("- y = com.microsoft.DynamicQuantizeLSTM x w r - - - - - scales zeros [0.01] zero",
             context);
    EXPECT_TRUE(matches(fused.run(given).at("y"), steps.run(given).at("y"))) << describe(context);
  }
}

testing::AssertionResult refuses(const std::string& inputs, const std::string& node,
                                 const char* words, ErrorCode code = ErrorCode::bad_model) {
  return fails([&] { static_cast<void>(Onnx(inputs + " -> y", "y = " + node).load()); }, {words},
               code);
}

TEST(RecurrentOperators, NameWhatIsWrong) {
  const std::string x = "x[4,1,3]";
  const std::string gru = "GRU x W[1,6,3] W[1,6,2] ";
  EXPECT_TRUE(refuses("x[4,3]", gru, "X must have 3 axes"));
  EXPECT_TRUE(refuses(x, "GRU x W[1,6,3] W[6,2]", "R must be [directions"));
  EXPECT_TRUE(refuses(x, "GRU x W[1,6,4] W[1,6,2]", "W must be [1, 6, 3]"));
  EXPECT_TRUE(refuses(x, gru + "direction=bidirectional", "R must be [2, 6, 2]"));
  EXPECT_TRUE(refuses(x, gru + "W[1,6]", "B must be [1, 12]"));
  EXPECT_TRUE(refuses(x, gru + "- [1,1]", "sequence_lens must be 1 integers"));
  EXPECT_TRUE(refuses(x, gru + "- - W[1,2,2]", "initial_h must be [1, 1, 2]"));
  EXPECT_TRUE(refuses(x, gru + "hidden_size=3", "hidden_size is 3"));
  EXPECT_TRUE(refuses(x, gru + "clip=-1.0", "clip must be above 0"));
  EXPECT_TRUE(refuses(x, gru + "activations=[Relu]", "activations has 1 entries"));
  EXPECT_TRUE(refuses(x, gru + "activations=[Relu,Gelu]", "'Gelu'", ErrorCode::unsupported));
  EXPECT_TRUE(fails([&] { run(x, "y = " + gru + "- [5]", {{"x", zeros({4, 1, 3})}}); },
                    {"length must be from 0 to 4"}));
}

TEST(SignalOperators, DftTakesAnyAxisLengthAndSide) {
  struct Case {
    const char* node;
    DftOptions options;
    std::int64_t bins;
    std::int64_t opset = 20;
  };
  Random random(3);
  for (const Case& each :
       {Case{"y = DFT x", {7, false, true}, 7, 17},
        Case{"y = DFT x 10 onesided=1 axis=-3", {10, false, true}, 6, 17},
        Case{"y = DFT x 5 1 inverse=1", {5, true}, 5},
        Case{"y = DFT x - -3 inverse=1 onesided=1", {12, true, false, true}, 12},
        Case{"y = DFT x 13 1 inverse=1 onesided=1", {13, true, false, true}, 13}}) {
    SCOPED_TRACE(each.node);
    const Tensor x = random_tensor(random, {2, 7, 3, each.options.real_input ? 1 : 2});
    const Tensor y = run("x", each.node, {{"x", x}}, each.opset);
    EXPECT_EQ(y.shape(), Shape({2, each.bins, 3, each.options.real_output ? 1 : 2}));
    EXPECT_TRUE(matches(y.permute({0, 2, 1, 3}),
                        reference_dft(each.options, values(x.permute({0, 2, 1, 3})), {}, 6,
                                      static_cast<std::size_t>(each.bins))));
  }
}

TEST(SignalOperators, StftTransformsEachWholeFrame) {
  Random random(4);
  const Tensor window = random_tensor(random, {6});
  for (const std::int64_t parts : {1, 2}) {
    const Tensor x = random_tensor(random, {2, 21, parts});
    const Values samples = values(x);
    Values frames;
    for (const std::int64_t start : {0, 4, 8, 12, 21, 25, 29, 33}) {
      frames.insert(frames.end(), &samples[0] + start * parts, &samples[0] + (start + 6) * parts);
    }
    const DftOptions options = {6, false, parts == 1};
    const Tensor windowed = run("x w", "y = STFT x 4 w", {{"x", x}, {"w", window}});
    EXPECT_EQ(windowed.shape(), Shape({2, 4, 4, 2}));
    EXPECT_TRUE(matches(windowed, reference_dft(options, frames, values(window), 8, 4)));
    const Tensor signal = parts == 1 ? x.reshape({2, 21}) : x;
    EXPECT_TRUE(matches(run("x", "y = STFT x 4 - 6 onesided=0", {{"x", signal}}),
                        reference_dft(options, frames, {}, 8, 6)));
  }
}

TEST(SignalOperators, TransformsHaveGradients) {
  Random random(5);
  for (const std::string node :
       {"DFT x", "DFT x 4 onesided=1", "DFT x 12 inverse=1", "STFT x 2 W[4]", "STFT x 5 - 3",
        "DFT x inverse=1 onesided=1", "DFT x 7 inverse=1 onesided=1"}) {
    SCOPED_TRACE(node);
    const std::vector<std::uint8_t> bytes =
        Onnx("x:float64 -> y:float64", "y = " + node, 21, DType::float64).bytes();
    const Model model = load_model(bytes, {.trainable = true});
    for (std::int64_t parts = node.ends_with("1 onesided=1") ? 2 : 1; parts <= 2; ++parts) {
      const NamedTensors given = {{"x", random_tensor(random, {2, 9, parts}, DType::float64)}};
      expect_derivatives([&] { return model.run(given).at("y"); }, given);
    }
  }
}

TEST(SignalOperators, WindowsAndMelFilters) {
  EXPECT_TRUE(matches(run("", "y = HannWindow 4"), Values{0, 0.5, 1, 0.5}));
  EXPECT_TRUE(matches(run("", "y = HannWindow 1 periodic=0"), Values{1}));
  EXPECT_TRUE(matches(run("", "y = HammingWindow 3 periodic=0"), Values{2 / 23.0, 1, 2 / 23.0}));
  EXPECT_TRUE(matches(run("", "y = BlackmanWindow 6"), Values{0, 0.13, 0.63, 1, 0.63, 0.13}));
  // The corners are at 0, 426, 1112 and 2215 Hz, which are the bins 0, 0, 2 and 4.
  const Tensor filters = run("", "y = MelWeightMatrix 2 16 8000 0.0 3990.0");
  EXPECT_EQ(filters.shape(), Shape({9, 2}));
  EXPECT_TRUE(matches(filters, Values{1, 0, 0.5, 0.5, 0, 1, 0, 0.5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}));
}

TEST(SignalOperators, NameWhatIsWrong) {
  const std::string x = "x[2,8,1]";
  EXPECT_TRUE(refuses("x[2,8,3]", "DFT x", "samples, 1 or 2]"));
  EXPECT_TRUE(refuses(x, "DFT x - -1", "axis -1 holds the parts"));
  EXPECT_TRUE(refuses(x, "DFT x 0", "length must be from 1 to"));
  EXPECT_TRUE(refuses(x, "DFT x [4,4]", "dft_length must be one number"));
  EXPECT_TRUE(refuses(x, "DFT x inverse=1 onesided=1", "needs complex input"));
  EXPECT_TRUE(refuses(x, "STFT x 0 - 4", "step between frames"));
  EXPECT_TRUE(refuses(x, "STFT x 2 - 9", "8 samples hold no frame of 9"));
  EXPECT_TRUE(refuses(x, "STFT x 2 W[3] 4", "the window must be [4]"));
  EXPECT_TRUE(refuses("", "HannWindow -1", "size must be from 0 to"));
  EXPECT_TRUE(refuses("", "MelWeightMatrix 2 16 8000 0.0 5000.0", "from 0 to 4000 Hz"));
}

}  // namespace
}  // namespace convkit::test

// ONNX's recurrent layers, and ONNX Runtime's quantised LSTM.
#include "primitives/recurrent.h"

#include <algorithm>

#include "onnx/operators/quantized.h"

namespace convkit::detail::onnx {
namespace {

struct NamedActivation {
  /// In lower case.
  const char* name;
  GateActivation::Kind kind;
  /// How many of `alpha` and `beta` it takes, and their defaults.
  std::uint8_t parameters = 0;
  float alpha = 0;
  float beta = 0;
};

constexpr NamedActivation kActivations[] = {
    {"sigmoid", GateActivation::Kind::sigmoid},
    {"tanh", GateActivation::Kind::tanh},
    {"relu", GateActivation::Kind::relu},
    {"affine", GateActivation::Kind::affine, 2, 1, 0},
    {"leakyrelu", GateActivation::Kind::leaky_relu, 1, 0.01F},
    {"thresholdedrelu", GateActivation::Kind::thresholded_relu, 1, 1},
    {"scaledtanh", GateActivation::Kind::scaled_tanh, 2, 1, 1},
    {"hardsigmoid", GateActivation::Kind::hard_sigmoid, 2, 0.2F, 0.5F},
    {"elu", GateActivation::Kind::elu, 1, 1},
    {"softsign", GateActivation::Kind::softsign},
    {"softplus", GateActivation::Kind::softplus},
};

/// It ignores the case of letters, as ONNX Runtime does.
const NamedActivation& find_activation(std::string_view name) {
  const auto same = [](char given, char lower) { return given == lower || given + 32 == lower; };
  for (const NamedActivation& each : kActivations) {
    if (std::ranges::equal(name, std::string_view(each.name), same)) return each;
  }
  fail(ErrorCode::unsupported, "the activation '{}' is not supported", {printable(name)});
}

/// The functions that take an alpha or a beta consume those lists in turn.
void read_activations(const Call& call, RecurrentOptions& options) {
  const bool is_rnn = options.cell == RecurrentCell::rnn;
  const std::size_t each = is_rnn ? 1 : options.cell == RecurrentCell::gru ? 2 : 3;
  const std::size_t count = each * static_cast<std::size_t>(options.directions());
  const std::span<const std::string> names = call.texts("activations");
  // ONNX's default for an RNN names two functions, whatever its direction.
  if (!names.empty() && (!is_rnn || names.size() != 2)) {
    expect_count("activations", names.size(), count);
  }
  const std::vector<double> alphas = call.reals("activation_alpha");
  const std::vector<double> betas = call.reals("activation_beta");
  for (std::size_t i = 0, alpha = 0, beta = 0; i < count; ++i) {
    const NamedActivation& named = find_activation(!names.empty() ? std::string_view(names[i])
                                                   : is_rnn || i % each != 0 ? "tanh"
                                                                             : "sigmoid");
    GateActivation& function = options.activations[i / each][i % each];
    function = {named.kind, named.alpha, named.beta};
    if (named.parameters >= 1 && alpha < alphas.size()) function.alpha = alphas[alpha++];
    if (named.parameters >= 2 && beta < betas.size()) function.beta = betas[beta++];
  }
}

/// Applies the layer to `x`, `w` and `r`, with the node's attributes and its other inputs.
Value layer(Call& call, RecurrentOptions options, const Value& x, const Value& w, const Value& r) {
  Builder& b = call.b;
  options.direction = static_cast<RecurrentDirection>(call.integer("direction"));
  options.clip = call.real("clip", options.clip);
  options.input_forget = call.integer("input_forget") != 0;
  options.linear_before_reset = call.integer("linear_before_reset") != 0;
  read_activations(call, options);
  const bool is_batch_first = call.integer("layout") != 0;
  const auto swapped = [&](const Value& value) {
    const bool swaps = is_batch_first && value && value.shape().size() == 3;
    return swaps ? b.permute(value, {1, 0, 2}) : value;
  };
  const Values outputs = b.apply_all(
      Recurrent(options), {swapped(x), w, r, call[Recurrent::kBias], call[Recurrent::kLengths],
                           swapped(call[Recurrent::kInitialH]), swapped(call[Recurrent::kInitialC]),
                           call[Recurrent::kPeepholes]});
  if (const Index hidden = r.shape()[2]; call.integer("hidden_size", hidden) != hidden) {
    fail("hidden_size is {}, but R is for {}", {call.integer("hidden_size"), hidden});
  }
  for (std::size_t i = 1; i < outputs.size(); ++i) call.give(i, swapped(outputs[i]));
  return b.permute(outputs[0], is_batch_first ? Dims{1, 0, 2, 3} : Dims{0, 2, 1, 3});
}

template <RecurrentCell kCell>
Value recurrent(Call& call) {
  return layer(call, {kCell}, call[0], call[1], call[2]);
}

/// The weights are `[directions, depth, 4 * hidden]` integers, with a scale and a zero point for
/// each direction or each column. The input and each step's state are rounded to 8 bits.
Value dynamic_quantize_lstm(Call& call) {
  constexpr std::size_t kPlaces[] = {1, 8, 9, 2, 10, 11};
  Builder& b = call.b;
  const auto real_weight = [&](std::span<const std::size_t> places) {
    const Value& levels = call[places[0]];
    if (element_size(levels.dtype()) != 1 || levels.shape().size() != 3) {
      fail("a weight must be int8 or uint8 with 3 axes, got {} {}",
           {levels.dtype(), levels.shape()});
    }
    // With the directions second, both forms of a scale broadcast.
    const Value by_row = b.permute(levels, {1, 0, 2});
    return b.permute(dequantize(b, operand(call, by_row, places[1], places[2], 1)), {1, 2, 0});
  };
  const Value both = call.lowering.derived(call.node, kPlaces, [&] {
    const Value w = real_weight(kPlaces);
    return b.concat({w, real_weight(std::span(kPlaces).subspan(3))}, 2);
  });
  const Index inputs = call.shape(1)[1];
  const Value x = dequantize(b, quantize_dynamically(b, call[0]));
  const Value w = b.slice(both, 2, 0, inputs);
  const Value r = b.slice(both, 2, inputs, call.shape(2)[1]);
  return layer(call, {.cell = RecurrentCell::lstm, .quantize_state = true}, x, w, r);
}

constexpr InputRule kX = in::floating("X");
constexpr InputRule kW = in::floating("W");
constexpr InputRule kR = in::floating("R");
constexpr InputRule kBias = in::optional(in::floating("B"));
constexpr InputRule kLengths = in::optional(in::any("sequence_lens"));
constexpr InputRule kInitialH = in::optional(in::floating("initial_h"));
constexpr InputRule kInitialC = in::optional(in::floating("initial_c"));
constexpr InputRule kPeepholes = in::optional(in::floating("P"));

constexpr AttributeRule kAlpha = attr::reals("activation_alpha");
constexpr AttributeRule kBeta = attr::reals("activation_beta");
constexpr AttributeRule kFunctions = attr::texts("activations");
constexpr AttributeRule kClip = attr::real("clip");
constexpr AttributeRule kDirection = attr::choice("direction", "forward|reverse|bidirectional");
constexpr AttributeRule kHidden = attr::integer("hidden_size");
constexpr AttributeRule kLayout = attr::flag("layout");
constexpr std::initializer_list<InputRule> kOneState = {kX, kW, kR, kBias, kLengths, kInitialH};
constexpr std::initializer_list<AttributeRule> kLstmAttributes = {
    kAlpha, kBeta, kFunctions, kClip, kDirection, kHidden, kLayout, attr::flag("input_forget")};

constexpr OperatorDefinition kRecurrentOperators[] = {
    {"RNN",
     recurrent<RecurrentCell::rnn>,
     kOneState,
     {kAlpha, kBeta, kFunctions, kClip, kDirection, kHidden, kLayout},
     2},
    {"GRU",
     recurrent<RecurrentCell::gru>,
     kOneState,
     {kAlpha, kBeta, kFunctions, kClip, kDirection, kHidden, kLayout,
      attr::flag("linear_before_reset")},
     2},
    {"LSTM",
     recurrent<RecurrentCell::lstm>,
     {kX, kW, kR, kBias, kLengths, kInitialH, kInitialC, kPeepholes},
     kLstmAttributes,
     3},
    {"com.microsoft.DynamicQuantizeLSTM",
     dynamic_quantize_lstm,
     {kX, in::any("W"), in::any("R"), kBias, kLengths, kInitialH, kInitialC, kPeepholes,
      in::any("W_scale"), in::any("W_zero_point"), in::any("R_scale"), in::any("R_zero_point")},
     kLstmAttributes,
     3},
};

}  // namespace

OperatorTable recurrent_operators() { return kRecurrentOperators; }

}  // namespace convkit::detail::onnx

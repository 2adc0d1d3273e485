#include "convkit/recurrent.h"

#include "autodiff/recording.h"
#include "core/tensor_state.h"
#include "primitives/checks.h"
#include "primitives/recurrent.h"

namespace convkit {
namespace detail {
namespace {

LstmResult run_layer(Eager& b, RecurrentCell cell, const Tensor& x, const GateWeights& weights,
                     const LstmOptions& given) {
  const Shape shape = float_view(x, "input").shape;
  const Shape square = view_of(weights.weight_hh, "weightHh").shape;
  const Index gates = gate_count(cell);
  if (shape.size() != 3) fail("input must be [batch, time, features], got {}", {shape});
  if (square.size() != 2 || square[1] < 1 || square[0] != gates * square[1]) {
    fail("weightHh must be [{} * hidden, hidden], got {}", {gates, square});
  }
  const Index hidden = square[1];
  RecurrentOptions options = {.cell = cell,
                              .direction = static_cast<RecurrentDirection>(given.direction)};
  options.linear_before_reset = cell == RecurrentCell::gru;
  for (auto& functions : options.activations)
    functions[1].kind = functions[2].kind = GateActivation::Kind::tanh;
  const Index directions = options.directions();
  const auto checked = [&](const Tensor& tensor, const char* name, const Shape& wanted) {
    check_matching(view_of(tensor, name), name, view_of(x), "input");
    if (tensor.shape() != wanted) fail("{} must be {}, got {}", {name, wanted, tensor.shape()});
    return tensor;
  };
  // This joins the directions, and puts the gates in ONNX's order.
  const auto arranged = [&](const Tensor& first, const Tensor& second, const std::string& name,
                            const Shape& rest) {
    const std::string other = name + "Reverse";
    if (second && directions == 1) fail("{} needs the direction 'bidirectional'", {other});
    const Shape own = joined({gates * hidden}, rest);
    const Dims order = gates == 4 ? Dims{0, 3, 1, 2} : Dims{1, 0, 2};
    Values parts;
    for (Index d = 0; d < directions; ++d) {
      const Tensor& tensor = d == 0 ? first : second;
      const Tensor whole = !tensor && rest.empty()
                               ? b.filled(0, x.dtype(), own)
                               : checked(tensor, (d == 0 ? name : other).c_str(), own);
      for (const Index gate : order) parts.push_back(b.slice(whole, 0, gate * hidden, hidden));
    }
    return b.reshape(b.concat(parts, 0), joined({directions}, own));
  };
  const auto state = [&](const Tensor& tensor, const char* name) {
    if (!tensor) return tensor;
    const bool is_bare = directions == 1 && tensor.shape().size() == 2;
    return checked(is_bare ? b.reshape(tensor, joined({1}, tensor.shape())) : tensor, name,
                   {directions, shape[0], hidden});
  };
  if (given.lengths &&
      (is_float(given.lengths.dtype()) || given.lengths.shape() != Shape{shape[0]})) {
    fail("lengths must be {} integers, got {} {}",
         {shape[0], given.lengths.dtype(), given.lengths.shape()});
  }
  const Values outputs =
      b.apply_all(Recurrent(options),
                  {b.permute(x, {1, 0, 2}),
                   arranged(weights.weight_ih, weights.weight_ih_reverse, "weightIh", {shape[2]}),
                   arranged(weights.weight_hh, weights.weight_hh_reverse, "weightHh", {hidden}),
                   b.concat({arranged(weights.bias_ih, weights.bias_ih_reverse, "biasIh", {}),
                             arranged(weights.bias_hh, weights.bias_hh_reverse, "biasHh", {})},
                            1),
                   given.lengths ? b.cast(given.lengths, DType::int32) : Tensor(),
                   state(given.hidden, "hidden"), state(given.cell, "cell")});
  const Tensor output =
      b.permute(b.reshape(outputs[0], {shape[1], shape[0], directions * hidden}), {1, 0, 2});
  return {output, outputs[1], outputs.size() > 2 ? outputs[2] : Tensor()};
}

LstmResult layer_call(const char* name, RecurrentCell cell, const Tensor& x,
                      const GateWeights& weights, const LstmOptions& options,
                      const Context& context) {
  return entry(name, context, [&](Engine& engine) {
    Eager b(engine, active_recording());
    return run_layer(b, cell, x, weights, options);
  });
}

}  // namespace
}  // namespace detail

GruResult gru(const Tensor& x, const GateWeights& weights, const GruOptions& options,
              Context& context) {
  const LstmResult result =
      detail::layer_call("gru", detail::RecurrentCell::gru, x, weights,
                         {options.direction, options.lengths, options.hidden}, context);
  return {result.output, result.hidden};
}

LstmResult lstm(const Tensor& x, const GateWeights& weights, const LstmOptions& options,
                Context& context) {
  return detail::layer_call("lstm", detail::RecurrentCell::lstm, x, weights, options, context);
}

}  // namespace convkit

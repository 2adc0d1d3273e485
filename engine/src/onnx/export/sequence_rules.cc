// Export rules for the recurrent layers and the Fourier transforms, which a trace meets when its
// function runs a model that has them.
#include <cmath>

#include "onnx/export/writer.h"
#include "primitives/fourier.h"
#include "primitives/recurrent.h"

namespace convkit::detail::onnx {
namespace {

Value recurrent(const Recurrent& primitive, Export& e) {
  constexpr const char* kCells[] = {"RNN", "GRU", "LSTM"};
  constexpr const char* kDirections[] = {"forward", "reverse", "bidirectional"};
  constexpr const char* kActivations[] = {"Sigmoid", "Tanh", "Relu"};
  const RecurrentOptions& options = primitive.options;
  if (options.quantize_state) refuse_export("a quantised LSTM");
  const auto cell = static_cast<std::size_t>(options.cell);

  // An RNN has one activation for each direction, a GRU two and an LSTM three.
  std::vector<const char*> activations;
  for (const auto& functions : std::span(options.activations).first(options.directions())) {
    for (const GateActivation& function : std::span(functions).first(cell + 1)) {
      const auto kind = static_cast<std::size_t>(function.kind);
      if (kind >= std::size(kActivations)) {
        refuse_export("a gate's activation other than sigmoid, tanh and ReLU");
      }
      activations.push_back(kActivations[kind]);
    }
  }
  Attributes attributes;
  attributes.texts("activations", activations)
      .text("direction", kDirections[static_cast<std::size_t>(options.direction)])
      .integer("hidden_size", e.type().shape.back());
  if (std::isfinite(options.clip)) attributes.real("clip", options.clip);
  if (options.input_forget) attributes.integer("input_forget", 1);
  if (options.linear_before_reset) attributes.integer("linear_before_reset", 1);

  const Dims directions_second = {0, 2, 1, 3};
  Types types = e.types;
  types[0].shape = permuted(types[0].shape, directions_second);
  const Values outputs = e.w.node_all(kCells[cell], e.inputs, types, attributes);
  for (std::size_t i = 1; i < outputs.size(); ++i) e.others.push_back(outputs[i]);
  return e.w.permute(outputs[0], directions_second);
}

Value fourier(const Fourier& primitive, Export& e) {
  Writer& w = e.w;
  const auto scalar = [&](Index number) { return w.integer_list({&number, 1}, {}); };
  Attributes attributes;
  attributes.integer("onesided", primitive.one_sided ? 1 : 0);
  if (primitive.hop) {
    return w.node("STFT", {e[0], scalar(*primitive.hop), e[1], scalar(primitive.length)}, e.type(),
                  attributes);
  }
  // Only a list of sizes can follow a dynamic axis.
  const Value length =
      w.is_dynamic ? w.reshape(w.sizes({primitive.length}), {}) : scalar(primitive.length);
  return w.node("DFT", {e[0], length, scalar(-2)}, e.type(),
                attributes.integer("inverse", primitive.inverse ? 1 : 0));
}

constexpr ExportRule kSequenceRules[] = {export_rule<Recurrent, recurrent>(),
                                         export_rule<Fourier, fourier>()};

}  // namespace

std::span<const ExportRule> sequence_rules() { return kSequenceRules; }

}  // namespace convkit::detail::onnx

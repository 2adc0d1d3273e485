// The tables of ONNX's operators. To add an operator, add a row to one of this folder's tables:
//
//   {"LeakyRelu", leaky_relu, {in::floating("X")}, {attr::real("alpha")}}
#pragma once

#include "model/call.h"
#include "onnx/file.h"

namespace convkit::detail::onnx {

inline constexpr AttributeRule kAxis = attr::integer("axis");

using OperatorTable = std::span<const OperatorDefinition>;

// Each table is in the file of its name.
OperatorTable arithmetic_operators();
OperatorTable attention_operators();
OperatorTable axis_operators();
OperatorTable control_flow_operators();
OperatorTable detection_operators();
OperatorTable indexing_operators();
OperatorTable matrix_operators();
OperatorTable microsoft_operators();
OperatorTable normalization_operators();
OperatorTable quantized_operators();
OperatorTable random_operators();
OperatorTable recurrent_operators();
OperatorTable sequence_operators();
OperatorTable shape_operators();
OperatorTable signal_operators();
OperatorTable spatial_operators();
OperatorTable window_operators();

/// Null for an operator that convkit lacks.
const OperatorDefinition* find_operator(std::string_view name);

/// Holds a node against its definition, and resolves its choices and types to numbers.
void check_node(const File& file, Node& node, Refusals& refusals);

}  // namespace convkit::detail::onnx

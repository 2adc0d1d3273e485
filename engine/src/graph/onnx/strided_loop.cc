// Recognises the one Loop that convkit runs, by the operators in its body.
#include "graph/onnx/file.h"
#include "graph/onnx/wire.h"

namespace convkit::detail::graph {

std::vector<std::string_view> strided_loop_inputs(std::string_view node) {
  enum : std::uint8_t { kAttribute = 5, kGraph = 6, kNode = 1, kInput = 1, kOperator = 4 };
  const auto each = [](std::string_view message, std::uint32_t tag,
                       FunctionRef<void(std::string_view)> visit) {
    each_field(message, [&](const Field& field) {
      if (field.tag == tag) visit(field.bytes());
    });
  };
  std::string operators;
  std::vector<std::string_view> gathered;
  const auto note = [&](std::string_view step) {
    each(step, kOperator, [&](std::string_view op) { operators.append(op) += ' '; });
    if (!operators.ends_with(" Gather ")) return;
    each(step, kInput, [&](std::string_view name) { gathered.push_back(name); });
  };
  each(node, kAttribute, [&](std::string_view attribute) {
    each(attribute, kGraph, [&](std::string_view body) { each(body, kNode, note); });
  });
  const bool matches = operators ==
                       "Sub Sub Reshape Gather Slice Gather Expand Range Mul Equal If Reshape Add "
                       "SequenceInsert Identity ";
  if (!matches || gathered.size() != 4) return {};
  return {gathered[0], gathered[2]};
}

}  // namespace convkit::detail::graph

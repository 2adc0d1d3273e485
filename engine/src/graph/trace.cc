#include "graph/trace.h"

#include <algorithm>

#include "core/fail.h"
#include "graph/operators/definition.h"

namespace convkit::detail::graph {
namespace {

void lower_node(Builder& builder, const File& file, const Node& node, std::vector<Id>& values,
                ErrorCode misfit) {
  try {
    const CallName unnamed(nullptr);
    Call call(builder, file, node, values);
    call.give(0, node.definition->lower(call));
  } catch (const Error& error) {
    const bool misfits = error.code() == ErrorCode::invalid_argument;
    fail(misfits ? misfit : error.code(), "node '{}' ({}): {}",
         {printable(node.name), node.definition->name, error.what()});
  }
}

}  // namespace

void trace(Builder& builder, const File& file, std::span<const Given> given,
           std::vector<Tensor>& fixed, ErrorCode misfit) {
  std::vector<Id> values(file.names.size(), kNone);
  for (std::size_t i = 0; i < given.size(); ++i) {
    const Given& input = given[i];
    const Id id = input.elements
                      ? builder.constant(input.elements)
                      : builder.add({.dtype = input.dtype, .shape = input.shape, .axis = i});
    values[input.name] = builder.cast(id, held_type(input.dtype));
  }
  const auto is_fixed = [&](Id name) { return name == kNone || static_cast<bool>(fixed[name]); };
  const auto fetch = [&](Id name) {
    if (name != kNone && values[name] == kNone) values[name] = builder.constant(fixed[name]);
  };

  for (Id index = 0; index < file.nodes.size(); ++index) {
    const Node& node = file.nodes[index];
    if (std::ranges::all_of(node.outputs, is_fixed)) continue;
    builder.set_node(index);
    for (const Id name : node.inputs) fetch(name);
    lower_node(builder, file, node, values, misfit);
    if (!std::ranges::all_of(node.inputs, is_fixed)) continue;
    for (const Id name : node.outputs) {
      if (name != kNone) fixed[name] = builder[values[name]].tensor;
    }
  }

  Program& program = builder.program();
  for (std::size_t i = 0; i < file.outputs.size(); ++i) {
    fetch(file.output_names[i]);
    const Id result = values[file.output_names[i]];
    // Not through the builder, which would fold it: the caller owns each output.
    auto copy = std::make_unique<Value>(builder.from(Kind::cast, result));
    if (held_type(file.outputs[i].dtype) == copy->dtype) copy->dtype = file.outputs[i].dtype;
    copy->axis = i;
    program.outputs.push_back(program.size());
    program.values.push_back(std::move(copy));
  }
  program.sweep();
}

}  // namespace convkit::detail::graph

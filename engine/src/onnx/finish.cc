// Completes a file's network. For training, it undoes what exporters do to save space.
#include "core/copy.h"
#include "core/tensor_state.h"
#include "onnx/file.h"

namespace convkit::detail::onnx {
namespace {

void read_weights_directly(Body& body, const std::vector<Id>& weight_behind) {
  const auto replace = [&](std::vector<Id>& names) {
    for (Id& name : names) {
      if (name != kNone && weight_behind[name] != kNone) name = weight_behind[name];
    }
  };
  replace(body.outputs);
  for (Node& node : body.nodes) {
    replace(node.inputs);
    // A body reads a weight without capturing it.
    std::erase_if(node.captures, [&](Id name) { return weight_behind[name] != kNone; });
    for (Body& inner : node.bodies) read_weights_directly(inner, weight_behind);
  }
}

/// An exporter stores equal weights once, and names the others with `Identity` nodes. This replaces
/// each such node by a weight of its own, which lies nowhere in the file: its `end` is 0.
void separate_copies(Engine& engine, File& file) {
  std::vector<Id> weights(file.names.size(), kNone);
  for (Id i = 0; i < file.stored_weights.size(); ++i) {
    if (file.stored_weights[i].name != kNone) weights[file.stored_weights[i].name] = i;
  }
  // As with external data, a small file must not fill the memory.
  Index allowance = 64 * file.bytes + (1 << 24);
  std::vector<Node> nodes;
  for (Node& node : file.graph.nodes) {
    const Id source = node.origin.op == "Identity" ? weights[node.inputs[0]] : kNone;
    const View* view = source == kNone ? nullptr : &view_of(file.stored_weights[source].tensor);
    if (view == nullptr || !file.names[node.outputs[0]].is_public || !is_float(view->dtype) ||
        view->size() > allowance / 8) {
      nodes.push_back(std::move(node));
      continue;
    }
    allowance -= view->size() * element_size(view->dtype);
    weights[node.outputs[0]] = static_cast<Id>(file.stored_weights.size());
    file.stored_weights.push_back({.tensor = copy_of(engine, *view, view->dtype),
                                   .shape = view->shape,
                                   .stored = file.stored_weights[source].stored,
                                   .name = node.outputs[0]});
  }
  file.graph.nodes = std::move(nodes);
}

/// A file may store a weight in 16 bits and cast it to float32, which is how a model holds it
/// anyway. This drops such casts, so that the layers read the weight itself and tell what it is.
void skip_widening_casts(File& file) {
  std::vector<Id> weight_behind(file.names.size(), kNone);
  for (const StoredWeight& weight : file.stored_weights) {
    if (weight.name != kNone && weight.tensor && weight.tensor.dtype() == DType::float32) {
      weight_behind[weight.name] = weight.name;
    }
  }
  std::vector<bool> is_output(file.names.size());
  for (const Id name : file.graph.outputs) is_output[name] = true;
  std::vector<Node> nodes;
  for (Node& node : file.graph.nodes) {
    const bool widens = node.origin.op == "Cast" &&
                        node.attribute("to")->integers[0] == static_cast<Index>(DType::float32);
    if (widens && weight_behind[node.inputs[0]] != kNone && !is_output[node.outputs[0]]) {
      weight_behind[node.outputs[0]] = weight_behind[node.inputs[0]];
    } else {
      nodes.push_back(std::move(node));
    }
  }
  file.graph.nodes = std::move(nodes);
  read_weights_directly(file.graph, weight_behind);
}

}  // namespace

void File::finish(Engine& engine) {
  if (const std::string* missing = missing_data()) {
    fail(ErrorCode::load_failed,
         "the model keeps weights in the file '{}': pass its bytes in externalData, or load the "
         "model from a path or URL beside that file",
         {printable(*missing)});
  }
  if (is_trainable && !outline.empty()) {
    separate_copies(engine, *this);
    skip_widening_casts(*this);
  }
  for (const StoredWeight& weight : stored_weights) weights.push_back({weight.tensor, weight.name});
}

}  // namespace convkit::detail::onnx

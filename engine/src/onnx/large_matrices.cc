#include "model/operator.h"
#include "onnx/file.h"
#include "primitives/panel_product.h"

namespace convkit::detail::onnx {
namespace {

void count_readers(const Body& body, std::vector<int>& readers) {
  for (const Id name : body.outputs) ++readers[name];
  for (const Node& node : body.nodes) {
    for (const Id name : node.inputs) {
      if (name != kNone) ++readers[name];
    }
    for (const Body& inner : node.bodies) count_readers(inner, readers);
  }
}

}  // namespace

void cut_large_matrices(Engine& engine, File& file) {
  constexpr Index kLargeModel = Index{128} << 20;
  constexpr Index kLargeMatrix = Index{1} << 18;
  if (file.bytes < kLargeModel || file.is_trainable || file.outline.empty() ||
      file.algorithm == Algorithm::xnnpack)
    return;
  std::vector<int> readers(file.names.size());
  count_readers(file.graph, readers);
  std::vector<Tensor*> matrices(file.names.size());
  for (StoredWeight& weight : file.stored_weights) {
    if (weight.name != kNone && readers[weight.name] == 1 && weight.tensor &&
        weight.shape.size() == 2 && weight.tensor.dtype() == DType::float32 &&
        weight.tensor.size() >= kLargeMatrix) {
      matrices[weight.name] = &weight.tensor;
    }
  }
  for (Node& node : file.graph.nodes) {
    const std::string_view op = node.definition->name;
    Tensor* const matrix = op == "MatMul" || op == "Gemm" ? matrices[node.inputs[1]] : nullptr;
    if (matrix == nullptr) continue;
    const Attribute* transposed = node.attribute("transB");
    const Tensor panels =
        as_panels(engine, *matrix, transposed != nullptr && transposed->integers[0] != 0 ? 0 : 1);
    node.reads_panels = static_cast<bool>(panels);
    if (panels) *matrix = panels;
  }
}

}  // namespace convkit::detail::onnx

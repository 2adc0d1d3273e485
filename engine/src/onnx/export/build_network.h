// Makes a network of drafts, with nodes that compute the sizes that vary.
#pragma once

#include "onnx/export/probing.h"

namespace convkit::detail::onnx {

/// The result is linked and trainable. `inputs` describe the draft's inputs.
File build_network(Engine& engine, const FittedDrafts& fitted, std::span<const TensorInfo> inputs);

}  // namespace convkit::detail::onnx

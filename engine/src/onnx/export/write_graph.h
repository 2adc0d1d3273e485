// Writes drafts as a file.
#pragma once

#include "onnx/export/probing.h"

namespace convkit::detail::onnx {

/// An ONNX file. Where a list of sizes varies with the dynamic axes of `inputs`, the file computes
/// it from the shapes of earlier values.
std::string write_drafts(Engine& engine, const FittedDrafts& fitted,
                         std::span<const TensorInfo> inputs);

}  // namespace convkit::detail::onnx

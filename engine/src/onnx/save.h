// Saves a model as ONNX.
#pragma once

#include <string>
#include <vector>

#include "onnx/file.h"

namespace convkit::detail::onnx {

/// The file with the present values of `trained`, with all external data inside it, and with the
/// inputs and outputs that it was loaded with. `trained` are stored as `type`. Without one, each
/// keeps its own type if that holds its values, and otherwise becomes float32.
std::string save_file(Engine& engine, const File& file, const std::vector<const Weight*>& trained,
                      std::optional<DType> type);

}  // namespace convkit::detail::onnx

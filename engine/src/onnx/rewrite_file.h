// Saves a loaded file with new weights.
#pragma once

#include <cstdint>
#include <vector>

#include "onnx/file.h"

namespace convkit::detail::onnx {

/// `file.source` with the present values of `changed`, with all external data inside it, and with
/// the inputs and outputs that it was loaded with. `changed` are stored as `type`. Without one,
/// each keeps its own type if that holds its values, and otherwise becomes float32.
std::vector<std::uint8_t> rewrite_file(Engine& engine, const File& file,
                                       const std::vector<const Weight*>& changed,
                                       std::optional<DType> type);

}  // namespace convkit::detail::onnx

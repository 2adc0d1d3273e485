// Saves a loaded file with new weights.
#pragma once

#include <cstdint>
#include <vector>

#include "onnx/file.h"

namespace convkit::detail::onnx {

/// `file.source` with the present values of `changed`, with all external data inside it, and with
/// the inputs and outputs that it was loaded with.
std::vector<std::uint8_t> rewrite_file(Engine& engine, const File& file,
                                       const std::vector<const Weight*>& changed);

}  // namespace convkit::detail::onnx

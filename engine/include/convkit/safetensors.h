// Named tensors as the bytes of a safetensors file.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "convkit/autodiff.h"
#include "convkit/context.h"

namespace convkit {

/// Takes tensors and views of any type, under names in UTF-8.
CONVKIT_API std::vector<std::uint8_t> save_tensors(const NamedTensors& tensors,
                                                   Context& context = default_context());

/// Copies the tensors out of `bytes`, and skips the metadata. A damaged file is `bad_model`, and a
/// type that convkit lacks is `unsupported`.
CONVKIT_API NamedTensors load_tensors(std::span<const std::uint8_t> bytes,
                                      Context& context = default_context());

}  // namespace convkit

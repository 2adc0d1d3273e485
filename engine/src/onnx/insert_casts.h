// Mends an ONNX file in which some weights have been stored in another float type.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "convkit/tensor.h"

namespace convkit::detail::onnx {

/// A weight of the main graph.
struct Retyped {
  std::string_view name;
  DType before;
  DType now;
};

/// `model` with the `Cast` nodes that make its types agree again. The names of its weights, and the
/// names and types of its inputs and outputs, stay.
///
/// A weight that has become narrower is cast back. If one had 16 bits, the whole network comes to
/// compute in float32, as convkit runs it anyway: a cast back would round away what was saved.
std::string insert_casts(std::string_view model, std::span<const Retyped> weights);

}  // namespace convkit::detail::onnx

// Finds how a size follows the dynamic axes, from its values at several sizes of those.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/index.h"

namespace convkit::detail::onnx {

/// A size in each draft.
using Samples = std::vector<Index>;

/// `(known[first] * factor + offset) / divisor`, or with `op`, `op(known[first], known[second])`.
struct SizeFormula {
  std::size_t first = 0;
  Index factor = 1;
  Index offset = 0;
  Index divisor = 1;
  /// The ONNX operator.
  const char* op = nullptr;
  std::size_t second = 0;
};

bool varies(const Samples& size);

/// The simplest formula that gives `size` from the `known` ones, all of which vary. Among equals it
/// takes the latest of those.
std::optional<SizeFormula> fit_size(const Samples& size, std::span<const Samples> known);

}  // namespace convkit::detail::onnx

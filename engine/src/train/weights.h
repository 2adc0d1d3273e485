// The weights of a network that training changes.
#pragma once

#include <vector>

#include "model/network.h"

namespace convkit::detail {

struct ModelWeights {
  NamedTensors parameters;
  NamedTensors buffers;
  /// The network's weights behind both, and for each, whether it is a buffer.
  std::vector<const model::Weight*> all;
  std::vector<bool> is_buffer;
  /// A batch normalisation whose statistics are not weights that it alone reads, or null.
  const model::Node* shares_statistics = nullptr;
};

ModelWeights find_weights(const model::Network& network);

}  // namespace convkit::detail

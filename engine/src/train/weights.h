// The weights of an ONNX file that training changes: which they are, and writing them back.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/onnx/file.h"

namespace convkit::detail::graph {

/// An exporter stores equal weights once, and names the others with `Identity` nodes. This replaces
/// each such node by a weight of its own, which lies nowhere in the file: its `end` is 0.
void separate_copies(Engine& engine, File& file);

struct ModelWeights {
  NamedTensors parameters;
  NamedTensors buffers;
  /// The file's weights behind both.
  std::vector<const Weight*> all;
  /// A batch normalisation whose statistics are not weights that it alone reads, or null.
  const Node* shares_statistics = nullptr;
};

ModelWeights find_weights(const File& file);

/// `file.source` with the present values of `changed`, and with all external data inside it.
std::vector<std::uint8_t> write_file(Engine& engine, const File& file,
                                     const std::vector<const Weight*>& changed);

}  // namespace convkit::detail::graph

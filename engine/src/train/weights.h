// The weights of an ONNX file that training changes.
#pragma once

#include <vector>

#include "onnx/file.h"

namespace convkit::detail {

/// An exporter stores equal weights once, and names the others with `Identity` nodes. This replaces
/// each such node by a weight of its own, which lies nowhere in the file: its `end` is 0.
void separate_copies(Engine& engine, onnx::File& file);

/// A file may store a weight in 16 bits and cast it to float32, which is how a model holds it
/// anyway. This drops such casts, so that the layers read the weight itself and tell what it is.
void skip_widening_casts(onnx::File& file);

struct ModelWeights {
  NamedTensors parameters;
  NamedTensors buffers;
  /// The file's weights behind both, and for each, whether it is a buffer.
  std::vector<const onnx::Weight*> all;
  std::vector<bool> is_buffer;
  /// A batch normalisation whose statistics are not weights that it alone reads, or null.
  const onnx::Node* shares_statistics = nullptr;
};

ModelWeights find_weights(const onnx::File& file);

}  // namespace convkit::detail

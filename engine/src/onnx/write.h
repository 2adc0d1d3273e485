// Writes the ONNX messages that both a changed file and a new one need.
#pragma once

#include <map>
#include <string>

#include "onnx/file.h"

namespace convkit::detail::onnx {

/// A TensorProto with the elements of `view`, converted to `stored`. `name` may be empty.
std::string tensor_message(Engine& engine, const View& view, DType stored, std::string_view name);

/// A ValueInfoProto.
std::string value_info_message(const TensorInfo& info);

/// The weights that are stored in another type than their own.
using NewTypes = std::map<const StoredWeight*, DType>;

/// The ModelProto of a network that was traced.
std::string traced_model_message(Engine& engine, const File& file, const NewTypes& new_types);

/// Fails if a file of so many bytes would pass protobuf's limit.
void check_file_length(Index bytes);

}  // namespace convkit::detail::onnx

// Writes the ONNX messages that both a changed file and a new one need.
#pragma once

#include <map>
#include <string>

#include "onnx/file.h"

namespace convkit::detail::onnx {

/// The elements of `tensor` as a file has them: converted to `stored`, and packed unless `bits` is
/// 0.
std::string raw_data(Engine& engine, const Tensor& tensor, DType stored, unsigned bits = 0);
/// A TensorProto with those. `name` may be empty.
std::string tensor_message(Engine& engine, const Tensor& tensor, DType stored,
                           std::string_view name, unsigned bits = 0);

std::string attribute_message(const Attribute& attribute);

/// A ValueInfoProto.
std::string value_info_message(const TensorInfo& info);

/// The weights that are stored in another type than their own.
using NewTypes = std::map<const StoredWeight*, DType>;

/// The ModelProto of a network that was traced.
std::string traced_model_message(Engine& engine, const File& file, const NewTypes& new_types);

/// Fails if a file of so many bytes would pass protobuf's limit.
void check_file_length(Index bytes);

}  // namespace convkit::detail::onnx

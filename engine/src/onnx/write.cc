// Field numbers are those of onnx.proto.
#include "onnx/write.h"

#include "core/copy.h"
#include "core/tensor_state.h"
#include "onnx/wire.h"

namespace convkit::detail::onnx {

std::string tensor_message(Engine& engine, const View& view, DType stored, std::string_view name) {
  enum : std::uint8_t { kDims = 1, kDataType = 2, kName = 8, kRawData = 9 };
  const Index bytes = checked_mul(view.size(), element_size(stored));
  check_file_length(bytes);
  std::string message;
  for (const Index size : view.shape) add_integer(message, kDims, size);
  add_integer(message, kDataType, type_code(stored));
  if (!name.empty()) add_bytes(message, kName, name);
  const Tensor dense = copy_of(engine, view, stored);
  add_bytes(message, kRawData,
            {reinterpret_cast<const char*>(view_of(dense).data), static_cast<std::size_t>(bytes)});
  return message;
}

std::string value_info_message(const TensorInfo& info) {
  enum : std::uint8_t { kName = 1, kType = 2, kTensorType = 1, kElementType = 1, kShape = 2 };
  enum : std::uint8_t { kDim = 1, kValue = 1, kParam = 2 };
  std::string shape;
  for (const TensorInfo::Axis& axis : info.shape) {
    std::string dim;
    if (axis.size >= 0) add_integer(dim, kValue, axis.size);
    if (axis.size < 0 && axis.name != "?") add_bytes(dim, kParam, axis.name);
    add_bytes(shape, kDim, dim);
  }
  std::string tensor;
  add_integer(tensor, kElementType, type_code(info.dtype));
  if (info.has_shape) add_bytes(tensor, kShape, shape);
  std::string type;
  add_bytes(type, kTensorType, tensor);
  std::string message;
  add_bytes(message, kName, info.name);
  add_bytes(message, kType, type);
  return message;
}

void check_file_length(Index bytes) {
  constexpr Index kLongestFile = (Index{1} << 31) - 1;
  if (bytes < kLongestFile - 16) return;
  fail(ErrorCode::unsupported, "an ONNX file holds 2 GB at most; use saveTensors");
}

}  // namespace convkit::detail::onnx

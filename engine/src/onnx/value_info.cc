// The declared name, type and shape of an input or output. Field numbers are those of onnx.proto.
#include <algorithm>

#include "onnx/file.h"
#include "onnx/wire.h"

namespace convkit::detail::onnx {
namespace {

void read_shape(std::string_view message, ValueInfo& value) {
  enum : std::uint8_t { kDim = 1, kValue = 1, kParam = 2 };
  value.info.has_shape = true;
  each_message(message, kDim, [&](std::string_view dim) {
    TensorInfo::Axis axis;
    each_field(dim, [&](const Field& field) {
      if (field.tag == kValue) axis.size = std::max<Index>(field.integer(), -1);
      if (field.tag == kParam) axis.name = field.bytes();
    });
    if (axis.size < 0 && axis.name.empty()) axis.name = "?";
    if (value.info.shape.size() == Dims::kCapacity) {
      value.refusal = "tensors of more than 8 axes";
    } else {
      value.info.shape.push_back(std::move(axis));
    }
  });
}

}  // namespace

ValueInfo read_value_info(std::string_view message) {
  enum : std::uint8_t { kName = 1, kType = 2 };
  enum : std::uint8_t { kTensorType = 1, kDenotation = 6, kElementType = 1, kShape = 2 };
  ValueInfo value = {{.name = std::string(text_in(message, kName))}};
  each_field(text_in(message, kType), [&](const Field& kind) {
    if (kind.tag == kTensorType) {
      each_field(kind.bytes(), [&](const Field& field) {
        if (field.tag == kShape) read_shape(field.bytes(), value);
        if (field.tag != kElementType || field.integer() == 0) return;
        value.info.dtype = type_of(field.integer(), value.refusal).value_or(DType::float32);
        value.has_type = true;
      });
    } else if (kind.tag != kDenotation) {
      value.refusal = "inputs or outputs that are not plain tensors";
      value.has_type = true;
    }
  });
  return value;
}

std::vector<TensorInfo::Axis> axes_of(const std::string& input,
                                      const std::vector<AxisSize>& sizes) {
  std::vector<TensorInfo::Axis> axes;
  for (const AxisSize& size : sizes) {
    if ((size.size() < 0 && size.name().empty()) || axes.size() == Dims::kCapacity) {
      fail("inputShapes must give '{}' at most 8 axes, each a size of 0 or more or a name",
           {printable(input)});
    }
    axes.push_back({size.size(), size.name()});
  }
  return axes;
}

}  // namespace convkit::detail::onnx

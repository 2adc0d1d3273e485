#include "onnx/operators/call.h"

namespace convkit::detail::onnx {

OperatorTable quantized_operators() { return {}; }

}  // namespace convkit::detail::onnx

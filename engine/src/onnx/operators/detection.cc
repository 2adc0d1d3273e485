#include "onnx/operators/call.h"

namespace convkit::detail::onnx {

OperatorTable detection_operators() { return {}; }

}  // namespace convkit::detail::onnx

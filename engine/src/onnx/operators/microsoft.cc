#include "onnx/operators/call.h"

namespace convkit::detail::onnx {

OperatorTable microsoft_operators() { return {}; }

}  // namespace convkit::detail::onnx

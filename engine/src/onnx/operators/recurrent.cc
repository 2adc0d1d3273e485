#include "onnx/operators/call.h"

namespace convkit::detail::onnx {

OperatorTable recurrent_operators() { return {}; }

}  // namespace convkit::detail::onnx

#include "onnx/operators/call.h"

namespace convkit::detail::onnx {

OperatorTable signal_operators() { return {}; }

}  // namespace convkit::detail::onnx

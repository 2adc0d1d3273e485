// Turns a function of tensors into a model.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "convkit/model.h"

namespace convkit {

struct TraceOptions {
  /// Names for the tensors that the function takes from outside. Others become weights too, with
  /// generated names.
  NamedTensors parameters = {};
  /// Shapes by input name, in which a name in place of a size leaves that axis dynamic. The
  /// function is then called a few hundred times more, on tensors of other sizes that have no
  /// elements to compute, to find how its own sizes follow them.
  std::map<std::string, std::vector<AxisSize>> input_shapes = {};
};

/// Calls `function` on `example_inputs`, and records the operators that it applies as a model. The
/// model has a copy of each weight. It is planned and fused like a loaded one, it is trainable, and
/// its `save` gives a standard ONNX file. The function may run other models. It may not write in
/// place to what it computes from the inputs, or read those elements.
CONVKIT_API Model trace(const std::function<NamedTensors(const NamedTensors&)>& function,
                        const NamedTensors& example_inputs, const TraceOptions& options = {},
                        Context& context = default_context());

}  // namespace convkit

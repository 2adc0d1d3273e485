// The public calls that stop or scale gradients.
#include <cmath>

#include "autodiff/recording.h"
#include "convkit/autodiff.h"
#include "core/tensor_state.h"
#include "math/map.h"
#include "primitives/views.h"

namespace convkit {

using namespace detail;

Tensor detach(const Tensor& x, Context& context) { return eager("detach", context, Detach(), {x}); }

double clip_grad_norm(const NamedTensors& grads, double max_norm, Context& context) {
  return entry("clipGradNorm", context, [&](Engine& engine) {
    refuse_while_recording("a change in place");
    if (std::isnan(max_norm) || max_norm < 0) fail("maxNorm must be 0 or more, got {}", {max_norm});
    double squares = 0;
    for (const auto& [name, grad] : grads) {
      if (!grad || !is_float(grad.dtype())) fail("gradient '{}' must be a float tensor", {name});
      const View& view = writable_view(grad, name.c_str());
      double norm = 0;
      reduce(engine, Reduction::l2, View::dense(&norm, DType::float64, repeated(view.rank(), 1)),
             view);
      squares += norm * norm;
    }
    const double total = std::sqrt(squares);
    const double factor = max_norm / (total + 1e-6);
    if (factor >= 1 || std::isinf(max_norm)) return total;
    for (const auto& [name, grad] : grads)
      map(engine, view_of(grad), ElementOp::mul, view_of(grad), factor);
    return total;
  });
}

}  // namespace convkit

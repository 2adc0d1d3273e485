#include "api/window_options.h"

#include <algorithm>
#include <array>

namespace convkit::detail {

Clamp clamp_for(Activation activation) {
  Clamp clamp;
  if (activation != Activation::none) clamp.low = 0;
  if (activation == Activation::relu6) clamp.high = 6;
  return clamp;
}

OperandSet wanted_gradients(const WrtSet& wrt, std::initializer_list<Differentiable> arguments) {
  static constexpr std::array kNames = {"input",     "weight",    "bias",
                                        "depthwise", "pointwise", "kernel"};
  OperandSet wanted = 0;
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    const auto name = static_cast<Wrt>(i);
    const auto* argument = std::ranges::find(arguments, name, &Differentiable::name);
    const bool given = argument != arguments.end() && argument->tensor;
    if (wrt.names(name) && !given) {
      fail("wrt names '{}', but the call has no such tensor", {kNames[i]});
    }
    if (given && (wrt.all() || wrt.names(name))) {
      wanted |= operand_bit(static_cast<std::size_t>(argument - arguments.begin()));
    }
  }
  return wanted;
}

}  // namespace convkit::detail

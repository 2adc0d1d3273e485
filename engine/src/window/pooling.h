// Pooling over images, forward and backward.
#pragma once

#include "convkit/options.h"
#include "core/view.h"
#include "window/window.h"

namespace convkit::detail {

class Engine;
struct Channelwise;

struct Pooling {
  enum class Kind { max, average, lp, sum };
  Kind kind = Kind::max;
  bool count_padding = false;
  double p = 2;
  Algorithm algorithm = Algorithm::automatic;
  /// With `automatic`: whether XNNPACK gets each call that it serves.
  bool prefers_xnnpack = false;
};

Channelwise channelwise_for(const Pooling& pooling);

/// `x` and `y` are images, [N, D, H, W, C], of any strides and float type.
void pool(Engine& engine, const Pooling& pooling, const Window& window, const View& x,
          const View& y);

void pool_backward(Engine& engine, const Pooling& pooling, const Window& window, const View& dy,
                   const View& x, const View& dx);

}  // namespace convkit::detail

// Binds convkit/spatial.h.
#include "convkit/spatial.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(spatial) {
  define("pad", &pad, "x, options");
  define("resize", &resize, "x, options");
  define("depthToSpace", &depth_to_space, "x, options");
}

}  // namespace convkit::bindings

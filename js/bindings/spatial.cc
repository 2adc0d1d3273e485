// Binds convkit/spatial.h.
#include "convkit/spatial.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(spatial) {
  define<&pad>("pad", "x, options");
  define<&resize>("resize", "x, options");
  define<&depth_to_space>("depthToSpace", "x, options");
}

}  // namespace convkit::bindings

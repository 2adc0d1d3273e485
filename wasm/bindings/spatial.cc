// Binds convkit/spatial.h.
#include "convkit/spatial.h"

#include "function.h"
#include "options.h"

namespace convkit::wasm {

CONVKIT_ENUM(PadMode, "constant, reflect, replicate, circular");
CONVKIT_ENUM(ResizeMode, "nearest, nearestExact, linear, cubic");
CONVKIT_ENUM(DepthToSpaceMode, "crd, dcr");
CONVKIT_STRUCT(PadOptions, layout, padding, mode, value);
CONVKIT_STRUCT(ResizeOptions, layout, size, mode, align_corners);
CONVKIT_STRUCT(DepthToSpaceOptions, layout, block_size, mode);

EMSCRIPTEN_BINDINGS(spatial) {
  define("pad", &pad, "x, options");
  define("resize", &resize, "x, options");
  define("depthToSpace", &depth_to_space, "x, options");
}

}  // namespace convkit::wasm

// Binds convkit/pixels.h. JavaScript copies pictures to and from the tensors that these take.
#include "convkit/pixels.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(pixels) {
  define("fromPixels", &from_pixels, "image, options");
  define("toPixels", &to_pixels, "x, options");
  define("pixelPlacement", &pixel_placement, "image_size, size, fit");
}

}  // namespace convkit::bindings

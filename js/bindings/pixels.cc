// Binds convkit/pixels.h. JavaScript copies pictures to and from the tensors that these take.
#include "convkit/pixels.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(pixels) {
  define<&from_pixels>("fromPixels", "image, options");
  define<&to_pixels>("toPixels", "x, options");
  define<&pixel_placement>("pixelPlacement", "image_size, size, fit");
}

}  // namespace convkit::bindings

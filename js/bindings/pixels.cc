// Binds convkit/pixels.h. JavaScript copies pictures to and from the tensors that these take.
#include "convkit/pixels.h"

#include "core/tensor_state.h"
#include "function.h"

namespace convkit::bindings {

enum class FrameFormat : std::uint8_t { nv12, i420 };
CONVKIT_ENUM(FrameFormat, "NV12, I420");
CONVKIT_ENUM(YuvMatrix, "bt709, smpte170m, bt2020-ncl");

namespace {

using detail::Index;

/// `layout` has the offset and the stride of each plane within `bytes`.
YuvFrame planes_in(const Tensor& bytes, FrameFormat format, const Dims& size,
                   const std::optional<Dims>& layout) {
  const std::size_t count = format == FrameFormat::nv12 ? 2 : 3;
  if (layout && layout->size() != 2 * count) detail::fail("layout must list {} planes", {count});
  if (std::min(size[0], size[1]) < 1 || std::max(size[0], size[1]) > 1 << 24) {
    detail::fail("a frame's height and width must be from 1 to 16777216, got {}", {size});
  }
  std::array<Tensor, 3> planes;
  Index end = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Index height = i == 0 ? size[0] : (size[0] + 1) / 2;
    const Index width = i == 0 ? size[1] : (size[1] + 1) / 2 * (count == 2 ? 2 : 1);
    const Index offset = layout ? (*layout)[2 * i] : end;
    const Index stride = layout ? (*layout)[2 * i + 1] : width;
    if (offset < 0 || stride < width)
      detail::fail("plane {} needs an offset of 0 or more, and a stride of {} or more", {i, width});
    end = detail::checked_add(detail::checked_mul(height - 1, stride), offset + width);
    if (end > bytes.size())
      detail::fail("plane {} ends at byte {}, but data has {}", {i, end, bytes.size()});
    const detail::View view = {
        detail::view_of(bytes).at(offset), DType::uint8, {height, width}, {stride, 1}};
    planes[i] = detail::alias(bytes, i == 1 && count == 2 ? view.split(1, width / 2) : view);
  }
  return {planes[0], planes[1], planes[2]};
}

Tensor from_frame(const Tensor& bytes, FrameFormat format, const Dims& size,
                  const std::optional<Dims>& layout, YuvMatrix matrix, bool full_range,
                  const FromPixelsOptions& options, Context& context) {
  YuvFrame frame;
  detail::run_named("fromPixels", [&] { frame = planes_in(bytes, format, size, layout); });
  frame.matrix = matrix;
  frame.full_range = full_range;
  return from_pixels(frame, options, context);
}

}  // namespace

CONVKIT_BINDINGS(pixels) {
  define<static_cast<Tensor (*)(const Tensor&, const FromPixelsOptions&, Context&)>(&from_pixels)>(
      "fromPixels", "image, options");
  define<&from_frame>("frame.fromPixels",
                      "data, format, the height and width, layout, matrix, full_range, options");
  define<&crop_transform>("cropTransform", "crop, size, fit");
  define<&to_pixels>("toPixels", "x, options");
  define<&pixel_placement>("pixelPlacement", "image_size, size, fit");
}

}  // namespace convkit::bindings

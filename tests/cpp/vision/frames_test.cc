// Turned crops and YUV frames, against loops in double precision.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "convkit/pixels.h"
#include "support/allocations.h"
#include "support/placed.h"
#include "vision/pixels_reference.h"

namespace convkit::test {
namespace {

using Index = std::int64_t;

/// Bytes between guard pages, so that a read beyond them faults.
struct Plane : Placed {
  Plane(Random& random, const Shape& shape, double low, double high)
      : Placed(random,
               random.pick({Placement::at_start, Placement::at_end, Placement::columns,
                            Placement::scattered}),
               shape, DType::uint8) {
    tensor().write(random_tensor(random, shape, DType::float32, low, high));
  }
};

/// The frame as `[1, H, W, 3]`, by the equations of ITU-R BT.601, BT.709 and BT.2020.
Tensor colours_of(const YuvFrame& frame) {
  const Values luma = values(frame.y);
  const Values u = values(frame.v ? frame.u : frame.u.slice(2, 0, 1));
  const Values v = values(frame.v ? frame.v : frame.u.slice(2, 1, 2));
  const auto [kr, kb] = frame.matrix == YuvMatrix::bt601   ? std::pair(0.299, 0.114)
                        : frame.matrix == YuvMatrix::bt709 ? std::pair(0.2126, 0.0722)
                                                           : std::pair(0.2627, 0.0593);
  const auto width = static_cast<std::size_t>(frame.y.shape()[1]);
  Values rgb;
  for (std::size_t i = 0; i < luma.size(); ++i) {
    const std::size_t shared = i / width / 2 * ((width + 1) / 2) + i % width / 2;
    const double y = frame.full_range ? luma[i] / 255 : (luma[i] - 16) / 219;
    const double span = frame.full_range ? 255 : 224;
    const double r = y + 2 * (1 - kr) * (v[shared] - 128) / span;
    const double b = y + 2 * (1 - kb) * (u[shared] - 128) / span;
    const double g = (y - kr * r - kb * b) / (1 - kr - kb);
    for (const double colour : {r, g, b}) rgb.push_back(255 * colour);
  }
  return tensor(rgb, {1, frame.y.shape()[0], frame.y.shape()[1], 3}, DType::float64);
}

/// Samples `[1, H, W, 3]` bilinearly at the centre of each pixel of the result.
Values reference_crop(const Tensor& picture, const FromPixelsOptions& options) {
  const Values colours = values(picture);
  const Crop crop = options.crop.value_or(Crop{});
  const auto at = [&](double row, double column, Index c) {
    const auto i = static_cast<Index>(row);
    const auto j = static_cast<Index>(column);
    if (i < 0 || j < 0 || i >= picture.shape()[1] || j >= picture.shape()[2]) return options.fill;
    return colours[static_cast<std::size_t>((i * picture.shape()[2] + j) * 3 + c)];
  };
  const auto from_middle = [&](Index i, std::size_t axis) {
    return ((static_cast<double>(i) + 0.5) / static_cast<double>(options.size[axis]) - 0.5) *
           crop.size[axis];
  };
  Values result;
  for (Index i = 0; i < options.size[0] * options.size[1] * 3; ++i) {
    const double down = from_middle(i / 3 / options.size[1], 0);
    const double across = from_middle(i / 3 % options.size[1], 1);
    const double x =
        crop.center[0] + across * std::cos(crop.angle) - down * std::sin(crop.angle) - 0.5;
    const double y =
        crop.center[1] + across * std::sin(crop.angle) + down * std::cos(crop.angle) - 0.5;
    const auto row = [&](double whole) {
      return std::lerp(at(whole, std::floor(x), i % 3), at(whole, std::floor(x) + 1, i % 3),
                       x - std::floor(x));
    };
    result.push_back(std::lerp(row(std::floor(y)), row(std::floor(y) + 1), y - std::floor(y)));
  }
  return result;
}

Dims any_size(Random& random) { return {random.between(1, 70), random.between(1, 90)}; }

Crop any_crop(Random& random) {
  return {.center = {100 * random.real() - 10, 80 * random.real() - 10},
          .size = {1 + 80 * random.real(), 1 + 80 * random.real()},
          .angle = random.one_in(4) ? 0 : 14 * random.real() - 7};
}

/// The limit is a hundredth of a level, since the kernel finds its points in float32.
void expect_levels(const auto& picture, FromPixelsOptions options, const Values& expected) {
  options.scale = 1;
  Tensor on_one_thread;
  for (Context& context : contexts()) {
    const Tensor y = from_pixels(picture, options, context);
    if (context.info().threads == 1) on_one_thread = y;
    ASSERT_TRUE(within(y, expected, 1e-2)) << describe(context);
    ASSERT_TRUE(same_bits(y, on_one_thread));
  }
}

TEST(Crops, MatchTheReference) {
  Random random(1);
  for (int round = 0; round < 60; ++round) {
    SCOPED_TRACE(round);
    const Dims from = any_size(random);
    const Plane image(random, {from[0], from[1], random.between(3, 4)}, 0, 256);
    const FromPixelsOptions options = {
        .size = any_size(random), .fill = 114, .crop = any_crop(random)};
    const Tensor rgb = image.tensor().slice(2, 0, 3).reshape({1, from[0], from[1], 3});
    expect_levels(image.tensor(), options, reference_crop(rgb, options));
  }
}

TEST(Crops, TurnClockwiseAndMapBack) {
  const Tensor image = tensor({1, 2, 3, 4, 5, 6}, {2, 3, 1}, DType::uint8);
  const Crop quarter = {.center = {1.5, 1}, .size = {3, 2}, .angle = std::numbers::pi / 2};
  for (const ResizeMode mode : {ResizeMode::linear, ResizeMode::nearest}) {
    const Tensor y = from_pixels(
        image, {.mode = mode, .channels = PixelFormat::gray, .scale = 1, .crop = quarter});
    EXPECT_TRUE(within(y, {3, 6, 2, 5, 1, 4}, 1e-4));
  }
  const auto [a, b, c, d, e, f] = crop_transform(quarter, {6, 8}, Fit::contain);
  EXPECT_TRUE(within(tensor({a, b, c, d, e, f}, {6}), {0, 0.5, -0.5, 0, 3, -1}, 1e-6));
  const Crop wide = {.center = {1.5, 1}, .size = {2, 3}};
  const FromPixelsOptions boxed = {
      .size = {4, 3}, .fit = Fit::contain, .fill = 9, .channels = PixelFormat::gray, .scale = 1};
  FromPixelsOptions cropped = boxed;
  cropped.crop = wide;
  EXPECT_TRUE(matches(from_pixels(image, cropped), from_pixels(image, boxed)));
}

TEST(Crops, AverageWhatTheyShrinkWithAntialias) {
  const Tensor stripes = tensor({90, 0, 0, 90, 0, 0}, {1, 6, 1}, DType::uint8);
  FromPixelsOptions options = {
      .size = {1, 2}, .channels = PixelFormat::gray, .scale = 1, .crop = Crop{{3, 0.5}, {1, 6}}};
  EXPECT_TRUE(within(from_pixels(stripes, options), {0, 0}, 1e-3));
  options.antialias = true;
  EXPECT_TRUE(within(from_pixels(stripes, options), {30, 30}, 1e-3));
}

TEST(Frames, MatchTheReference) {
  Random random(2);
  for (int round = 0; round < 90; ++round) {
    SCOPED_TRACE(round);
    const Dims from = any_size(random);
    const Shape half = {(from[0] + 1) / 2, (from[1] + 1) / 2};
    // These colours stay within RGB's range, so that clamping and resizing commute.
    const Plane luma(random, from, 90, 160);
    const Plane both(random, {half[0], half[1], 2}, 108, 148);
    const Plane u(random, half, 108, 148);
    const Plane v(random, half, 108, 148);
    YuvFrame frame = round % 2 == 0 ? YuvFrame{luma.tensor(), both.tensor()}
                                    : YuvFrame{luma.tensor(), u.tensor(), v.tensor()};
    frame.matrix = random.pick({YuvMatrix::bt601, YuvMatrix::bt709, YuvMatrix::bt2020});
    frame.full_range = random.one_in(2);
    FromPixelsOptions options = {.size = random.one_in(4) ? from : any_size(random), .fill = 114};
    if (round % 3 == 0) {
      options.crop = any_crop(random);
      expect_levels(frame, options, reference_crop(colours_of(frame), options));
      continue;
    }
    options.mode = random.pick({ResizeMode::nearest, ResizeMode::linear, ResizeMode::cubic});
    options.antialias = options.mode != ResizeMode::nearest && random.one_in(2);
    expect_levels(
        frame, options,
        reference_resize(colours_of(frame), options.size, options.mode, options.antialias));
  }
}

TEST(Frames, AreClampedAndFitted) {
  const YuvFrame frame = {tensor({255, 0, 255, 0}, {2, 2}, DType::uint8),
                          tensor({128, 128}, {1, 1, 2}, DType::uint8)};
  const auto gray = [&](const Dims& size, Fit fit) {
    return from_pixels(
        frame, {.size = size, .fit = fit, .fill = 7, .channels = PixelFormat::gray, .scale = 1});
  };
  EXPECT_TRUE(within(gray({2, 4}, Fit::contain), {7, 255, 0, 7, 7, 255, 0, 7}, 1e-3));
  EXPECT_TRUE(within(gray({1, 2}, Fit::cover), {255, 0}, 1e-3));
}

TEST(Frames, AndCropsAllocateNothing) {
  Context context({.threads = 1});
  const Tensor bgra = zeros({720, 1280, 4}, DType::uint8);
  const YuvFrame frame = {zeros({720, 1280}, DType::uint8), zeros({360, 640, 2}, DType::uint8)};
  const FromPixelsOptions whole = {.out = zeros({1, 96, 96, 3})};
  FromPixelsOptions part = whole;
  const auto convert = [&](double side) {
    part.crop = {{side, 300}, {side, side}, side};
    from_pixels(bgra, part, context);
    from_pixels(frame, part, context);
    from_pixels(frame, whole, context);
  };
  EXPECT_LT(peak_bytes([&] { convert(50); }), 300'000);
  const Index before = allocations().made;
  for (const double side : {20.0, 96.0, 700.0}) convert(side);
  EXPECT_EQ(allocations().made, before);
}

TEST(Frames, AndCropsNameTheCauseOfAnError) {
  const Tensor luma = zeros({4, 6}, DType::uint8);
  const YuvFrame frame = {luma, zeros({2, 3, 2}, DType::uint8)};
  EXPECT_TRUE(fails([&] { from_pixels(YuvFrame{luma, luma, luma}); }, {"chroma", "[2, 3]"}));
  EXPECT_TRUE(fails([&] { from_pixels(YuvFrame{zeros({4, 6}), frame.u}); }, {"y must be uint8"}));
  EXPECT_TRUE(fails([&] { from_pixels(frame, {.order = PixelFormat::bgr}); }, {"order"}));
  for (const Crop& crop :
       {Crop{{0, 0}, {0, 4}}, Crop{{NAN, 0}, {4, 4}}, Crop{{0, 0}, {4, 4}, INFINITY}}) {
    EXPECT_TRUE(fails([&] { from_pixels(frame, {.crop = crop}); }, {"crop needs"}));
  }
  EXPECT_TRUE(
      fails([&] { from_pixels(frame, {.mode = ResizeMode::cubic, .crop = Crop{{0, 0}, {4, 4}}}); },
            {"cubic"}, ErrorCode::unsupported));
}

}  // namespace
}  // namespace convkit::test

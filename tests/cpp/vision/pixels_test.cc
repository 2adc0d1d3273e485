// fromPixels, toPixels and the resizing of bytes, against loops in double precision.
#include "convkit/pixels.h"

#include <algorithm>
#include <cmath>

#include "support/allocations.h"
#include "support/placed.h"
#include "vision/pixels_reference.h"

namespace convkit::test {
namespace {

using Format = PixelFormat;
using Bytes = std::vector<std::uint8_t>;

Format any_format(Random& random) {
  return random.pick({Format::rgb, Format::bgr, Format::rgba, Format::bgra, Format::gray});
}

/// Wide enough for whole blocks of the widest vectors, and now and then for several threads.
Dims any_size(Random& random) {
  if (random.one_in(25)) return {random.between(150, 200), random.between(200, 260)};
  return {random.between(1, 12), random.between(1, random.one_in(2) ? 9 : 150)};
}

Placement any_placement(Random& random) {
  return random.pick({Placement::at_start, Placement::at_end, Placement::at_end, Placement::columns,
                      Placement::scattered});
}

Tensor random_bytes(Random& random, const Shape& shape) {
  return random_tensor(random, shape, DType::float32, 0, 256).cast(DType::uint8);
}

/// Gives a picture of four channels opaque rows, and elsewhere transparent and translucent pixels.
/// A cubic filter gets only high alphas, since its negative weights could cancel low ones.
void draw_alpha(Random& random, const Tensor& picture, double opaque, ResizeMode mode) {
  if (picture.shape()[2] != 4) return;
  Values alpha;
  for (std::int64_t row = 0; row < picture.shape()[0]; ++row) {
    const std::int64_t rarity = random.pick({1, 2, 100, 1'000'000, 1'000'000});
    for (std::int64_t column = 0; column < picture.shape()[1]; ++column) {
      const double share = mode == ResizeMode::cubic ? 0.8 + random.real() / 5
                           : random.one_in(2)        ? 0
                                                     : 0.1 + 0.9 * random.real();
      alpha.push_back(opaque * (random.one_in(rarity) ? share : 1));
    }
  }
  const Tensor channel = picture.slice(2, 3, 4);
  channel.write(tensor(alpha, channel.shape(), picture.dtype()));
}

template <class Options>
void choose_common(Random& random, Options& options, std::int64_t channels) {
  options.layout = random.pick({Layout::channels_last, Layout::channels_first});
  options.mode = random.pick({ResizeMode::nearest, ResizeMode::nearest_exact, ResizeMode::linear,
                              ResizeMode::linear, ResizeMode::cubic});
  options.antialias = options.mode >= ResizeMode::linear && random.one_in(2);
  for (std::vector<double>* list : {&options.mean, &options.std}) {
    list->resize(static_cast<std::size_t>(random.pick<std::int64_t>({0, 1, channels})));
    for (double& value : *list) value = 0.25 + random.real() / 2;
  }
}

Tensor in_layout(const Tensor& x, Layout layout) {
  return layout == Layout::channels_last ? x : x.permute({0, 3, 1, 2});
}

TEST(FromPixels, MatchesTheReference) {
  Random random(1);
  for (int round = 0; round < 250; ++round) {
    SCOPED_TRACE(round);
    const Dims from = any_size(random);
    FromPixelsOptions options = {.size = random.one_in(3) ? from : any_size(random),
                                 .fit = random.pick({Fit::stretch, Fit::contain, Fit::cover}),
                                 .fill = 114,
                                 .order = any_format(random),
                                 .channels = any_format(random)};
    const std::int64_t channels = channel_count(options.channels);
    choose_common(random, options, channels);
    const Shape shape = {from[0], from[1], channel_count(options.order)};
    const Placed image(random, any_placement(random), shape, DType::uint8);
    image.tensor().write(random_bytes(random, shape));
    draw_alpha(random, image.tensor(), 255, options.mode);
    const Tensor expected = in_layout(tensor(reference_from_pixels(image.tensor(), options),
                                             {1, options.size[0], options.size[1], channels}),
                                      options.layout);

    Tensor on_one_thread;
    for (Context& context : contexts()) {
      options.out = {};
      const Tensor y = from_pixels(image.tensor(), options, context);
      ASSERT_EQ(y.shape(), expected.shape());
      if (context.info().threads == 1) {
        ASSERT_TRUE(within(y, values(expected), 1e-5)) << describe(context);
        on_one_thread = y;
      }
      const Placed out(random, any_placement(random), y.shape(), DType::float32);
      options.out = out.tensor();
      ASSERT_TRUE(same_bits(from_pixels(image.tensor(), options, context), on_one_thread));
      ASSERT_TRUE(out.only_elements_were_written());
    }
  }
}

TEST(ToPixels, MatchesTheReference) {
  Random random(2);
  for (int round = 0; round < 250; ++round) {
    SCOPED_TRACE(round);
    const Dims from = any_size(random);
    ToPixelsOptions options = {.size = random.one_in(3) ? from : any_size(random),
                               .channels = any_format(random),
                               .order = any_format(random)};
    const std::int64_t channels = channel_count(options.channels);
    choose_common(random, options, channels);
    const Tensor last =
        random_tensor(random, {1, from[0], from[1], channels}, DType::float32, -0.2, 1.2);
    draw_alpha(random, last.reshape({from[0], from[1], channels}), 1.1, options.mode);
    const Tensor laid_out = in_layout(last, options.layout);
    const Placed x(random, any_placement(random), laid_out.shape(), DType::float32);
    x.tensor().write(laid_out);
    const Shape shape = {options.size[0], options.size[1], channel_count(options.order)};
    const Placed background(random, any_placement(random), shape, DType::uint8);
    background.tensor().write(random_bytes(random, shape));
    const bool blends = channels == 4 && shape[2] > 1 && !random.one_in(3);
    if (blends) options.background = background.tensor();
    const Values expected = reference_to_pixels(last, options);

    Tensor on_one_thread;
    for (Context& context : contexts()) {
      ToPixelsOptions call = options;
      if (context.info().threads == 1) {
        on_one_thread = to_pixels(x.tensor(), call, context);
        ASSERT_EQ(on_one_thread.shape(), shape);
        ASSERT_TRUE(within(on_one_thread, expected, 0.501)) << describe(context);
      }
      const Placed into(random, any_placement(random), shape, DType::uint8);
      call.into = into.tensor();
      call.size = {};
      if (blends && random.one_in(2)) {
        call.into.write(call.background);
        call.background = call.into;
      }
      ASSERT_TRUE(same_bits(to_pixels(x.tensor(), call, context), on_one_thread));
      ASSERT_TRUE(into.only_elements_were_written());
    }
  }
}

TEST(Resize, OfBytesMatchesTheReference) {
  Random random(3);
  for (int round = 0; round < 150; ++round) {
    SCOPED_TRACE(round);
    const Dims from = any_size(random);
    FromPixelsOptions how;
    choose_common(random, how, 1);
    const Dims size = {random.one_in(4) ? from[0] : any_size(random)[0],
                       random.one_in(4) ? from[1] : any_size(random)[1]};
    const Tensor last = random_bytes(random, {2, from[0], from[1], random.between(1, 5)});
    Values expected = reference_resize(last, size, how.mode, how.antialias);
    for (double& value : expected) value = std::clamp(value, 0.0, 255.0);
    expected =
        values(in_layout(tensor(expected, {2, size[0], size[1], last.shape()[3]}), how.layout));
    const Tensor laid_out = in_layout(last, how.layout);
    const Placed x(random, any_placement(random), laid_out.shape(), DType::uint8);
    x.tensor().write(laid_out);
    Context& context = contexts()[static_cast<std::size_t>(round) % contexts().size()];
    ASSERT_TRUE(
        within(resize(x.tensor(), {how.layout, size, how.mode, false, how.antialias}, context),
               expected, 0.501));
  }
}

TEST(Pixels, DoNotShowTheColourOfTransparentOnes) {
  const Tensor image = tensor(Bytes{255, 255, 255, 255, 0, 0, 0, 0}, {1, 2, 4});
  const Tensor half = from_pixels(image, {.size = {1, 1}, .channels = Format::rgba});
  EXPECT_TRUE(within(half, {1, 1, 1, 0.5}, 1e-6));
  const Tensor white = tensor(Bytes{255, 255, 255}, {1, 1, 3});
  const Tensor whole = from_pixels(image, {.channels = Format::rgba});
  EXPECT_EQ(values(to_pixels(whole, {.background = white})), Values(3, 255));
  // Many cameras leave the fourth byte at 0.
  const Tensor frame = tensor(Bytes{10, 20, 30, 0, 30, 40, 50, 0}, {1, 2, 4});
  EXPECT_TRUE(within(from_pixels(frame, {.size = {1, 1}, .scale = 1}), {20, 30, 40}, 1e-4));
}

TEST(Pixels, BringEveryByteBack) {
  Bytes all(256 * 4);
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<std::uint8_t>(i / 4 + i % 4);
  const std::vector<double> mean = {0.485, 0.456, 0.406, 0};
  const std::vector<double> deviation = {0.229, 0.224, 0.225, 1};
  const Tensor x = from_pixels(tensor(all, {2, 128, 4}),
                               {.channels = Format::rgba, .mean = mean, .std = deviation});
  EXPECT_EQ(to_pixels(x, {.mean = mean, .std = deviation}).to_vector<std::uint8_t>(), all);
  EXPECT_EQ(values(from_pixels(tensor(Bytes{0, 255}, {1, 2, 1}))), (Values{0, 0, 0, 1, 1, 1}));
}

TEST(ToPixels, RoundsToEvenAndClamps) {
  for (const DType dtype : {DType::float32, DType::float64, DType::float16}) {
    const Tensor x =
        tensor({NAN, -INFINITY, -1, 0.5, 1.5, 2.5, 254.75, 300, INFINITY}, {1, 9}, dtype);
    EXPECT_EQ(values(to_pixels(x, {.order = Format::gray, .scale = 1})),
              (Values{0, 0, 0, 0, 2, 2, 255, 255, 255}));
  }
  EXPECT_EQ(values(to_pixels(tensor({2}, {1, 1, 1}, DType::uint8), {.scale = 50})),
            (Values{100, 100, 100, 255}));
  EXPECT_EQ(to_pixels(zeros({1, 0, 7, 3})).shape(), (Shape{0, 7, 4}));
}

TEST(Pixels, SayWhereThePictureLies) {
  const auto numbers = [](const PixelPlacement& at) {
    return Values{1.0 * at.left,   1.0 * at.top, 1.0 * at.width,
                  1.0 * at.height, at.scale_x,   at.scale_y};
  };
  EXPECT_EQ(numbers(pixel_placement({720, 1280}, {640, 640}, Fit::contain)),
            (Values{0, 140, 640, 360, 0.5, 0.5}));
  EXPECT_EQ(numbers(pixel_placement({720, 1280}, {180, 180}, Fit::cover)),
            (Values{-70, 0, 320, 180, 0.25, 0.25}));
  EXPECT_EQ(numbers(pixel_placement({720, 1280}, {360, 320}, Fit::stretch)),
            (Values{0, 0, 320, 360, 0.25, 0.5}));
  EXPECT_EQ(pixel_placement({1, 1000}, {8, 8}, Fit::contain).height, 1);
}

TEST(Pixels, HoldOnlyRowsAsFloatsAndThenAllocateNothing) {
  Context context({.threads = 1});
  const Tensor frame = zeros({720, 1280, 4}, DType::uint8);
  const FromPixelsOptions in = {.antialias = true, .out = zeros({1, 144, 256, 3})};
  const ToPixelsOptions out = {.into = frame};
  const ResizeOptions half = {
      .size = {360, 640}, .mode = ResizeMode::cubic, .out = zeros({360, 640, 4}, DType::uint8)};
  const auto convert = [&] { to_pixels(from_pixels(frame, in, context), out, context); };
  EXPECT_LT(peak_bytes(convert), 200'000);
  EXPECT_LT(peak_bytes([&] { resize(frame, half, context); }), 200'000);
  const std::int64_t before = allocations().made;
  convert();
  EXPECT_EQ(allocations().made, before);
}

TEST(Pixels, SurviveFailedAllocations) {
  const Tensor image = zeros({40, 50, 3}, DType::uint8);
  EXPECT_GT(fail_each_allocation([&] {
              Context context({.threads = 1});
              to_pixels(from_pixels(image, {.size = {5, 6}, .antialias = true}, context),
                        {.size = {9, 9}}, context);
            }),
            3);
}

TEST(Pixels, NameTheCauseOfAnError) {
  const Tensor image = zeros({4, 6, 4}, DType::uint8);
  const auto refuses_in = [&](const FromPixelsOptions& options, const char* words) {
    return fails([&] { from_pixels(image, options); }, {"fromPixels", words});
  };
  EXPECT_TRUE(fails([&] { from_pixels(zeros({4, 6, 4})); }, {"must be uint8", "float32"}));
  EXPECT_TRUE(fails([&] { from_pixels(image.slice(2, 2)); }, {"1, 3 or 4 channels, got 2"}));
  EXPECT_TRUE(fails([&] { from_pixels(image.slice(0, 4), {.size = {2, 2}}); }, {"[0, 6]"}));
  EXPECT_TRUE(refuses_in({.size = {4}}, "[height, width]"));
  EXPECT_TRUE(refuses_in({.size = {0, 4}}, "from 1 to"));
  EXPECT_TRUE(refuses_in({.size = {INT64_MAX, 4}, .fit = Fit::cover}, "16777216"));
  EXPECT_TRUE(refuses_in({.fill = NAN}, "fill"));
  EXPECT_TRUE(refuses_in({.mode = ResizeMode::nearest, .antialias = true}, "antialias"));
  EXPECT_TRUE(refuses_in({.order = Format::bgr}, "order is for 3 channels"));
  EXPECT_TRUE(refuses_in({.scale = NAN}, "finite"));
  EXPECT_TRUE(refuses_in({.mean = {1, 2}}, "each of 3 channels, got 2"));
  EXPECT_TRUE(refuses_in({.std = {0}}, "std must not be 0"));
  EXPECT_TRUE(refuses_in({.out = zeros({1, 4, 6, 4})}, "out has shape"));

  const Tensor x = zeros({1, 4, 6, 4});
  const auto refuses_out = [&](const ToPixelsOptions& options, const char* words) {
    return fails([&] { to_pixels(x, options); }, {"toPixels", words});
  };
  EXPECT_TRUE(fails([&] { to_pixels(zeros({2, 4, 6, 3})); }, {"one picture"}));
  EXPECT_TRUE(fails([&] { to_pixels(zeros({1, 3, 6, 7})); }, {"layout", "got 7"}));
  EXPECT_TRUE(fails([&] { to_pixels(image, {.into = image}); }, {"overlaps"}));
  EXPECT_TRUE(fails([&] { to_pixels(x.slice(3, 1), {.background = image}); }, {"alpha"}));
  EXPECT_TRUE(refuses_out({.size = {2, 2}, .into = image}, "into has shape"));
  EXPECT_TRUE(refuses_out({.size = {4}, .into = image}, "into has shape"));
  EXPECT_TRUE(refuses_out({.into = x}, "into must be uint8"));
  EXPECT_TRUE(refuses_out({.background = image.slice(0, 1), .into = image}, "background has"));
  EXPECT_TRUE(
      refuses_out({.background = image.slice(0, 1), .into = image.slice(0, 0, 3)}, "overlaps"));
  const Bytes fixed(4);
  EXPECT_TRUE(refuses_out({.into = Tensor::wrap(fixed.data(), {1, 1, 4})}, "read-only"));
}

}  // namespace
}  // namespace convkit::test

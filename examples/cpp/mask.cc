// Masks 1080p camera frames and blurs their background, all within the host's own buffers, which
// are BGRA with padded rows. With a portrait model that maps [1, 144, 256, 3] to [1, 144, 256, 1],
// such as MediaPipe's selfie segmentation, it uses that. Without one it keys out a green screen.
//
//   example_mask [MODEL.onnx]
#include <convkit/convkit.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "timer.h"

namespace ck = convkit;

namespace {

constexpr int kHeight = 1080;
constexpr int kWidth = 1920;
constexpr int kFrames = 20;
constexpr std::uint8_t kPadding = 0x5a;

/// A picture as a camera or a compositor keeps it, with spare bytes after each row.
struct HostBuffer {
  int channels;
  int pitch = kWidth * channels + 64;
  std::vector<std::uint8_t> bytes = std::vector<std::uint8_t>(kHeight * pitch, kPadding);

  std::uint8_t* at(int y, int x) { return &bytes[y * pitch + x * channels]; }
  ck::Tensor view() {
    return ck::Tensor::wrap(bytes.data(), {kHeight, kWidth, channels}, {pitch, channels, 1});
  }
};

/// How far a pixel lies outside the disc that moves across the frames.
double distance_from_disc(int y, int x, int frame) {
  const int down = y - kHeight / 2;
  const int across = x - 600 - 30 * frame;
  return std::sqrt(down * down + across * across) - 300;
}

/// A red disc before a screen with fine green stripes.
void draw(HostBuffer& camera, int frame) {
  for (int y = 0; y < kHeight; ++y) {
    for (int x = 0; x < kWidth; ++x) {
      std::array<std::uint8_t, 4> bgra = {40, 140, 30, 255};
      if (x / 8 % 2 == 0) bgra[1] = 240;
      if (distance_from_disc(y, x, frame) < 0) bgra = {90, 110, 230, 255};
      std::ranges::copy(bgra, camera.at(y, x));
    }
  }
}

/// Whether the disc is masked and sharp, the stripes are blurred, and no padding has changed.
bool is_right(HostBuffer& mask, HostBuffer& screen, int frame) {
  for (int y = 0; y < kHeight; ++y) {
    for (int x = 0; x < kWidth; ++x) {
      const double distance = distance_from_disc(y, x, frame);
      const std::uint8_t* bgra = screen.at(y, x);
      if (distance < -20 && (*mask.at(y, x) != 255 || bgra[0] != 90 || bgra[2] != 230))
        return false;
      if (distance > 60 && (*mask.at(y, x) != 0 || std::abs(bgra[1] - 190) > 45)) return false;
    }
    if (*mask.at(y, kWidth) != kPadding || *screen.at(y, kWidth) != kPadding) return false;
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) try {
  ck::default_context() = ck::Context({.threads = 1});
  const bool has_model = argc > 1;
  const ck::Model model = has_model ? ck::load_model(argv[1]) : ck::Model();
  const ck::Tensor red_less_green = ck::tensor({40, -40, 0}, {1, 1, 3, 1});
  const auto segment = [&](const ck::Tensor& x) {
    if (!has_model) return ck::sigmoid(ck::conv(x, red_less_green));
    return model.run({{model.inputs().at(0).name, x}}).at(model.outputs().at(0).name);
  };

  HostBuffer camera = {4};
  HostBuffer mask = {1};
  HostBuffer screen = {4};
  const ck::Tensor x = ck::zeros({1, 144, 256, 3});
  constexpr ck::PixelFormat kBgra = ck::PixelFormat::bgra;
  Timer in;
  Timer network;
  Timer out;
  Timer blur;
  for (int frame = 0; frame < kFrames; ++frame) {
    draw(camera, frame);
    ck::Tensor person;
    in.time([&] { ck::from_pixels(camera.view(), {.order = kBgra, .out = x}); });
    network.time([&] { person = segment(x); });
    out.time([&] { ck::to_pixels(person, {.into = mask.view()}); });
    // The blur is made at the small size, and drawn over the frame wherever the person is not.
    blur.time([&] {
      const ck::Tensor blurred =
          ck::avg_pool(x, {.window = {7, 7}, .stride = 1, .padding = ck::Padding::same});
      ck::to_pixels(ck::concat({blurred, ck::sub(1, person)}, {.axis = -1}),
                    {.order = kBgra, .background = camera.view(), .into = screen.view()});
    });
  }
  std::printf("%d x %d on one thread (%s), best of %d frames in ms:\n", kWidth, kHeight,
              ck::to_string(ck::info().simd), kFrames);
  std::printf("frame in %.2f, network %.2f, mask out %.2f, blur and blend %.2f\n", in.best_ms,
              network.best_ms, out.best_ms, blur.best_ms);
  if (!has_model && !is_right(mask, screen, kFrames - 1)) {
    std::fprintf(stderr, "the mask or the blur is wrong\n");
    return 1;
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

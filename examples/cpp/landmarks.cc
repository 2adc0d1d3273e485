// Detects a face in NV12 frames, crops it upright, and finds its landmarks. With YuNet and
// MediaPipe's Face Mesh it reads raw frames, as `ffmpeg -i VIDEO -pix_fmt nv12 -f rawvideo` writes
// them. Without them it draws a face of three coloured dots, which a 1×1 convolution finds.
//
//   example_landmarks [YUNET.onnx FACE_MESH.onnx FRAMES.nv12 WIDTH HEIGHT]
#include <convkit/convkit.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "timer.h"

namespace ck = convkit;

namespace {

constexpr auto kLayout = ck::Layout::channels_first;
constexpr int kDetectorSide = 320;
constexpr int kCropSide = 192;

struct Point {
  double x;
  double y;
};

/// A frame as a camera keeps it: luma, and then U and V interleaved at half the resolution.
struct Frame {
  int height;
  int width;
  std::vector<std::uint8_t> bytes = std::vector<std::uint8_t>(height * width * 3 / 2);
  ck::YuvFrame planes = {.y = ck::Tensor::wrap(bytes.data(), {height, width}),
                         .u = ck::Tensor::wrap(&bytes[height * width], {height / 2, width / 2, 2})};
};

/// From RGB to points in it. A detector gives no point, or first the two eyes from left to right.
using Finder = std::function<std::vector<Point>(const ck::Tensor&)>;

/// Keeps its tensors from frame to frame.
struct Tracker {
  Finder detector;
  Finder marker;
  ck::FromPixelsOptions whole = {.layout = kLayout,
                                 .fit = ck::Fit::contain,
                                 .out = ck::zeros({1, 3, kDetectorSide, kDetectorSide})};
  ck::FromPixelsOptions face = {.layout = kLayout, .out = ck::zeros({1, 3, kCropSide, kCropSide})};
  std::array<Timer, 4> timers = {};

  std::vector<Point> landmarks(const Frame& frame) {
    std::vector<Point> points;
    timers[0].time([&] { ck::from_pixels(frame.planes, whole); });
    timers[1].time([&] { points = detector(whole.out); });
    if (points.empty()) return {};
    const auto at =
        ck::pixel_placement({frame.height, frame.width}, {kDetectorSide, kDetectorSide}, whole.fit);
    for (auto& [x, y] : points) {
      x = (x - static_cast<double>(at.left)) / at.scale_x;
      y = (y - static_cast<double>(at.top)) / at.scale_y;
    }
    // The crop's rows run from one eye to the other, and its centre lies a little below them.
    const double dx = points[1].x - points[0].x;
    const double dy = points[1].y - points[0].y;
    const double side = 3.8 * std::hypot(dx, dy);
    const ck::Crop crop = {
        .center = {points[0].x + dx / 2 - 0.4 * dy, points[0].y + dy / 2 + 0.4 * dx},
        .size = {side, side},
        .angle = std::atan2(dy, dx)};
    face.crop = crop;
    timers[2].time([&] { ck::from_pixels(frame.planes, face); });
    timers[3].time([&] { points = marker(face.out); });
    const auto [a, b, c, d, e, f] = ck::crop_transform(crop, {kCropSide, kCropSide});
    for (Point& p : points) p = {a * p.x + c * p.y + e, b * p.x + d * p.y + f};
    return points;
  }

  void report() const {
    std::printf("best ms: frame in %.3f, detector %.3f, crop %.3f, landmarks %.3f\n",
                timers[0].best_ms, timers[1].best_ms, timers[2].best_ms, timers[3].best_ms);
  }
};

/// The eyes of the best face that YuNet finds on any of its three grids.
std::vector<Point> detect_face(const ck::Model& yunet, const ck::Tensor& rgb) {
  const ck::NamedTensors maps = yunet.run({{"input", ck::mul(ck::flip(rgb, {.axes = {1}}), 255)}});
  std::vector<Point> eyes;
  float best = 0.4F;
  for (const int stride : {8, 16, 32}) {
    const auto map = [&](const std::string& name) {
      return maps.at(name + std::to_string(stride));
    };
    const ck::Tensor scores = ck::mul(map("cls_"), map("obj_")).reshape({-1});
    const int cell = ck::argmax(scores).to_vector<int>()[0];
    const float score = ck::max(scores).to_vector<float>()[0];
    if (score <= best) continue;
    best = score;
    const auto offsets = map("kps_").slice(1, cell, cell + 1).to_vector<double>();
    const auto [row, column] = std::div(cell, kDetectorSide / stride);
    eyes = {{(column + offsets[0]) * stride, (row + offsets[1]) * stride},
            {(column + offsets[2]) * stride, (row + offsets[3]) * stride}};
  }
  return eyes;
}

/// Face Mesh gives x, y and depth for each of its points.
std::vector<Point> mark_face(const ck::Model& mesh, const ck::Tensor& rgb) {
  const auto found =
      mesh.run({{mesh.inputs().at(0).name, rgb}}).at(mesh.outputs().at(0).name).to_vector<double>();
  std::vector<Point> points;
  for (std::size_t i = 0; i + 2 < found.size(); i += 3) points.push_back({found[i], found[i + 1]});
  return points;
}

void track_video(char** arguments) {
  const ck::Model yunet = ck::load_model(arguments[0]);
  const ck::Model mesh = ck::load_model(arguments[1]);
  Tracker tracker = {std::bind_front(detect_face, yunet), std::bind_front(mark_face, mesh)};
  std::ifstream file(arguments[2], std::ios::binary);
  if (!file) throw std::runtime_error(std::string("cannot open ") + arguments[2]);
  const auto side = [](const char* text) {
    const long size = std::strtol(text, nullptr, 10);
    if (size < 2 || size > 16384 || size % 2 != 0)
      throw std::runtime_error("the width and the height must be even, from 2 to 16384");
    return static_cast<int>(size);
  };
  Frame frame = {side(arguments[4]), side(arguments[3])};
  while (file.read(reinterpret_cast<char*>(frame.bytes.data()), std::ssize(frame.bytes))) {
    const std::vector<Point> points = tracker.landmarks(frame);
    if (points.size() < 2) {
      std::puts("no face");
      continue;
    }
    std::printf("%zu landmarks, with the nose at %.0f, %.0f\n", points.size(), points[1].x,
                points[1].y);
  }
  if (file.gcount() != 0) throw std::runtime_error("the file ends within a frame; check the size");
  tracker.report();
}

/// The centres of what is red, green and blue in a square picture.
std::vector<Point> find_dots(const ck::Tensor& rgb) {
  const ck::Tensor excess = ck::tensor({1, -1, -1, -1, 1, -1, -1, -1, 1}, {3, 3, 1, 1});
  const ck::Tensor ink =
      ck::conv(rgb, excess, {.layout = kLayout, .activation = ck::Activation::relu});
  const ck::Tensor places = ck::arange(0.5, static_cast<double>(rgb.shape()[2]));
  const auto centres = [&](int other_axis) {
    const ck::Tensor profile = ck::sum(ink, {.axes = {0, other_axis}});
    return ck::div(ck::matmul(profile, places), ck::sum(profile, {.axes = {1}}))
        .to_vector<double>();
  };
  const std::vector<double> x = centres(2);
  const std::vector<double> y = centres(3);
  return {{x[0], y[0]}, {x[1], y[1]}, {x[2], y[2]}};
}

/// A red and a green eye and a blue mouth on grey, in BT.709's levels.
void draw(Frame& frame, const std::array<Point, 3>& dots) {
  constexpr std::uint8_t kColours[3][3] = {{63, 102, 240}, {173, 42, 26}, {32, 240, 118}};
  std::ranges::fill(frame.bytes, 128);
  for (int y = 0; y < frame.height; ++y) {
    for (int x = 0; x < frame.width; ++x) {
      for (std::size_t i = 0; i < dots.size(); ++i) {
        const Point away = {x + 0.5 - dots[i].x, y + 0.5 - dots[i].y};
        if (away.x * away.x + away.y * away.y > 400) continue;
        frame.bytes[y * frame.width + x] = kColours[i][0];
        std::copy_n(&kColours[i][1], 2,
                    &frame.bytes[(frame.height + y / 2) * frame.width + x / 2 * 2]);
      }
    }
  }
}

/// The face rolls in from beyond the frame's corner.
void track_drawing() {
  Tracker tracker = {find_dots, find_dots};
  Frame frame = {1080, 1920};
  double worst = 0;
  for (int i = 0; i < 20; ++i) {
    const auto turned = [&](double x, double y) {
      const double angle = 0.3 * i;
      return Point{120 + 80 * i + x * std::cos(angle) - y * std::sin(angle),
                   90 + 40 * i + x * std::sin(angle) + y * std::cos(angle)};
    };
    const std::array dots = {turned(-50, 0), turned(50, 0), turned(0, 110)};
    draw(frame, dots);
    const Point mouth = tracker.landmarks(frame).at(2);
    const double error = std::hypot(mouth.x - dots[2].x, mouth.y - dots[2].y);
    if (std::isnan(error) || error > 1.5) throw std::runtime_error("the mouth was not found");
    worst = std::max(worst, error);
  }
  std::printf("found the mouth within %.2f pixels in 20 frames of 1920 x 1080\n", worst);
  tracker.report();
}

}  // namespace

int main(int argc, char** argv) try {
  ck::default_context() = ck::Context({.threads = 1});
  if (argc == 1) {
    track_drawing();
  } else if (argc == 6) {
    track_video(argv + 1);
  } else {
    throw std::runtime_error(
        "give no arguments, or YUNET.onnx FACE_MESH.onnx FRAMES.nv12 WIDTH HEIGHT");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "landmarks: %s\n", error.what());
  return 1;
}

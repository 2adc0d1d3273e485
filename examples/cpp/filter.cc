// Runs a bank of edge filters and a pool over a test pattern, and saves the feature maps.
//
//   example_filter [MAPS.pgm]
#include <convkit/convkit.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <numbers>
#include <vector>

namespace ck = convkit;

namespace {

constexpr int kSide = 512;
constexpr int kTaps = 7;
constexpr int kFilters = 8;

/// A zone plate: rings that grow finer outwards, so it has edges of every angle and width.
std::vector<float> draw_rings() {
  std::vector<float> pixels(kSide * kSide);
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x) {
      const double radius = std::hypot(x - kSide / 2.0, y - kSide / 2.0);
      pixels[y * kSide + x] = static_cast<float>(std::cos(radius * radius / kSide));
    }
  }
  return pixels;
}

/// Derivatives of a Gaussian at evenly spread angles, as `[height, width, 1, filters]`.
ck::Tensor edge_filters() {
  std::vector<double> weights;
  for (int y = -kTaps / 2; y <= kTaps / 2; ++y) {
    for (int x = -kTaps / 2; x <= kTaps / 2; ++x) {
      for (int filter = 0; filter < kFilters; ++filter) {
        const double angle = std::numbers::pi * filter / kFilters;
        weights.push_back((x * std::cos(angle) + y * std::sin(angle)) *
                          std::exp(-(x * x + y * y) / 3.0));
      }
    }
  }
  return ck::tensor(weights, {kTaps, kTaps, 1, kFilters}, ck::DType::float32);
}

/// Writes the channels of `[height, width, channels]` side by side.
bool save_maps(const ck::Tensor& maps, const char* path) {
  const ck::Tensor sheet = maps.permute({0, 2, 1}).reshape({maps.shape()[0], -1});
  const std::vector<std::uint8_t> bytes =
      ck::mul(ck::div(sheet, ck::max(sheet)), 255).to_vector<std::uint8_t>();
  std::ofstream file(path, std::ios::binary);
  file << "P5 " << sheet.shape()[1] << ' ' << sheet.shape()[0] << " 255\n";
  file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  return file.flush().good();
}

}  // namespace

int main(int argc, char** argv) try {
  // The image stays in the program's own memory.
  const std::vector<float> pixels = draw_rings();
  const ck::Tensor image = ck::Tensor::wrap(pixels.data(), {kSide, kSide, 1});

  // Prepared once, the filters run again and again without allocating.
  const ck::Operator bank = ck::prepare_conv(
      edge_filters(), {.padding = ck::Padding::same, .activation = ck::Activation::relu});
  const ck::Tensor edges = bank.run(image);
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int round = 0; round < 20; ++round) {
    const auto start = std::chrono::steady_clock::now();
    bank.run(image, edges);
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  const double operations = 2.0 * kTaps * kTaps * static_cast<double>(edges.size());
  std::printf("%d filters on %d x %d pixels: %.2f ms, %.0f GFLOP/s (%s, %d threads)\n", kFilters,
              kSide, kSide, best.count() * 1e3, operations / best.count() / 1e9,
              ck::to_string(ck::info().simd), ck::info().threads);

  const char* path = argc > 1 ? argv[1] : "maps.pgm";
  if (!save_maps(ck::max_pool(edges, {.window = {4, 4}}), path)) {
    std::fprintf(stderr, "cannot write %s\n", path);
    return 1;
  }
  std::printf("wrote %s\n", path);
} catch (const ck::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

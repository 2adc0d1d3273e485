// Trains the network of digit_network.h on IDX files, plain or gzipped, and saves its weights.
//
//   example_train [FOLDER [EPOCHS [WEIGHTS]]]
//
// The default folder is that of Debian's dataset-fashion-mnist, the clothes of Xiao, Rasul and
// Vollgraf. MNIST's own files have the same names.
#include <zlib.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <memory>
#include <numeric>
#include <random>
#include <stdexcept>

#include "digit_network.h"

namespace {

using namespace digits;

constexpr double kLearningRate = 3e-3;

/// Reads a file of bytes whose items have the shape `item`, as `[N, item…]`.
ck::Tensor read_idx(const std::string& path, const ck::Shape& item) {
  gzFile opened = gzopen((path + ".gz").c_str(), "rb");
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(
      opened != nullptr ? opened : gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw std::runtime_error("cannot open " + path + " or " + path + ".gz");
  const auto read = [&](void* into, std::size_t bytes) {
    if (gzfread(into, 1, bytes, file.get()) == bytes) return;
    throw std::runtime_error(path + " is cut short or damaged");
  };
  const auto number = [&] {
    std::array<std::uint8_t, 4> bytes = {};
    read(bytes.data(), bytes.size());
    return std::int64_t{bytes[0]} << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
  };
  bool fits = number() == 0x801 + std::ssize(item);
  ck::Shape shape = {number()};
  std::int64_t size = 1;
  for (const std::int64_t length : item) {
    fits = fits && number() == length;
    shape.push_back(length);
    size *= length;
  }
  if (!fits || shape[0] == 0) throw std::runtime_error(path + " holds no labels or 28x28 images");
  // Item by item, so that a damaged count cannot claim more memory than the file fills.
  std::vector<std::uint8_t> bytes;
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    bytes.resize(bytes.size() + size);
    read(&bytes[i * size], size);
  }
  return ck::tensor(bytes, shape);
}

struct Samples {
  Samples(const std::string& folder, const std::string& name)
      : images(read_idx(folder + "/" + name + "-images-idx3-ubyte", {kSide, kSide})),
        labels(read_idx(folder + "/" + name + "-labels-idx1-ubyte", {})),
        order(labels.size()) {
    if (images.shape()[0] != labels.size()) throw std::runtime_error("each image needs one label");
    std::iota(order.begin(), order.end(), 0);
  }

  [[nodiscard]] std::int64_t batches() const { return (labels.size() + kBatch - 1) / kBatch; }

  /// The images, as the network takes them, and the labels of one batch.
  [[nodiscard]] std::pair<ck::Tensor, ck::Tensor> batch(std::int64_t index) const {
    std::vector<ck::Tensor> pixels;
    std::vector<ck::Tensor> classes;
    for (std::int64_t i = index * kBatch; i < std::min((index + 1) * kBatch, labels.size()); ++i) {
      pixels.push_back(images.slice(0, order[i], order[i] + 1));
      classes.push_back(labels.slice(0, order[i], order[i] + 1));
    }
    const ck::Tensor bytes = ck::concat(pixels, {.axis = 0}).reshape({-1, kSide, kSide, 1});
    return {ck::div(bytes.cast(ck::DType::float32), 255.0), ck::concat(classes)};
  }

  ck::Tensor images;
  ck::Tensor labels;
  std::vector<std::int64_t> order;
};

double accuracy(const Network& network, const Samples& test) {
  double right = 0;
  for (std::int64_t index = 0; index < test.batches(); ++index) {
    const auto [images, labels] = test.batch(index);
    const auto found = ck::argmax(network.forward(images)).to_vector<int>();
    const auto truth = labels.to_vector<int>();
    for (std::size_t i = 0; i < found.size(); ++i) right += found[i] == truth[i] ? 1 : 0;
  }
  return right / static_cast<double>(test.labels.size());
}

void fit(const Network& network, Samples train, const Samples& test, int epochs) {
  const ck::Optimizer optimizer = ck::adam(network.parameters, {.weight_decay = 0.01});
  std::mt19937 random(1);
  const auto steps = static_cast<double>(train.batches());
  for (int epoch = 0; epoch < epochs; ++epoch) {
    const auto start = std::chrono::steady_clock::now();
    std::shuffle(train.order.begin(), train.order.end(), random);
    double total = 0;
    for (std::int64_t index = 0; index < train.batches(); ++index) {
      const double done = (epoch + static_cast<double>(index) / steps) / epochs;
      optimizer.set_learning_rate(kLearningRate * (1 - done));
      const auto [images, labels] = train.batch(index);
      total += network.train_step(optimizer, images, labels);
    }
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    std::printf("epoch %d/%d  loss %.4f  test accuracy %.2f%%  %.1f s\n", epoch + 1, epochs,
                total / steps, 100 * accuracy(network, test), spent.count());
    std::fflush(stdout);
  }
}

void save(const Network& network, const std::string& path) {
  ck::NamedTensors all = network.parameters;
  all.insert(network.buffers.begin(), network.buffers.end());
  const std::vector<std::uint8_t> bytes = ck::save_tensors(all);
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
  std::printf("wrote %s\n", path.c_str());
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string folder = argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist";
  const int epochs = argc > 2 ? std::atoi(argv[2]) : 2;
  if (argc > 4 || epochs < 1)
    throw std::runtime_error("the arguments are [FOLDER [EPOCHS [WEIGHTS]]]");
  const Samples train(folder, "train");
  const Samples test(folder, "t10k");
  std::printf("training on %zu images, SIMD: %s, threads: %d\n", train.order.size(),
              ck::to_string(ck::info().simd), ck::info().threads);
  const Network network;
  fit(network, train, test, epochs);
  save(network, argc > 3 ? argv[3] : "weights.safetensors");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "train: %s\n", error.what());
  if (argc == 1)
    std::fputs("On Debian, the package dataset-fashion-mnist has the files.\n", stderr);
  return 1;
}

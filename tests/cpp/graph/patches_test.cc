// `run_patches` against a plain sliding window that sums the whole volume.
#include <cmath>

#include "core/fail.h"
#include "support/allocations.h"
#include "support/onnx.h"

namespace convkit::test {
namespace {

using Point = std::array<std::int64_t, 3>;

std::int64_t volume(const Point& size) { return size[0] * size[1] * size[2]; }

void for_each_point(const Point& size,
                    const std::function<void(const Point&, std::size_t)>& visit) {
  for (std::int64_t i = 0; i < volume(size); ++i) {
    visit({i / size[2] / size[1], i / size[2] % size[1], i % size[2]}, static_cast<std::size_t>(i));
  }
}

/// `x` is `[2, 1, extent…]`, and the model's output has 3 channels and `scale` times the size.
Values sliding_window(const Model& model, const Tensor& x, const Point& size, double overlap,
                      Blend blend, std::int64_t scale) {
  const Point extent = {x.shape()[2], x.shape()[3], x.shape()[4]};
  std::array<std::vector<std::int64_t>, 3> starts;
  for (std::size_t a = 0; a < 3; ++a) {
    const auto step = std::max<std::int64_t>(
        1, static_cast<std::int64_t>(static_cast<double>(size[a]) * (1 - overlap)));
    for (std::int64_t at = 0; at + size[a] < extent[a]; at += step) starts[a].push_back(at);
    starts[a].push_back(extent[a] >= size[a] ? extent[a] - size[a] : -((size[a] - extent[a]) / 2));
  }
  const Values input = values(x);
  Values sums(static_cast<std::size_t>(6 * volume(extent) * scale * scale * scale));
  Values totals(sums.size());
  for_each_point(
      {std::ssize(starts[0]), std::ssize(starts[1]), std::ssize(starts[2])},
      [&](const Point& which, std::size_t) {
        // Visits the elements of the patch that lie in the volume, with their index in each.
        const auto pair_up = [&](std::size_t planes, std::int64_t zoom, const auto& visit) {
          const Point own = {size[0] * zoom, size[1] * zoom, size[2] * zoom};
          for (std::size_t plane = 0; plane < planes; ++plane) {
            for_each_point(own, [&](const Point& p, std::size_t inner) {
              auto outer = static_cast<std::int64_t>(plane);
              double weight = 1;
              for (std::size_t a = 0; a < 3; ++a) {
                const std::int64_t at = starts[a][static_cast<std::size_t>(which[a])] * zoom + p[a];
                if (at < 0 || at >= extent[a] * zoom) return;
                outer = outer * extent[a] * zoom + at;
                const auto n = static_cast<double>(own[a]);
                weight *= std::exp(
                    -0.5 * std::pow((static_cast<double>(p[a]) - (n - 1) / 2) / (n / 8), 2));
              }
              visit(plane * static_cast<std::size_t>(volume(own)) + inner,
                    static_cast<std::size_t>(outer),
                    blend == Blend::constant ? 1 : std::max(weight, 1e-3));
            });
          }
        };
        const Tensor patch = zeros({2, 1, size[0], size[1], size[2]});
        float* elements = patch.data<float>();
        pair_up(2, 1, [&](std::size_t inner, std::size_t outer, double) {
          elements[inner] = static_cast<float>(input[outer]);
        });
        const Values y = values(model.run({{"x", patch}, {"gain", tensor({2}, {1})}}).at("y"));
        pair_up(6, scale, [&](std::size_t inner, std::size_t outer, double weight) {
          sums[outer] += weight * y[inner];
          totals[outer] += weight;
        });
      });
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] /= totals[i];
  return sums;
}

TEST(Patches, EqualAPlainSlidingWindow) {
  const std::string body =
      "c = Conv first W[4,1,3,3,3] pads=[1,1,1,1,1,1]; n = InstanceNormalization c P[4] W[4];"
      "a = LeakyRelu n; g = Mul a gain;";
  const std::string heads[] = {"last = Conv g W[3,4,1,1,1];",
                               "last = ConvTranspose g W[4,3,2,2,2] strides=[2,2,2];"};
  Random random(5);
  for (int round = 0; round < 40; ++round) {
    SCOPED_TRACE(round);
    const std::int64_t scale = random.one_in(4) ? 2 : 1;
    const auto load = [&](const char* before, const char* after) {
      return Onnx("x[n,a,b,c,d] gain[1] -> y", before + body + heads[scale - 1] + after).load();
    };
    const Model model = load("first = Identity x;", "y = Identity last");
    const Point size = {random.between(1, 4), random.between(2, 5), random.between(1, 4)};
    const Tensor x = random_tensor(
        random, {2, 1, random.between(1, 7), random.between(1, 8), random.between(1, 12)});
    PatchOptions options = {.size = {size[0], size[1], size[2]},
                            .overlap = random.pick({0.0, 0.25, 0.5}),
                            .blend = random.pick({Blend::constant, Blend::gaussian})};
    const Values expected = sliding_window(model, x, size, options.overlap, options.blend, scale);
    const Tensor gain = tensor({2}, {1});
    const auto run = [&] {
      if (options.layout == Layout::channels_first) {
        return model.run_patches({{"x", x}, {"gain", gain}}, options).at("y");
      }
      const Tensor y =
          load("first = Transpose x perm=[0,4,1,2,3];", "y = Transpose last perm=[0,2,3,4,1]")
              .run_patches({{"x", x.permute({0, 2, 3, 4, 1})}, {"gain", gain}}, options)
              .at("y");
      return options.argmax ? y : y.permute({0, 4, 1, 2, 3});
    };
    if (random.one_in(3)) options.layout = Layout::channels_last;
    const Tensor y = run();
    ASSERT_TRUE(matches(y, expected));

    options.argmax = true;
    const Tensor labels = run();
    ASSERT_EQ(labels.shape(), Shape({2, y.shape()[2], y.shape()[3], y.shape()[4]}));
    ASSERT_EQ(labels.dtype(), DType::uint8);
    const Values chosen = values(labels);
    const std::size_t plane = chosen.size() / 2;
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      const auto score = [&](double c) {
        return expected[(i / plane * 3 + static_cast<std::size_t>(c)) * plane + i % plane];
      };
      ASSERT_GT(score(chosen[i]), std::max({score(0), score(1), score(2)}) - 1e-4);
    }
  }
}

TEST(Patches, TakeTheDeclaredSizeAndCutEveryImage) {
  const Model model = Onnx("x[1,1,4] z[1,1,4] -> sum halves",
                           "sum = Add x z; halves = MaxPool x kernel_shape=[2] strides=[2]")
                          .load();
  const Tensor x = tensor({1, 2, 3, 4, 5, 6, 7, 8}, {1, 1, 8});
  std::string seen;
  const auto note = [&](const Progress& at) {
    seen += std::to_string(at.done * 10 + at.total) + " ";
  };
  const NamedTensors outputs =
      model.run_patches({{"x", x}, {"z", x}}, {.overlap = 0.5, .on_progress = note});
  EXPECT_TRUE(matches(outputs.at("sum"), Values{2, 4, 6, 8, 10, 12, 14, 16}));
  EXPECT_TRUE(matches(outputs.at("halves"), Values{2, 4, 6, 8}));
  EXPECT_EQ(seen, "16 26 36 46 56 66 ");
}

TEST(Patches, StartOnTheGridOfASmallerOutput) {
  Random random(6);
  for (const std::int64_t stride : {2, 3, 4}) {
    const std::string steps = "[" + std::to_string(stride) + "," + std::to_string(stride) + "]";
    const Model model =
        Onnx("x[1,2,h,w] -> y",
             detail::format("y = MaxPool x kernel_shape={} strides={}", {steps, steps}))
            .load();
    for (std::int64_t height = stride; height <= 27; ++height) {
      const NamedTensors inputs = {
          {"x", random_tensor(random, {1, 2, height, random.between(stride, 40)})}};
      const PatchOptions options = {.size = 12, .overlap = random.pick({0.25, 0.25, 0.0, 0.95})};
      EXPECT_TRUE(matches(model.run_patches(inputs, options).at("y"), model.run(inputs).at("y")))
          << stride << " " << height;
    }
  }
  // A layer without padding has no such grid.
  const Model valid = Onnx("x[1,1,w] -> y", "y = Conv x W[1,1,3]").load();
  EXPECT_TRUE(fails([&] { valid.run_patches({{"x", zeros({1, 1, 24})}}, {.size = 12}); },
                    {"falls between"}));
}

TEST(Patches, KeepOnlyASlabOfSums) {
  const Model model = Onnx("x[1,1,h,w] -> y", "y = Conv x W[300,1,1,1]").load();
  for (const Shape& shape : {Shape{1, 1, 400, 8}, Shape{1, 1, 8, 400}}) {
    const NamedTensors inputs = {{"x", zeros(shape)}};
    const auto run = [&] {
      EXPECT_EQ(model.run_patches(inputs, {.size = 8, .argmax = true}).at("y").dtype(),
                DType::int32);
    };
    run();
    EXPECT_LT(peak_bytes(run), 300 * 400 * 8 * 4 / 10);
  }
}

TEST(Patches, NameEachMistake) {
  const Model model = Onnx("x[n,1,w] -> y", "y = Neg x").load();
  const NamedTensors inputs = {{"x", zeros({1, 1, 9})}};
  const auto refuses = [&](const NamedTensors& given, const PatchOptions& options,
                           const char* words) {
    return fails([&] { model.run_patches(given, options); }, {"runPatches: ", words});
  };
  EXPECT_TRUE(refuses(inputs, {}, "size is required"));
  EXPECT_TRUE(refuses(inputs, {.size = 0}, "size must be from 1"));
  EXPECT_TRUE(refuses(inputs, {.size = {4, 4}}, "has 1 spatial axes"));
  for (const double overlap : {-0.1, 1.0, std::nan("")}) {
    EXPECT_TRUE(refuses(inputs, {.size = 4, .overlap = overlap}, "overlap must be"));
  }
  EXPECT_TRUE(refuses({}, {.size = 4}, "input 'x' is missing"));
  EXPECT_TRUE(refuses({{"x", zeros({9})}}, {.size = 4}, "spatial axes"));
  EXPECT_TRUE(refuses({{"x", zeros({1, 1, 0})}}, {.size = 4}, "none of them empty"));
  EXPECT_TRUE(refuses({{"x", zeros({1, 2, 9})}}, {.size = 4}, "but the model expects"));
  const Model flat = Onnx("x[n,1,w] -> y", "y = Flatten x").load();
  EXPECT_TRUE(fails([&] { flat.run_patches(inputs, {.size = 4}); }, {"can be blended"}));
  const std::atomic<bool> cancel = true;
  EXPECT_TRUE(fails([&] { model.run_patches(inputs, {.size = 4, .cancel = &cancel}); },
                    {"runPatches: cancelled after 0 of 3"}, ErrorCode::aborted));
  const auto run = [&] { model.run_patches(inputs, {.size = 4}); };
  run();
  EXPECT_GT(fail_each_allocation(run), 10);
}

}  // namespace
}  // namespace convkit::test

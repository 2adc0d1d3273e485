// Which calls XNNPACK takes. The window suite checks its results wherever it does.
#include "conv/convolution.h"
#include "convkit/convkit.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "support/onnx.h"
#include "window/backend.h"
#include "window/pooling.h"

namespace convkit::test {
namespace {

constexpr Algorithm kXnnpack = Algorithm::xnnpack;

testing::AssertionResult declined(const std::function<void()>& call, const char* reason) {
  return fails(call, {"xnnpack", CONVKIT_HAS_XNNPACK ? reason : "no XNNPACK"},
               ErrorCode::unsupported);
}

TEST(Xnnpack, RunsTheLayersOfAModelThatItServes) {
  const Onnx file(
      "x[1,16,24,24] -> y",
      "c = Conv x W[32,16,3,3] W[32] pads=[1,1,1,1]; r = Relu c; e = Conv r W[8,32,1,1];"
      "m = MaxPool e kernel_shape=[2,2] strides=[2,2]; l = LpPool m kernel_shape=[2,2];"
      "v = Reshape l [1,4,2,11,11]; d = Conv v W[3,4,2,3,3]; f = Flatten d;"
      "y = Gemm f W[5,243] W[5] transB=1");
  const auto load = [&](Algorithm algorithm) {
    return load_model(file.bytes(), {.algorithm = algorithm});
  };
  if (!CONVKIT_HAS_XNNPACK) {
    EXPECT_TRUE(declined([&] { load(kXnnpack); }, ""));
    return;
  }
  const Model model = load(kXnnpack);
  const NamedTensors inputs = random_inputs(model);
  const Profile profile = model.profile(inputs);
  const Profile direct = load(Algorithm::direct).profile(inputs);
  EXPECT_TRUE(matches(profile.outputs.at("y"), direct.outputs.at("y")));
  std::string served;
  for (const LayerProfile& layer : profile.layers) {
    if (layer.algorithm == kXnnpack) served += layer.name;
    EXPECT_EQ(layer.dtype, DType::float32);
  }
  EXPECT_EQ(served, "cemy");
}

TEST(Xnnpack, ServesOrdinaryLayersWhereTheBuildHasIt) {
  const Tensor x = zeros({2, 16, 16, 8});
  const Tensor w = zeros({3, 3, 8, 8});
  const std::vector<std::function<void()>> calls = {
      [&] {
        conv(x, w, {.stride = 2, .padding = Padding::same, .dilation = 2, .algorithm = kXnnpack});
      },
      [&] {
        conv(zeros({50, 8}), zeros({5, 4, 6}),
             {.padding = Padding::causal, .groups = 2, .algorithm = kXnnpack});
      },
      [&] {
        conv_transpose(x, w,
                       {.stride = 2, .padding = 1, .algorithm = kXnnpack, .output_padding = 1});
      },
      [&] { depthwise_conv(x, zeros({3, 3, 8, 1}), {.padding = 1, .algorithm = kXnnpack}); },
      [&] {
        max_pool(x, {.window = {3, 3},
                     .stride = 2,
                     .padding = 1,
                     .ceil_mode = true,
                     .algorithm = kXnnpack});
      },
      [&] { avg_pool(x, {.window = {2, 2}, .algorithm = kXnnpack}); },
  };
  for (const auto& call : calls) {
    if (CONVKIT_HAS_XNNPACK) {
      EXPECT_NO_THROW(call());
    } else {
      EXPECT_TRUE(declined(call, ""));
    }
  }
}

TEST(Xnnpack, GetsTheCallsThatItWinsByDefault) {
  const detail::Engine& engine = *detail::Access::engine(default_context());
  const Simd simd = engine.info().simd;
  const bool gets_all = CONVKIT_HAS_XNNPACK && (simd == Simd::neon || simd == Simd::portable);
  const bool wins =
      CONVKIT_HAS_XNNPACK && simd == Simd::avx2 && engine.backend()->has_fast_avx2_kernels();
  const auto takes = [](std::int64_t inputs, std::int64_t outputs) {
    return prepare_conv(zeros({1, 1, inputs, outputs})).algorithm_for({28, 28, inputs}) == kXnnpack;
  };
  EXPECT_EQ(takes(24, 144), gets_all || wins);
  EXPECT_EQ(takes(144, 24), gets_all);
  const auto pools = [](const char* inputs) {
    const Model model = load_model(Onnx(inputs, "y = AveragePool x kernel_shape=[3,3]").bytes());
    return model.profile(random_inputs(model)).layers.at(0).algorithm == kXnnpack;
  };
  EXPECT_EQ(pools("x[1,192,17,17] -> y"), gets_all || wins);
  EXPECT_EQ(pools("x[1,16,17,17] -> y"), gets_all);
}

TEST(Xnnpack, DeclinesWhatItGetsWrong) {
  const Tensor x = zeros({1, 8, 8, 1});
  const Tensor w = zeros({3, 3, 1, 1});
  EXPECT_TRUE(declined(
      [&] { conv(x.cast(DType::float64), w.cast(DType::float64), {.algorithm = kXnnpack}); },
      "float32"));
  EXPECT_TRUE(
      declined([&] { conv(zeros({1, 600, 600, 1}), w, {.algorithm = kXnnpack}); }, "scratch"));
  EXPECT_TRUE(declined(
      [&] { conv_transpose(zeros({1, 1, 1, 1}), w, {.stride = 4, .algorithm = kXnnpack}); },
      "shorter"));
  EXPECT_TRUE(declined(
      [&] { max_pool(x, {.window = {2, 2}, .padding = 1, .dilation = 2, .algorithm = kXnnpack}); },
      "dilates"));
  EXPECT_TRUE(declined(
      [&] { max_pool(x, {.window = {2, 2}, .padding = 2, .algorithm = kXnnpack}); }, "no tap"));
  EXPECT_TRUE(declined([&] { max_pool(x, {.window = {2, 2}, .stride = 3, .algorithm = kXnnpack}); },
                       "stride"));
  EXPECT_TRUE(
      declined([&] { max_pool(x, {.window = {1, 1}, .algorithm = kXnnpack}); }, "2 elements"));
  EXPECT_TRUE(declined(
      [&] {
        avg_pool(x, {.window = {2, 2}, .padding = 1, .algorithm = kXnnpack, .count_padding = true});
      },
      "padding"));
}

// No public call can name XNNPACK for a gradient, but on Arm 'auto' offers it those.
TEST(Xnnpack, DeclinesAWindowThatStopsShortOfItsInput) {
  const detail::WindowSpec spec = {
      .kernel = {2}, .dilation = 2, .transposed = true, .output_padding = 1};
  const Tensor weight = zeros({1, 1, 2, 1, 2, 2});
  const detail::Convolution gradient({detail::view_of(weight)}, kXnnpack);
  const detail::Engine& engine = *detail::Access::engine(default_context());
  EXPECT_TRUE(declined([&] { (void)gradient.choose(engine, spec.resolve({5}).adjoint(), 1); },
                       "more windows"));
}

// Streams make such windows, and on Arm 'auto' offers them to XNNPACK.
TEST(Xnnpack, DeclinesABandThatUsesPartOfItsInput) {
  detail::Engine& engine = *detail::Access::engine(default_context());
  const Tensor weight = zeros({1, 1, 2, 1, 2, 2});
  const Tensor x = zeros({1, 1, 1, 5, 2});
  const Tensor y = zeros({1, 1, 1, 3, 2});
  const detail::Convolution convolution({detail::view_of(weight)}, kXnnpack);
  for (const auto& [before, reason] : {std::pair{-1, "negative padding"}, {0, "more windows"}}) {
    detail::Window window;
    window.axes[2] = {.in = 5, .out = 3, .kernel = 2, .before = before};
    const auto pool = [&] {
      detail::pool(engine, {.algorithm = kXnnpack}, window, detail::view_of(x), detail::view_of(y));
    };
    EXPECT_TRUE(declined([&] { (void)convolution.choose(engine, window, 1); }, reason));
    EXPECT_TRUE(declined(pool, reason));
  }
}

}  // namespace
}  // namespace convkit::test

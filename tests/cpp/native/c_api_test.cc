// The C API gives the bits of the C++ one for each option, and a status for each misuse.
#include <algorithm>
#include <thread>

#include "native/c_fixture.h"
#include "support/allocations.h"

namespace convkit::test {
namespace {

TEST_F(CApi, NumbersItsEnumsAsCppDoes) {
  EXPECT_EQ(convkit_version(), CONVKIT_VERSION);
  const auto are = []<class Enum>(std::vector<int> numbers, std::vector<Enum> names) {
    return std::ranges::equal(numbers, names, {}, {}, [](Enum e) { return static_cast<int>(e); });
  };
  using enum DType;
  EXPECT_TRUE(
      are({CONVKIT_FLOAT32, CONVKIT_FLOAT64, CONVKIT_FLOAT16, CONVKIT_BFLOAT16, CONVKIT_UINT8,
           CONVKIT_INT32, CONVKIT_INT64, CONVKIT_BOOL, CONVKIT_INT8, CONVKIT_INT16, CONVKIT_UINT16},
          std::vector{float32, float64, float16, bfloat16, uint8, int32, int64, DType::boolean,
                      int8, int16, uint16}));
  EXPECT_TRUE(
      are({CONVKIT_ALGORITHM_DIRECT, CONVKIT_ALGORITHM_WINOGRAD, CONVKIT_ALGORITHM_XNNPACK,
           CONVKIT_ALGORITHM_FFT},
          std::vector{Algorithm::direct, Algorithm::winograd, Algorithm::xnnpack, Algorithm::fft}));
  EXPECT_TRUE(are({CONVKIT_RGB, CONVKIT_BGR, CONVKIT_RGBA, CONVKIT_BGRA, CONVKIT_GRAY},
                  std::vector{PixelFormat::rgb, PixelFormat::bgr, PixelFormat::rgba,
                              PixelFormat::bgra, PixelFormat::gray}));
  EXPECT_TRUE(
      are({CONVKIT_HWIO, CONVKIT_OIHW, CONVKIT_OHWI, CONVKIT_HWOI, CONVKIT_IOHW, CONVKIT_IHWO},
          std::vector{WeightLayout::hwio, WeightLayout::oihw, WeightLayout::ohwi,
                      WeightLayout::hwoi, WeightLayout::iohw, WeightLayout::ihwo}));
  EXPECT_TRUE(are({CONVKIT_PADDING_SAME, CONVKIT_PADDING_SAME_LOWER, CONVKIT_PADDING_CAUSAL},
                  std::vector{Padding::same, Padding::same_lower, Padding::causal}));
  EXPECT_TRUE(are({CONVKIT_FIT_CONTAIN, CONVKIT_FIT_COVER}, std::vector{Fit::contain, Fit::cover}));
  EXPECT_TRUE(are({CONVKIT_RELU, CONVKIT_RELU6}, std::vector{Activation::relu, Activation::relu6}));
}

TEST_F(CApi, ReadsAndWritesTensorsOfAnyStrides) {
  const Tensor x = draw({3, 4}).permute({1, 0});
  Values read(12);
  EXPECT_OK(convkit_tensor_read(nullptr, handle(x), CONVKIT_FLOAT64, read.data(), 12));
  EXPECT_EQ(read, values(x));
  EXPECT_TRUE(refused(convkit_tensor_read(nullptr, handle(x), CONVKIT_FLOAT64, read.data(), 11),
                      "room for 11"));

  convkit_tensor** owned = place();
  EXPECT_OK(convkit_tensor_zeros(nullptr, CONVKIT_FLOAT64, 2, x.shape().data(), owned));
  EXPECT_EQ(values(view(*owned)), Values(12));
  EXPECT_OK(convkit_tensor_write(nullptr, *owned, handle(x)));
  EXPECT_EQ(values(view(*owned)), read);

  convkit_tensor** fixed = place();
  EXPECT_OK(
      convkit_tensor_wrap_const(read.data(), CONVKIT_FLOAT64, 2, x.shape().data(), nullptr, fixed));
  EXPECT_TRUE(refused(convkit_tensor_write(nullptr, *fixed, *owned), "read-only"));
}

TEST_F(CApi, Convolves) {
  const Tensor x = draw({2, 4, 9, 8});
  const Tensor w = draw({6, 3, 2, 2});
  const Tensor bias = draw({6});
  const convkit_conv_options all = {.layout = CONVKIT_CHANNELS_FIRST,
                                    .weight_layout = CONVKIT_OHWI,
                                    .activation = CONVKIT_RELU,
                                    .pad_before = {1, 0},
                                    .pad_after = {2, 3},
                                    .stride = {0, 2},
                                    .dilation = {2},
                                    .groups = 2,
                                    .bias = handle(bias)};
  const Tensor expected = conv(x, w,
                               {.layout = Layout::channels_first,
                                .bias = bias,
                                .stride = {1, 2},
                                .padding = {{1, 2}, {0, 3}},
                                .dilation = {2, 1},
                                .groups = 2,
                                .weight_layout = WeightLayout::ohwi,
                                .activation = Activation::relu});
  EXPECT_TRUE(same_bits(call(convkit_conv, nullptr, handle(x), handle(w), &all), expected));

  convkit_operator* op = nullptr;
  const auto run_and_destroy = [&](const Tensor& input) {
    Tensor y = call(convkit_operator_run, op, handle(input), nullptr);
    const Tensor out = zeros(y.shape());
    EXPECT_OK(convkit_operator_run(op, handle(input), handle(out), nullptr));
    EXPECT_TRUE(same_bits(out, y));
    convkit_operator_destroy(op);
    return y;
  };
  EXPECT_OK(convkit_prepare_conv(nullptr, handle(w), &all, &op));
  EXPECT_TRUE(matches(run_and_destroy(x), expected));

  const Tensor line = draw({7, 2});
  const Tensor taps = draw({3, 2, 2});
  const Tensor mix = draw({1, 4, 3});
  const convkit_conv_options up = {.stride = {2}, .output_padding = {1}};
  const Tensor longer = conv_transpose(line, taps, {.stride = 2, .output_padding = 1});
  EXPECT_TRUE(
      same_bits(call(convkit_conv_transpose, nullptr, handle(line), handle(taps), &up), longer));
  EXPECT_OK(convkit_prepare_conv_transpose(nullptr, handle(taps), &up, &op));
  EXPECT_TRUE(matches(run_and_destroy(line), longer));

  EXPECT_TRUE(same_bits(call(convkit_depthwise_conv, nullptr, handle(line), handle(taps), nullptr),
                        depthwise_conv(line, taps)));
  EXPECT_OK(convkit_prepare_depthwise_conv(nullptr, handle(taps), nullptr, &op));
  EXPECT_TRUE(matches(run_and_destroy(line), depthwise_conv(line, taps)));

  EXPECT_TRUE(same_bits(
      call(convkit_separable_conv, nullptr, handle(line), handle(taps), handle(mix), nullptr),
      separable_conv(line, taps, mix)));
  EXPECT_OK(convkit_prepare_separable_conv(nullptr, handle(taps), handle(mix), nullptr, &op));
  EXPECT_TRUE(matches(run_and_destroy(line), separable_conv(line, taps, mix)));
}

TEST_F(CApi, Pools) {
  const Tensor x = draw({1, 7, 9, 8, 3});
  EXPECT_TRUE(same_bits(
      call(convkit_max_pool, nullptr, handle(x),
           pool_with({.ceil_mode = 1, .window = {2, 3, 2}, .stride = {0, 1}, .dilation = {0, 2}})),
      max_pool(
          x,
          {.window = {2, 3, 2}, .stride = {2, 1, 2}, .dilation = {1, 2, 1}, .ceil_mode = true})));
  EXPECT_TRUE(same_bits(
      call(convkit_avg_pool, nullptr, handle(x),
           pool_with({.count_padding = 1, .padding = CONVKIT_PADDING_SAME, .window = {3, 3, 3}})),
      avg_pool(x, {.window = {3, 3, 3}, .padding = Padding::same, .count_padding = true})));
  EXPECT_TRUE(
      same_bits(call(convkit_lp_pool, nullptr, handle(x), pool_with({.window = {2, 2, 2}, .p = 3})),
                lp_pool(x, {.window = {2, 2, 2}, .p = 3})));
}

TEST_F(CApi, ConvertsPixels) {
  const Tensor picture = random_tensor(random_, {20, 30, 4}, DType::uint8, 0, 255);
  EXPECT_TRUE(same_bits(call(convkit_from_pixels, nullptr, handle(picture), nullptr),
                        from_pixels(picture)));
  const Values mean = {0.1, 0.2, 0.3};
  const Values deviation = {0.5};
  convkit_pixel_options options = {.layout = CONVKIT_CHANNELS_FIRST,
                                   .order = CONVKIT_BGRA,
                                   .mode = CONVKIT_RESIZE_CUBIC,
                                   .antialias = 1,
                                   .fit = CONVKIT_FIT_CONTAIN,
                                   .fill = 114,
                                   .height = 12,
                                   .width = 15,
                                   .scale = 0.01,
                                   .mean = mean.data(),
                                   .mean_count = 3,
                                   .std = deviation.data(),
                                   .std_count = 1};
  EXPECT_TRUE(same_bits(call(convkit_from_pixels, nullptr, handle(picture), &options),
                        from_pixels(picture, {.layout = Layout::channels_first,
                                              .size = {12, 15},
                                              .fit = Fit::contain,
                                              .fill = 114,
                                              .mode = ResizeMode::cubic,
                                              .antialias = true,
                                              .order = PixelFormat::bgra,
                                              .scale = 0.01,
                                              .mean = mean,
                                              .std = deviation})));
  convkit_placement at = {};
  EXPECT_OK(convkit_pixel_placement(20, 30, 12, 15, CONVKIT_FIT_CONTAIN, &at));
  EXPECT_EQ((std::array{at.left, at.top, at.width, at.height}),
            (std::array<std::int64_t, 4>{0, 1, 15, 10}));
  EXPECT_TRUE(at.scale_x == 0.5 && at.scale_y == 0.5);

  const Tensor layer = random_tensor(random_, {10, 15, 4}, DType::float32, 0, 1);
  const Tensor out = zeros(picture.shape(), DType::uint8);
  options = {.channels = CONVKIT_BGRA,
             .mode = CONVKIT_RESIZE_NEAREST,
             .background = handle(picture),
             .out = handle(out)};
  EXPECT_OK(convkit_to_pixels(nullptr, handle(layer), &options, nullptr));
  EXPECT_TRUE(same_bits(out, to_pixels(layer, {.mode = ResizeMode::nearest,
                                               .channels = PixelFormat::bgra,
                                               .background = picture})));
}

TEST_F(CApi, CropsFramesAndSuppressesBoxes) {
  const YuvFrame frame = {random_tensor(random_, {20, 30}, DType::uint8, 0, 255),
                          random_tensor(random_, {10, 15, 2}, DType::uint8, 0, 255),
                          {},
                          YuvMatrix::bt601,
                          true};
  const convkit_yuv_frame planes = {handle(frame.y), handle(frame.u), nullptr, CONVKIT_BT601, 1};
  const convkit_crop crop = {9, 7, 12, 16, 0.5};
  const Crop same = {{9, 7}, {12, 16}, 0.5};
  EXPECT_TRUE(same_bits(call(convkit_from_yuv, nullptr, &planes, pixels_with({.crop = &crop})),
                        from_pixels(frame, {.crop = same})));
  Values m(6);
  EXPECT_OK(convkit_crop_transform(&crop, 4, 5, CONVKIT_FIT_COVER, m.data()));
  const auto [a, b, c, d, e, f] = crop_transform(same, {4, 5}, Fit::cover);
  EXPECT_EQ(m, (Values{a, b, c, d, e, f}));

  const auto kept = [&](const convkit_suppression_options& options) {
    return values(call(convkit_non_max_suppression, nullptr,
                       handle(tensor({0, 0, 4, 4, 0, 0, 4, 3, 5, 5, 6, 6}, {3, 4})),
                       handle(tensor({0.5, 0.9, 0.7}, {3})), &options));
  };
  const double high = 0.8;
  EXPECT_EQ(kept({}), (Values{1, 2}));
  EXPECT_EQ(kept({.iou_threshold = high}), (Values{1, 2, 0}));
  EXPECT_EQ(kept({.score_threshold = &high}), Values{1});
}

TEST_F(CApi, GivesGradients) {
  const Tensor x = draw({1, 6, 6, 2});
  const Tensor weight = draw({3, 3, 2, 2});
  const Tensor bias = draw({2});
  const Tensor dy = draw(x.shape());
  const convkit_conv_options same = {.padding = CONVKIT_PADDING_SAME, .bias = handle(bias)};
  const auto expect = [&](auto* function, const Tensor& kernel, const ConvGradients& expected) {
    const convkit_gradients grads = {place(), place(), nullptr, place()};
    EXPECT_OK(function(nullptr, handle(dy), handle(x), handle(kernel), &same, &grads));
    EXPECT_TRUE(same_bits(view(*grads.input), expected.input));
    EXPECT_TRUE(same_bits(view(*grads.weight), expected.weight));
    EXPECT_TRUE(same_bits(view(*grads.bias), expected.bias));
  };
  expect(convkit_conv_backward, weight,
         conv_backward(dy, x, weight, {.bias = bias, .padding = Padding::same}));
  expect(convkit_conv_transpose_backward, weight,
         conv_transpose_backward(dy, x, weight, {.bias = bias, .padding = Padding::same}));
  const Tensor thin = draw({3, 3, 2, 1});
  expect(convkit_depthwise_conv_backward, thin,
         depthwise_conv_backward(dy, x, thin, {.bias = bias, .padding = Padding::same}));
  const Tensor pointwise = draw({1, 1, 2, 2});
  const convkit_gradients last = {.pointwise = place()};
  EXPECT_OK(convkit_separable_conv_backward(nullptr, handle(dy), handle(x), handle(thin),
                                            handle(pointwise), &same, &last));
  EXPECT_TRUE(same_bits(
      view(*last.pointwise),
      separable_conv_backward(dy, x, thin, pointwise, {.padding = Padding::same}).pointwise));

  const Tensor pooled = draw({1, 3, 3, 2});
  const auto of_pool = [&](auto* function) {
    return call(function, nullptr, handle(pooled), handle(x), pool_with({.window = {2, 2}}));
  };
  EXPECT_TRUE(same_bits(of_pool(convkit_max_pool_backward),
                        max_pool_backward(pooled, x, {.window = {2, 2}})));
  EXPECT_TRUE(same_bits(of_pool(convkit_avg_pool_backward),
                        avg_pool_backward(pooled, x, {.window = {2, 2}})));
  EXPECT_TRUE(same_bits(of_pool(convkit_lp_pool_backward),
                        lp_pool_backward(pooled, x, {.window = {2, 2}})));
}

TEST_F(CApi, RunsOnTheHostsThreadsForAsLongAsAnOperatorLives) {
  int most = 0;
  convkit_context_options options = {
      .run_tasks =
          [](void* user, int count, convkit_task task, void* argument) {
            *static_cast<int*>(user) = std::max(*static_cast<int*>(user), count);
            for (int i = count; i-- > 0;) task(argument, i);
          },
      .user = &most};
  convkit_context* context = nullptr;
  EXPECT_TRUE(refused(convkit_context_create(&options, &context), "threads is required"));
  options.threads = 3;
  EXPECT_OK(convkit_context_create(&options, &context));
  convkit_context_info about = {};
  EXPECT_OK(convkit_context_describe(context, &about));
  EXPECT_EQ(about.threads, 3);
  EXPECT_STREQ(about.simd, to_string(info().simd));

  const Tensor x = draw({40, 40, 32});
  const Tensor w = draw({3, 3, 32, 32});
  convkit_operator* op = nullptr;
  EXPECT_OK(convkit_prepare_conv(context, handle(w),
                                 conv_with({.algorithm = CONVKIT_ALGORITHM_DIRECT}), &op));
  convkit_context_destroy(context);
  most = 0;
  EXPECT_TRUE(matches(call(convkit_operator_run, op, handle(x), nullptr), conv(x, w)));
  EXPECT_EQ(most, 3);
  convkit_operator_destroy(op);
}

TEST_F(CApi, RefusesMisuseAndStoresNull) {
  convkit_tensor* x = handle(draw({6, 2}));
  convkit_tensor* w = handle(draw({3, 2, 2}));
  convkit_tensor* y = x;
  const auto convolve = [&](const convkit_conv_options& options) {
    return convkit_conv(nullptr, x, w, &options, &y);
  };
  EXPECT_TRUE(refused(convkit_conv(nullptr, nullptr, w, nullptr, &y), "convkit_conv: x is NULL"));
  EXPECT_EQ(y, nullptr);
  EXPECT_TRUE(refused(convkit_conv(nullptr, x, w, nullptr, nullptr), "result is NULL"));
  EXPECT_TRUE(refused(convkit_conv(nullptr, x, x, nullptr, &y), "weight"));
  EXPECT_TRUE(refused(convolve({.layout = 2}), "layout must be from 0 to 1, got 2"));
  EXPECT_TRUE(refused(convolve({.algorithm = -1}), "algorithm"));
  EXPECT_TRUE(refused(convolve({.stride = {1, 1}}), "stride has an entry beyond the 1"));
  EXPECT_TRUE(refused(convolve({.stride = {-1}}), "stride"));
  EXPECT_TRUE(refused(convolve({.padding = CONVKIT_PADDING_SAME, .pad_after = {1}}), "rule"));
  EXPECT_TRUE(refused(convolve({.output_padding = {1}}), "output_padding does not apply"));
  EXPECT_TRUE(
      refused(convkit_depthwise_conv(nullptr, x, w, conv_with({.groups = 2}), &y), "groups"));
  EXPECT_TRUE(refused(convkit_max_pool(nullptr, x, nullptr, &y), "window is required"));
  EXPECT_TRUE(
      refused(convkit_max_pool(nullptr, x, pool_with({.window = {2}, .p = 1}), &y), "p does"));
  EXPECT_TRUE(
      refused(convkit_to_pixels(nullptr, x, pixels_with({.mean_count = 1}), &y), "mean is NULL"));
  const double half = 0.5;
  EXPECT_TRUE(refused(convkit_to_pixels(nullptr, x, pixels_with({.std = &half}), &y), "std_count"));

  const std::array<std::int64_t, 2> huge = {std::int64_t{1} << 40, std::int64_t{1} << 40};
  EXPECT_TRUE(refused(convkit_tensor_zeros(nullptr, CONVKIT_FLOAT32, 9, huge.data(), &y), "rank"));
  EXPECT_TRUE(
      refused(convkit_tensor_zeros(nullptr, CONVKIT_FLOAT32, 1, nullptr, &y), "shape is NULL"));
  EXPECT_TRUE(refused(convkit_tensor_zeros(nullptr, 11, 0, nullptr, &y), "dtype"));
  EXPECT_TRUE(refused(convkit_tensor_zeros(nullptr, CONVKIT_FLOAT32, 2, huge.data(), &y), "",
                      CONVKIT_OUT_OF_MEMORY));
  EXPECT_TRUE(refused(convkit_model_run(nullptr, &x, 1, nullptr, &y, 1), "model is NULL"));
  EXPECT_TRUE(
      refused(convkit_model_load(nullptr, nullptr, 4, nullptr, model_place()), "bytes is NULL"));
  EXPECT_TRUE(refused(convkit_stream_flush(nullptr, &y, 1), "stream is NULL"));
  EXPECT_EQ(convkit_model_input_count(nullptr), 0U);
}

TEST_F(CApi, CutsALongMessageBetweenCharacters) {
  const convkit_model* model = load(kNetwork.bytes());
  const std::array inputs = {handle(draw({1, 2, 9})), handle(draw({1, 2, 9}))};
  const convkit_run_options options = {.on_progress = [](void*, double) -> int {
    std::string message = "x";
    for (int i = 0; i < 3000; ++i) message += "é";
    throw Error(ErrorCode::internal, message);
  }};
  std::array<convkit_tensor*, 2> outputs = {};
  EXPECT_EQ(convkit_model_run(model, inputs.data(), 2, &options, outputs.data(), 2),
            CONVKIT_INTERNAL);
  const std::string message = convkit_last_error();
  EXPECT_EQ(message.size(), 4094U);
  EXPECT_TRUE(message.ends_with("é..."));
}

TEST_F(CApi, SurvivesEachFailedAllocation) {
  const Bytes file = Onnx("x[2] -> y z", "y = Neg x; z = Abs x").bytes();
  convkit_tensor* x = handle(draw({2}));
  const auto load_and_run = [&] {
    convkit_model* model = nullptr;
    std::array<convkit_tensor*, 2> outputs = {};
    convkit_status status = convkit_model_load(nullptr, file.data(), file.size(), nullptr, &model);
    if (status == CONVKIT_OK) status = convkit_model_run(model, &x, 1, nullptr, outputs.data(), 2);
    convkit_model_destroy(model);
    if (status == CONVKIT_OUT_OF_MEMORY) throw Error(ErrorCode::out_of_memory);
    for (convkit_tensor* output : outputs) convkit_tensor_destroy(output);
    if (status != CONVKIT_OK) throw Error(ErrorCode::internal);
  };
  EXPECT_GT(fail_each_allocation(load_and_run), 0);
}

}  // namespace
}  // namespace convkit::test

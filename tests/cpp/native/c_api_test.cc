// The C API gives the bits of the C++ one for each option, and a status for each misuse.
#include "convkit/c_api.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <thread>

#include "convkit/convkit.h"
#include "support/allocations.h"
#include "support/onnx.h"
#include "support/tensors.h"

namespace convkit::test {
namespace {

#define EXPECT_OK(call) EXPECT_EQ(call, CONVKIT_OK) << convkit_last_error()

/// Lets a call take options that are written in place.
template <class Options>
const Options* with(const Options& options) {
  return &options;
}
constexpr auto* conv_with = with<convkit_conv_options>;
constexpr auto* pool_with = with<convkit_pool_options>;
constexpr auto* pixels_with = with<convkit_pixel_options>;
constexpr auto* load_with = with<convkit_load_options>;

testing::AssertionResult refused(convkit_status status, const char* words,
                                 convkit_status expected = CONVKIT_INVALID_ARGUMENT) {
  if (status == expected && std::strstr(convkit_last_error(), words) != nullptr)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << status << ": " << convkit_last_error();
}

/// Owns the handles of a test.
class CApi : public testing::Test {
 protected:
  void TearDown() override {
    for (convkit_tensor* tensor : tensors_) convkit_tensor_destroy(tensor);
    for (convkit_model* model : models_) convkit_model_destroy(model);
  }

  convkit_tensor** place() { return &tensors_.emplace_back(); }
  convkit_model** model_place() { return &models_.emplace_back(); }

  convkit_tensor* handle(const Tensor& x) {
    kept_.push_back(x);
    EXPECT_OK(convkit_tensor_wrap(x.data<void>(), static_cast<convkit_dtype>(x.dtype()),
                                  static_cast<int>(x.shape().size()), x.shape().data(),
                                  x.strides().data(), place()));
    return tensors_.back();
  }

  static Tensor view(const convkit_tensor* tensor) {
    convkit_tensor_info info = {};
    EXPECT_OK(convkit_tensor_describe(tensor, &info));
    const auto rank = static_cast<std::size_t>(info.rank);
    return Tensor::wrap(info.data, static_cast<DType>(info.dtype),
                        std::span<const std::int64_t>(info.shape, rank),
                        std::span<const std::int64_t>(info.strides, rank));
  }

  /// Calls a C function, and gives its result.
  template <class Function, class... Arguments>
  Tensor call(Function* function, Arguments... arguments) {
    convkit_tensor** result = place();
    EXPECT_OK(function(arguments..., result));
    return view(*result);
  }

  convkit_model* load(const Bytes& file, const convkit_load_options* options = nullptr) {
    EXPECT_OK(convkit_model_load(nullptr, file.data(), file.size(), options, model_place()));
    return models_.back();
  }

  Tensor draw(const Shape& shape) { return random_tensor(random_, shape); }

  Random random_{1};

 private:
  std::deque<convkit_tensor*> tensors_;
  std::deque<convkit_model*> models_;
  std::vector<Tensor> kept_;
};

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

/// The names are out of alphabetical order, so that positions and names cannot be mixed up.
const Onnx kNetwork("x[1,2,t] a[1,2,t] -> z y",
                    "d = Sub x a; z = Conv d W[3,2,3] pads=[1,1]; y = Relu d");

TEST_F(CApi, DescribesAndRunsAModel) {
  const convkit_model* model = load(kNetwork.bytes());
  EXPECT_EQ(convkit_model_input_count(model), 2U);
  EXPECT_EQ(convkit_model_output_count(model), 2U);
  convkit_value_info info = {};
  EXPECT_OK(convkit_model_describe_input(model, 1, &info));
  EXPECT_STREQ(info.name, "a");
  EXPECT_EQ((std::array<std::int64_t, 3>{info.rank, info.shape[1], info.shape[2]}),
            (std::array<std::int64_t, 3>{3, 2, -1}));
  EXPECT_STREQ(info.axis_names[2], "t");
  EXPECT_OK(convkit_model_describe_output(model, 0, &info));
  EXPECT_STREQ(info.name, "z");
  EXPECT_TRUE(refused(convkit_model_describe_output(model, 2, &info), "below 2"));

  const NamedTensors given = {{"x", draw({1, 2, 9})}, {"a", draw({1, 2, 9})}};
  const NamedTensors expected = kNetwork.load().run(given);
  const std::array inputs = {handle(given.at("x")), handle(given.at("a"))};
  std::array<convkit_tensor*, 2> outputs = {};
  EXPECT_OK(convkit_model_run(model, inputs.data(), 2, nullptr, outputs.data(), 2));
  EXPECT_TRUE(same_bits(view(*place() = outputs[0]), expected.at("z")));
  EXPECT_TRUE(same_bits(view(*place() = outputs[1]), expected.at("y")));

  const Tensor y = zeros({1, 2, 9});
  const std::array<convkit_tensor*, 2> into = {nullptr, handle(y)};
  const auto run = [&] {
    return convkit_model_run_into(model, inputs.data(), 2, nullptr, into.data(), 2);
  };
  for (int i = 0; i < 3; ++i) EXPECT_OK(run());
  const std::int64_t made = allocations().made;
  EXPECT_OK(run());
  EXPECT_EQ(allocations().made, made);
  EXPECT_TRUE(same_bits(y, expected.at("y")));

  EXPECT_TRUE(
      refused(convkit_model_run(model, inputs.data(), 1, nullptr, outputs.data(), 2), "2 inputs"));
  EXPECT_EQ(outputs, (std::array<convkit_tensor*, 2>{}));
  EXPECT_TRUE(
      refused(convkit_model_run(model, inputs.data(), 2, nullptr, outputs.data(), 1), "2 outputs"));
  EXPECT_TRUE(refused(convkit_model_run(model, into.data(), 2, nullptr, outputs.data(), 2), "'x'"));
}

TEST_F(CApi, ReportsProgressAndCancels) {
  const convkit_model* model = load(kNetwork.bytes());
  const std::array inputs = {handle(draw({1, 2, 9})), handle(draw({1, 2, 9}))};
  const std::array outputs = {handle(zeros({1, 3, 9})), handle(zeros({1, 2, 9}))};
  Values seen;
  convkit_run_options options = {.on_progress =
                                     [](void* list, double done) {
                                       static_cast<Values*>(list)->push_back(done);
                                       return 0;
                                     },
                                 .user = &seen};
  const auto run = [&] {
    return convkit_model_run_into(model, inputs.data(), 2, &options, outputs.data(), 2);
  };
  EXPECT_OK(run());
  EXPECT_TRUE(seen.size() > 1 && std::ranges::is_sorted(seen) && seen.back() == 1);
  options.on_progress = [](void*, double) { return 1; };
  EXPECT_TRUE(refused(run(), "on_progress", CONVKIT_ABORTED));
  options = {.max_memory = -5};
  EXPECT_TRUE(refused(run(), "maxMemory"));
}

TEST_F(CApi, FinishesARunWhoseCallbackDestroysTheModel) {
  const Bytes file = kNetwork.bytes();
  const std::array inputs = {handle(draw({1, 2, 9})), handle(draw({1, 2, 9}))};
  const std::array into = {handle(zeros({1, 3, 9})), handle(zeros({1, 2, 9}))};
  convkit_model* model = nullptr;
  const convkit_run_options options = {
      .on_progress =
          [](void* place, double) {
            convkit_model_destroy(std::exchange(*static_cast<convkit_model**>(place), nullptr));
            return 0;
          },
      .user = static_cast<void*>(&model)};
  EXPECT_OK(convkit_model_load(nullptr, file.data(), file.size(), nullptr, &model));
  EXPECT_OK(convkit_model_run_into(model, inputs.data(), 2, &options, into.data(), 2));
  EXPECT_EQ(model, nullptr);
  std::array<convkit_tensor*, 2> outputs = {};
  EXPECT_OK(convkit_model_load(nullptr, file.data(), file.size(), nullptr, &model));
  EXPECT_OK(convkit_model_run(model, inputs.data(), 2, &options, outputs.data(), 2));
  for (std::size_t i = 0; i < 2; ++i) {
    EXPECT_TRUE(same_bits(view(outputs[i]), view(into[i])));
    convkit_tensor_destroy(outputs[i]);
  }
}

TEST_F(CApi, LoadsWithOptions) {
  const Bytes file = Onnx("x[1,2] -> y", "s = Add x w; y = Neg s")
                         .initializer(external_tensor("w", {2}, "w.bin"))
                         .bytes();
  const std::array<float, 2> weight = {10, 20};
  const convkit_file data = {"w.bin", weight.data(), sizeof weight};
  const convkit_input_shape shape = {"x", 2, {-1, 2}};
  const char* const inner = "s";
  const convkit_model* model = load(file, load_with({&inner, 1, &shape, 1, &data, 1}));
  convkit_tensor* x = handle(tensor({1, 2, 3, 4}, {2, 2}));
  convkit_tensor** y = place();
  EXPECT_OK(convkit_model_run(model, &x, 1, nullptr, y, 1));
  EXPECT_EQ(values(view(*y)), (Values{11, 22, 13, 24}));

  EXPECT_TRUE(refused(convkit_model_load(nullptr, file.data(), 9, nullptr, model_place()), "",
                      CONVKIT_BAD_MODEL));
  EXPECT_TRUE(refused(convkit_model_load_file(nullptr, "absent.onnx", nullptr, model_place()),
                      "absent.onnx", CONVKIT_LOAD_FAILED));
  const Bytes strange = Onnx("x -> y", "y = Strange x").bytes();
  EXPECT_TRUE(
      refused(convkit_model_load(nullptr, strange.data(), strange.size(), nullptr, model_place()),
              "Strange", CONVKIT_UNSUPPORTED));
}

TEST_F(CApi, StreamsAfterItsModelAndContextAreDestroyed) {
  const Bytes file = kNetwork.bytes();
  convkit_context* context = nullptr;
  convkit_model* model = nullptr;
  convkit_stream* stream = nullptr;
  EXPECT_OK(convkit_context_create(nullptr, &context));
  EXPECT_OK(convkit_model_load(context, file.data(), file.size(), nullptr, &model));
  convkit_context_destroy(context);
  EXPECT_OK(convkit_stream_create(model, 2, nullptr, &stream));
  convkit_model_destroy(model);
  std::int64_t length = 0;
  EXPECT_OK(convkit_stream_delay(stream, &length));
  EXPECT_EQ(length, 1);

  const Tensor x = draw({1, 2, 8});
  const Tensor a = draw({1, 2, 8});
  const std::array inputs = {handle(x), handle(a)};
  std::array<convkit_tensor*, 2> first = {};
  std::array<convkit_tensor*, 2> rest = {};
  EXPECT_OK(convkit_stream_push(stream, inputs.data(), 2, first.data(), 2));
  EXPECT_OK(convkit_stream_flush(stream, rest.data(), 2));
  for (convkit_tensor* made : {first[0], first[1], rest[0], rest[1]}) *place() = made;
  EXPECT_TRUE(matches(concat({view(first[0]), view(rest[0])}, {.axis = 2}),
                      kNetwork.load().run({{"x", x}, {"a", a}}).at("z")));

  EXPECT_OK(convkit_stream_reset(stream));
  const Tensor z = zeros({1, 3, 8});
  const std::array into = {handle(z), handle(zeros({1, 2, 8}))};
  const auto push = [&] {
    return convkit_stream_push_into(stream, inputs.data(), 2, into.data(), 2, &length);
  };
  EXPECT_OK(push());
  EXPECT_TRUE(matches(z.slice(2, 0, length), view(first[0])));
  for (int i = 0; i < 8; ++i) EXPECT_OK(push());
  const std::int64_t made = allocations().made;
  EXPECT_OK(push());
  EXPECT_EQ(allocations().made, made);
  convkit_stream_destroy(stream);
}

TEST_F(CApi, RunsOneModelFromSeveralThreads) {
  const convkit_model* model = load(kNetwork.bytes());
  std::vector<std::thread> threads;
  for (int i = 0; i < 3; ++i) {
    const Tensor x = draw({1, 2, 9});
    const Tensor y = zeros({1, 2, 9});
    const std::array inputs = {handle(x), handle(zeros({1, 2, 9}))};
    const std::array<convkit_tensor*, 2> into = {nullptr, handle(y)};
    threads.emplace_back([=] {
      for (int round = 0; round < 100; ++round) {
        EXPECT_OK(convkit_model_run_into(model, inputs.data(), 2, nullptr, into.data(), 2));
        EXPECT_TRUE(same_bits(y, relu(x)));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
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

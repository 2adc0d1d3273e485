// XNNPACK, called directly, as a contender. Operators are created and set up beforehand; only
// `xnn_run_operator` is timed. A 1D layer is a 2D one of height 1. CONVKIT_XNNPACK_API is the year
// of XNNPACK's API, as in native/src/xnnpack.
#include <xnnpack.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "contender.h"

namespace bench {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

pthreadpool_t pool = nullptr;

void require(xnn_status status) {
  if (status != xnn_status_success) {
    throw Unsupported("XNNPACK answers with status " + std::to_string(status));
  }
}

/// One spatial axis of a layer, counted from the last.
struct Axis {
  std::uint32_t size = 1;
  std::uint32_t taps = 1;
  std::uint32_t stride = 1;
  std::uint32_t dilation = 1;
  std::uint32_t before = 0;
  std::uint32_t after = 0;
  std::uint32_t adjustment = 0;

  Axis(const Layer& layer, std::size_t from_end) {
    if (from_end >= layer.kernel.size()) return;
    const std::size_t axis = layer.kernel.size() - 1 - from_end;
    size = layer.input[axis + 1];
    taps = layer.kernel[axis];
    stride = layer.stride;
    dilation = layer.dilation;
    before = layer.before[axis];
    after = padding_after(layer)[axis];
    adjustment = after - layer.after[axis];
  }
};

/// The weight as `[groups, outputs of a group, k…, inputs of a group]`.
std::vector<float> packed_weight(const Layer& layer, Seed seed) {
  const std::vector<float> plain = values(count(layer.weight), seed);
  const std::int64_t inputs = layer.input.back() / layer.groups;
  const std::int64_t outputs = layer.output.back() / layer.groups;
  const std::int64_t columns = layer.weight.back();
  const std::size_t tap_size = layer.groups * inputs * outputs;
  std::vector<float> result;
  for (std::int64_t group = 0; group < layer.groups; ++group) {
    for (std::int64_t o = 0; o < outputs; ++o) {
      for (std::size_t tap = 0; tap < plain.size(); tap += tap_size) {
        for (std::int64_t i = 0; i < inputs; ++i) {
          result.push_back(plain[tap + (layer.transposed() ? o * columns + group * inputs + i
                                                           : i * columns + group * outputs + o)]);
        }
      }
    }
  }
  return result;
}

/// A copy that starts on a cache line, with the room past its end that XNNPACK may read.
class Aligned {
 public:
  explicit Aligned(const std::vector<float>& data)
      : storage_(data.size() + (kCacheLine + XNN_EXTRA_BYTES) / sizeof(float)) {
    void* first = storage_.data();
    std::size_t room = storage_.size() * sizeof(float);
    data_ = static_cast<float*>(std::align(kCacheLine, sizeof(float), first, room));
    std::copy(data.begin(), data.end(), data_);
  }

  [[nodiscard]] float* data() const { return data_; }

 private:
  static constexpr std::size_t kCacheLine = 64;
  std::vector<float> storage_;
  float* data_;
};

xnn_operator_t create(const Layer& layer, Seed seed, const Axis& h, const Axis& w) {
  const std::size_t inputs = layer.input.back();
  const std::size_t outputs = layer.output.back();
  xnn_operator_t made = nullptr;
  const auto call = [&](auto function, auto... rest) {
    require(function(h.before, w.after, h.after, w.before, h.taps, w.taps, h.stride, w.stride,
                     rest..., &made));
  };
  const auto pooling = [&](auto function, auto... dilation) {
#if CONVKIT_XNNPACK_API == 2022
    call(function, dilation..., inputs, inputs, inputs, -kInfinity, kInfinity, 0);
#else
    call(function, dilation..., -kInfinity, kInfinity, 0);
#endif
  };
  const auto convolution = [&](auto... caches) {
    call(layer.transposed() ? xnn_create_deconvolution2d_nhwc_f32
                            : xnn_create_convolution2d_nhwc_f32,
         h.dilation, w.dilation, layer.groups, inputs / layer.groups, outputs / layer.groups,
         inputs, outputs, packed_weight(layer, seed).data(), nullptr, -kInfinity, kInfinity, 0,
         caches...);
  };
  if (layer.op == "maxPool") {
    pooling(xnn_create_max_pooling2d_nhwc_f32, h.dilation, w.dilation);
  } else if (layer.op == "avgPool") {
    pooling(xnn_create_average_pooling2d_nhwc_f32);
  } else {
#if CONVKIT_XNNPACK_API == 2022
    convolution();
#elif CONVKIT_XNNPACK_API == 2024
    convolution(nullptr, nullptr);
#else
    convolution(nullptr);
#endif
  }
  return made;
}

/// Owns an operator and its output.
class Step {
 public:
  Step(const Layer& layer, Seed seed, const float* input)
      : output_(std::vector(count(layer.output), std::numeric_limits<float>::quiet_NaN())) {
    const Axis h(layer, 1);
    const Axis w(layer, 0);
    operator_.reset(create(layer, seed, h, w));
    set_up(layer, h, w, input);
  }

  void run() const { require(xnn_run_operator(operator_.get(), pool)); }
  [[nodiscard]] const float* output() const { return output_.data(); }

 private:
#if CONVKIT_XNNPACK_API == 2022
  void set_up(const Layer& layer, const Axis& h, const Axis& w, const float* x) {
    xnn_operator_t op = operator_.get();
    const std::size_t n = layer.input[0];
    float* y = output_.data();
    if (layer.op == "maxPool") {
      require(xnn_setup_max_pooling2d_nhwc_f32(op, n, h.size, w.size, x, y, pool));
    } else if (layer.op == "avgPool") {
      require(xnn_setup_average_pooling2d_nhwc_f32(op, n, h.size, w.size, x, y, pool));
    } else if (layer.transposed()) {
      require(xnn_setup_deconvolution2d_nhwc_f32(op, n, h.size, w.size, h.adjustment, w.adjustment,
                                                 x, y, pool));
    } else {
      require(xnn_setup_convolution2d_nhwc_f32(op, n, h.size, w.size, x, y, pool));
    }
  }
#else
  void set_up(const Layer& layer, const Axis& h, const Axis& w, const float* x) {
    xnn_operator_t op = operator_.get();
    const std::size_t n = layer.input[0];
    const std::size_t c = layer.input.back();
    float* y = output_.data();
    std::size_t bytes = 0;
    [[maybe_unused]] std::size_t alignment = 0;
    const auto workspace = [&] {
      return workspace_.emplace(std::vector<float>(bytes / sizeof(float) + 1)).data();
    };
    if (layer.op == "maxPool") {
      require(xnn_reshape_max_pooling2d_nhwc_f32(op, n, h.size, w.size, c, c, c, nullptr, nullptr,
                                                 pool));
      require(xnn_setup_max_pooling2d_nhwc_f32(op, x, y));
    } else if (layer.op == "avgPool") {
#if CONVKIT_XNNPACK_API == 2024
      require(xnn_reshape_average_pooling2d_nhwc_f32(op, n, h.size, w.size, c, c, c, &bytes,
                                                     &alignment, nullptr, nullptr, pool));
      require(xnn_setup_average_pooling2d_nhwc_f32(op, workspace(), x, y));
#else
      require(xnn_reshape_average_pooling2d_nhwc_f32(op, n, h.size, w.size, c, c, c, nullptr,
                                                     nullptr, pool));
      require(xnn_setup_average_pooling2d_nhwc_f32(op, x, y));
#endif
    } else if (layer.transposed()) {
      require(xnn_reshape_deconvolution2d_nhwc_f32(op, n, h.size, w.size, h.adjustment,
                                                   w.adjustment, nullptr, nullptr, pool));
      require(xnn_setup_deconvolution2d_nhwc_f32(op, x, y));
    } else {
#if CONVKIT_XNNPACK_API == 2024
      require(xnn_reshape_convolution2d_nhwc_f32(op, n, h.size, w.size, &bytes, &alignment, nullptr,
                                                 nullptr, pool));
#else
      require(xnn_reshape_convolution2d_nhwc_f32(op, n, h.size, w.size, &bytes, nullptr, nullptr,
                                                 pool));
#endif
      require(xnn_setup_convolution2d_nhwc_f32(op, workspace(), x, y));
    }
  }
#endif

  Aligned output_;
  std::optional<Aligned> workspace_;
  std::unique_ptr<xnn_operator, decltype(&xnn_delete_operator)> operator_{nullptr,
                                                                          xnn_delete_operator};
};

class Xnnpack final : public Case {
 public:
  explicit Xnnpack(const Layer& layer)
      : input_(values(count(layer.input), Seed::input)), size_(count(layer.output)) {
    if (layer.separable()) {
      const auto [depthwise, pointwise] = halves(layer);
      steps_.emplace_back(depthwise, Seed::weight, input_.data());
      steps_.emplace_back(pointwise, Seed::pointwise, steps_.back().output());
    } else {
      steps_.emplace_back(layer, Seed::weight, input_.data());
    }
  }

  void run() override {
    for (const Step& step : steps_) step.run();
  }

  Arrays results() override {
    const float* output = steps_.back().output();
    return {std::vector(output, output + size_)};
  }

 private:
  Aligned input_;
  std::size_t size_;
  std::vector<Step> steps_;
};

}  // namespace

std::string start(int threads) {
  require(xnn_initialize(nullptr));
  if (threads > 1) pool = pthreadpool_create(threads);
  return "with the API of " + std::to_string(CONVKIT_XNNPACK_API);
}

std::unique_ptr<Case> prepare(const Layer& layer, const Variant& /*variant*/) {
  if (layer.backward || layer.kernel.size() > 2) throw Unsupported("no gradients and no 3D");
  return std::make_unique<Xnnpack>(layer);
}

}  // namespace bench

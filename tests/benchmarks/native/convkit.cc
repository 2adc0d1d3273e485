// convkit as a contender, through its public API.
#include <convkit/convkit.h>

#include <algorithm>
#include <array>
#include <limits>
#include <string_view>

#include "contender.h"

namespace bench {
namespace {

namespace ck = convkit;

// In the order of `ck::Algorithm`.
constexpr std::array<std::string_view, 5> kAlgorithms = {"auto", "direct", "winograd", "xnnpack",
                                                         "fft"};

ck::Algorithm algorithm_named(const std::string& name) {
  const auto* found = std::find(kAlgorithms.begin(), kAlgorithms.end(), name);
  if (found == kAlgorithms.end()) throw std::runtime_error("no algorithm is named " + name);
  return static_cast<ck::Algorithm>(found - kAlgorithms.begin());
}

/// A view with one axis moved to another place.
ck::Tensor move_axis(const ck::Tensor& tensor, std::int64_t from, std::int64_t to) {
  Sizes axes(tensor.shape().size());
  std::iota(axes.begin(), axes.end(), 0);
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, from);
  return tensor.permute(axes);
}

/// Calls `action`, turning convkit's refusal into the benchmark's.
template <class Action>
void refusable(const Action& action) {
  try {
    action();
  } catch (const ck::Error& error) {
    if (error.code() == ck::ErrorCode::unsupported) throw Unsupported(error.what());
    throw;
  }
}

class Convkit final : public Case {
 public:
  Convkit(const Layer& layer, const Variant& variant)
      : layer_(layer),
        algorithm_(algorithm_named(variant.algorithm)),
        channels_first_(variant.layout == "channelsFirst"),
        x_(image(values(count(layer.input), Seed::input), layer.input)) {
    if (layer.backward) {
      y_ = image(values(count(layer.output), Seed::gradient), layer.output);
    } else {
      y_ = image(std::vector(count(layer.output), std::numeric_limits<float>::quiet_NaN()),
                 layer.output);
    }
    if (!layer.pool()) make_weights();
    refusable([&] {
      if (layer.pool()) {
        bind_pool();
      } else if (layer.backward) {
        bind_gradients();
      } else if (variant.one_shot) {
        bind_one_shot();
      } else {
        bind_prepared();
      }
    });
  }

  void run() override { refusable(call_); }

  Arrays results() override {
    const ck::Tensor& result = layer_.backward ? gradients_.input : y_;
    Arrays arrays{
        (channels_first_ ? move_axis(result, 1, last_axis()) : result).to_vector<float>()};
    if (gradients_.weight) arrays.push_back(gradients_.weight.to_vector<float>());
    return arrays;
  }

  [[nodiscard]] std::string note() const override { return note_; }

 private:
  [[nodiscard]] std::int64_t last_axis() const { return std::ssize(layer_.input) - 1; }

  /// Keeps `data`, so that no freed block hides what a call allocates from the memory figure.
  ck::Tensor keep(std::vector<float> data, const Sizes& shape) {
    return ck::Tensor::wrap(sources_.emplace_back(std::move(data)).data(), shape);
  }

  ck::Tensor image(std::vector<float> data, const Sizes& shape) {
    const ck::Tensor tensor = keep(std::move(data), shape);
    return (channels_first_ ? move_axis(tensor, last_axis(), 1) : tensor).clone();
  }

  void make_weights() {
    Sizes shape = layer_.weight;
    if (layer_.op != "conv" && !layer_.transposed()) {
      shape[shape.size() - 2] = layer_.groups;
      shape.back() = layer_.weight.back() / layer_.groups;
    }
    weight_ = keep(values(count(shape), Seed::weight), shape).clone();
    if (!layer_.separable()) return;
    shape.assign(layer_.kernel.size(), 1);
    shape.insert(shape.end(), {layer_.input.back(), layer_.output.back()});
    pointwise_ = keep(values(count(shape), Seed::pointwise), shape).clone();
  }

  /// The fields that `Options` has, of those that the layer sets.
  template <class Options>
  [[nodiscard]] Options options(const ck::Tensor& out = {}) const {
    Options result;
    result.layout = channels_first_ ? ck::Layout::channels_first : ck::Layout::channels_last;
    result.stride = layer_.stride;
    result.padding = ck::Padding::same;
    result.dilation = layer_.dilation;
    result.algorithm = algorithm_;
    if constexpr (requires { result.window; }) result.window = layer_.kernel;
    if constexpr (requires { result.groups; }) result.groups = layer_.groups;
    if constexpr (requires { result.weight_layout; }) {
      result.weight_layout = layer_.transposed() ? ck::WeightLayout::hwoi : ck::WeightLayout::hwio;
    }
    if constexpr (requires { result.out; }) result.out = out;
    return result;
  }

  void bind_pool() {
    const bool max = layer_.op == "maxPool";
    if (layer_.backward && max) {
      call_ = [this, with = options<ck::MaxPoolBackwardOptions>()] {
        gradients_ = {};
        gradients_.input = ck::max_pool_backward(y_, x_, with);
      };
    } else if (layer_.backward) {
      call_ = [this, with = options<ck::AvgPoolBackwardOptions>()] {
        gradients_ = {};
        gradients_.input = ck::avg_pool_backward(y_, x_, with);
      };
    } else if (max) {
      call_ = [this, with = options<ck::MaxPoolOptions>(y_)] { ck::max_pool(x_, with); };
    } else {
      call_ = [this, with = options<ck::AvgPoolOptions>(y_)] { ck::avg_pool(x_, with); };
    }
  }

  template <class Options>
  void bind_gradients(ck::ConvGradients (*backward)(const ck::Tensor&, const ck::Tensor&,
                                                    const ck::Tensor&, const Options&,
                                                    ck::Context&)) {
    call_ = [this, backward, with = options<Options>()] {
      gradients_ = {};
      gradients_ = backward(y_, x_, weight_, with, ck::default_context());
    };
  }

  void bind_gradients() {
    if (layer_.op == "conv") {
      bind_gradients(ck::conv_backward);
    } else if (layer_.transposed()) {
      bind_gradients(ck::conv_transpose_backward);
    } else {
      bind_gradients(ck::depthwise_conv_backward);
    }
  }

  void bind_one_shot() {
    if (layer_.op != "conv") throw Unsupported("only conv is timed in one shot");
    call_ = [this, with = options<ck::ConvOptions>()] {
      y_ = {};
      y_ = ck::conv(x_, weight_, with);
    };
  }

  [[nodiscard]] ck::Operator make_operator() const {
    if (layer_.op == "conv") return ck::prepare_conv(weight_, options<ck::ConvOptions>());
    if (layer_.transposed()) {
      return ck::prepare_conv_transpose(weight_, options<ck::ConvTransposeOptions>());
    }
    const auto with = options<ck::DepthwiseConvOptions>();
    return layer_.separable() ? ck::prepare_separable_conv(weight_, pointwise_, with)
                              : ck::prepare_depthwise_conv(weight_, with);
  }

  void bind_prepared() {
    const ck::Operator prepared = make_operator();
    note_ = kAlgorithms.at(static_cast<std::size_t>(prepared.algorithm_for(x_.shape())));
    call_ = [this, prepared] { prepared.run(x_, y_); };
  }

  Layer layer_;
  ck::Algorithm algorithm_;
  bool channels_first_;
  Arrays sources_;
  ck::Tensor x_;
  /// The output, or its gradient.
  ck::Tensor y_;
  ck::Tensor weight_;
  ck::Tensor pointwise_;
  ck::ConvGradients gradients_;
  std::function<void()> call_;
  std::string note_;
};

}  // namespace

std::unique_ptr<Case> prepare(const Layer& layer, const Variant& variant) {
  return std::make_unique<Convkit>(layer, variant);
}

}  // namespace bench

// oneDNN as a contender. Input, weights and output stay in the formats that it prefers; only the
// primitives themselves are timed.
#include <algorithm>
#include <dnnl.hpp>
#include <limits>
#include <unordered_map>

#include "contender.h"

// From the OpenMP runtime that oneDNN brings; not every compiler has <omp.h>.
extern "C" void omp_set_num_threads(int threads);

namespace bench {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;

constexpr auto kFloat = memory::data_type::f32;
constexpr auto kInference = dnnl::prop_kind::forward_inference;

/// oneDNN orders an image's axes as N, C, spatial…, whatever its format.
memory::desc image(const Sizes& shape, Tag tag) {
  Sizes dims = shape;
  std::rotate(dims.begin() + 1, dims.end() - 1, dims.end());
  return {dims, kFloat, tag};
}

Tag for_rank(const Sizes& shape, Tag one, Tag two, Tag three) {
  if (shape.size() == 3) return one;
  return shape.size() == 4 ? two : three;
}

memory::desc channels_last(const Sizes& shape) {
  return image(shape, for_rank(shape, Tag::nwc, Tag::nhwc, Tag::ndhwc));
}

/// Channels in blocks of one vector, as oneDNN's direct convolutions leave them.
memory::desc blocked(const Sizes& shape) {
  const auto avx512 = static_cast<unsigned>(dnnl::cpu_isa::avx512_core);
  const bool wide = (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & avx512) == avx512;
  return image(shape, wide ? for_rank(shape, Tag::nCw16c, Tag::nChw16c, Tag::nCdhw16c)
                           : for_rank(shape, Tag::nCw8c, Tag::nChw8c, Tag::nCdhw8c));
}

/// `Layer::weight`'s order under oneDNN's axes, which are [groups,] outputs, inputs, k….
memory::desc plain_weight(const Layer& layer) {
  const std::int64_t columns = layer.weight.back();
  const std::int64_t rows = layer.weight[layer.kernel.size()];
  Sizes dims = {columns / layer.groups, rows};
  Sizes strides = {1, columns};
  if (layer.transposed()) {
    std::swap(dims[0], dims[1]);
    std::swap(strides[0], strides[1]);
  }
  auto stride = static_cast<std::int64_t>(count(layer.weight));
  for (const std::int64_t taps : layer.kernel) {
    dims.push_back(taps);
    strides.push_back(stride /= taps);
  }
  if (layer.groups > 1) {
    dims.insert(dims.begin(), layer.groups);
    strides.insert(strides.begin(), columns / layer.groups);
  }
  return {dims, kFloat, strides};
}

class OneDnn final : public Case {
 public:
  OneDnn(const Layer& layer, const Variant& variant) : layer_(layer) {
    if (layer.backward) throw Unsupported("the gradients are raced against PyTorch");
    memory::desc source = image(layer.input, Tag::any);
    if (variant.layout == "blocked") source = blocked(layer.input);
    if (variant.layout == "channelsLast") source = channels_last(layer.input);
    if (layer.pool()) {
      add_pool(source);
    } else if (layer.separable()) {
      const auto [depthwise, pointwise] = halves(layer);
      add_convolution(depthwise, source, Seed::weight);
      add_convolution(pointwise, last_.get_desc(), Seed::pointwise);
    } else {
      add_convolution(layer, source, Seed::weight);
    }
  }

  void run() override {
    for (const Step& step : steps_) step.primitive.execute(stream_, step.arguments);
    stream_.wait();
  }

  Arrays results() override {
    std::vector<float> result(count(layer_.output));
    memory plain(channels_last(layer_.output), engine_, result.data());
    dnnl::reorder(last_, plain).execute(stream_, last_, plain);
    stream_.wait();
    return {result};
  }

  [[nodiscard]] std::string note() const override { return note_; }

 private:
  struct Step {
    dnnl::primitive primitive;
    std::unordered_map<int, memory> arguments;
  };

  memory load(std::vector<float> data, const memory::desc& from, const memory::desc& to) {
    memory plain(from, engine_, data.data());
    memory result(to, engine_);
    dnnl::reorder(plain, result).execute(stream_, plain, result);
    stream_.wait();
    return result;
  }

  /// Appends a primitive that reads the last one's output, or the layer's input.
  Step& add(const dnnl::primitive_desc& plan, const Sizes& output) {
    const memory source = steps_.empty() ? load(values(count(layer_.input), Seed::input),
                                                channels_last(layer_.input), plan.src_desc(0))
                                         : last_;
    last_ = load(std::vector(count(output), std::numeric_limits<float>::quiet_NaN()),
                 channels_last(output), plan.dst_desc(0));
    note_ += (steps_.empty() ? "" : " + ") + std::string(plan.impl_info_str());
    steps_.push_back({dnnl::primitive(plan), {{DNNL_ARG_SRC, source}, {DNNL_ARG_DST, last_}}});
    return steps_.back();
  }

  void add_convolution(const Layer& layer, const memory::desc& source, Seed seed) {
    const memory::desc plain = plain_weight(layer);
    const memory::desc weight(plain.get_dims(), kFloat, Tag::any);
    const memory::desc target = image(layer.output, Tag::any);
    const Sizes strides(layer.kernel.size(), layer.stride);
    const Sizes gaps(layer.kernel.size(), layer.dilation - 1);
    dnnl::primitive_desc plan;
    if (layer.transposed()) {
      plan = dnnl::deconvolution_forward::primitive_desc(
          engine_, kInference, dnnl::algorithm::deconvolution_direct, source, weight, target,
          strides, gaps, layer.before, layer.after);
    } else {
      plan = dnnl::convolution_forward::primitive_desc(
          engine_, kInference, dnnl::algorithm::convolution_auto, source, weight, target, strides,
          gaps, layer.before, padding_after(layer));
    }
    add(plan, layer.output).arguments[DNNL_ARG_WEIGHTS] =
        load(values(count(layer.weight), seed), plain, plan.weights_desc(0));
  }

  void add_pool(const memory::desc& source) {
    const auto algorithm = layer_.op == "maxPool" ? dnnl::algorithm::pooling_max
                                                  : dnnl::algorithm::pooling_avg_exclude_padding;
    const std::size_t rank = layer_.kernel.size();
    add(dnnl::pooling_forward::primitive_desc(
            engine_, kInference, algorithm, source, image(layer_.output, Tag::any),
            Sizes(rank, layer_.stride), layer_.kernel, Sizes(rank, layer_.dilation - 1),
            layer_.before, padding_after(layer_)),
        layer_.output);
  }

  Layer layer_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::vector<Step> steps_;
  memory last_;
  std::string note_;
};

}  // namespace

std::string start(int threads) {
  omp_set_num_threads(threads);
  const dnnl::version_t& version = *dnnl::version();
  return std::to_string(version.major) + "." + std::to_string(version.minor) + "." +
         std::to_string(version.patch);
}

std::unique_ptr<Case> prepare(const Layer& layer, const Variant& variant) {
  return std::make_unique<OneDnn>(layer, variant);
}

}  // namespace bench

// convkit on a whole network that networks.js has staged.
#include <convkit/convkit.h>

#include <fstream>

#include "contender.h"

namespace bench {
namespace {

class Network final : public Case {
 public:
  Network(const Layer& layer, convkit::Algorithm algorithm)
      : model_(convkit::load_model(layer.folder + "/model.onnx", {.algorithm = algorithm})),
        names_(layer.output_names) {
    for (const auto& [name, dtype, shape] : layer.inputs) {
      const bool integer = dtype == "int64";
      const convkit::Tensor x =
          convkit::zeros(shape, integer ? convkit::DType::int64 : convkit::DType::float32);
      const std::string path = layer.folder + "/input_" + std::to_string(inputs_.size()) + ".bin";
      std::ifstream file(path, std::ios::binary);
      if (!file.read(static_cast<char*>(x.data<void>()), x.size() * (integer ? 8 : 4)))
        throw std::runtime_error("cannot read " + path);
      inputs_[name] = x;
    }
  }

  void run() override {
    outputs_.clear();
    outputs_ = model_.run(inputs_);
  }

  [[nodiscard]] std::string note() const override {
    double flops = 0;
    for (const auto& layer : model_.profile(inputs_).layers) flops += layer.flops;
    return std::to_string(flops);
  }

  Arrays results() override {
    Arrays arrays;
    for (const std::string& name : names_)
      arrays.push_back(outputs_.at(name).cast(convkit::DType::float32).to_vector<float>());
    return arrays;
  }

 private:
  convkit::Model model_;
  std::vector<std::string> names_;
  convkit::NamedTensors inputs_;
  convkit::NamedTensors outputs_;
};

}  // namespace

std::unique_ptr<Case> prepare(const Layer& layer, const Variant& variant) {
  using convkit::Algorithm;
  return std::make_unique<Network>(
      layer, variant.algorithm == "xnnpack" ? Algorithm::xnnpack : Algorithm::automatic);
}

}  // namespace bench

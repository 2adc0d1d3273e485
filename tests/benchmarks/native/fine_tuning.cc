// convkit on steps of a trainable ONNX model, as training.js has staged it.
#include "contender.h"
#include "staged.h"

namespace bench {
namespace {

class FineTuning final : public Case {
 public:
  explicit FineTuning(const Layer& layer)
      : model_(convkit::load_model(layer.folder + "/model.onnx", {.trainable = true})),
        batch_(read_tensors(layer.folder + "/batch.safetensors")),
        names_(layer.output_names) {}

  void run() override {
    const auto loss = [&] {
      const auto outputs = model_.run({{"images", batch_.at("images")}}, {.training = true});
      return convkit::cross_entropy(outputs.at("logits"), batch_.at("labels"));
    };
    last_ = {};
    last_ = convkit::value_and_grad(loss, model_.parameters());
    optimizer_.step(last_.grads);
  }

  Arrays results() override {
    Arrays arrays = {last_.value.to_vector<float>()};
    for (std::size_t i = 1; i < names_.size(); ++i) {
      arrays.push_back(last_.grads.at(names_[i]).to_vector<float>());
    }
    return arrays;
  }

 private:
  convkit::Model model_;
  convkit::NamedTensors batch_;
  std::vector<std::string> names_;
  convkit::Optimizer optimizer_ = convkit::adam(model_.parameters(), {.learning_rate = 1e-6});
  convkit::ValueAndGrad last_;
};

}  // namespace

std::unique_ptr<Case> prepare(const Layer& layer, const Variant& /*variant*/) {
  return std::make_unique<FineTuning>(layer);
}

}  // namespace bench

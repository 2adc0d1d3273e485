// convkit on training steps, over the digits that training.js has staged.
#include "../../../examples/cpp/digit_network.h"
#include "contender.h"
#include "staged.h"

namespace bench {
namespace {

class Training final : public Case {
 public:
  explicit Training(const Layer& layer)
      : staged_(read_tensors(layer.folder + "/start.safetensors")), names_(layer.output_names) {}

  void run() override {
    const auto batch = [&](const char* name, const convkit::Shape& shape) {
      return staged_.at(name).slice(0, step_, step_ + 1).reshape(shape);
    };
    loss_ = network_.train_step(optimizer_, batch("images", {-1, digits::kSide, digits::kSide, 1}),
                                batch("labels", {-1}));
    step_ = (step_ + 1) % staged_.at("labels").shape()[0];
  }

  Arrays results() override {
    Arrays arrays = {{loss_}};
    for (std::size_t i = 1; i < names_.size(); ++i) {
      arrays.push_back(network_.parameters.at(names_[i]).to_vector<float>());
    }
    return arrays;
  }

 private:
  convkit::NamedTensors staged_;
  std::vector<std::string> names_;
  /// Its seeds give the very weights that were staged.
  digits::Network network_;
  convkit::Optimizer optimizer_ = convkit::adam(network_.parameters);
  std::int64_t step_ = 0;
  float loss_ = 0;
};

}  // namespace

std::unique_ptr<Case> prepare(const Layer& layer, const Variant& /*variant*/) {
  return std::make_unique<Training>(layer);
}

}  // namespace bench

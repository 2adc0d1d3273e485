// A problem made real: random tensors in some layout, the call that takes them, and its answers.
#pragma once

#include <optional>

#include "window/problem.h"

namespace convkit::test {

struct Style {
  DType dtype = DType::float32;
  Layout layout = Layout::channels_last;
  WeightLayout weight_layout = WeightLayout::automatic;
  /// Leaves out a batch axis of 1.
  bool unbatched = false;
  /// Draws multiples of 1/4, which give ties and zeros, and add up exactly.
  bool coarse = false;
};

Style draw_style(Random& random, const Problem& problem);

class Scene {
 public:
  Scene(Random& random, const Problem& problem, const Style& style);

  [[nodiscard]] const Call& call() const { return call_; }
  /// A gradient of the output.
  [[nodiscard]] const Tensor& dy() const { return dy_; }
  [[nodiscard]] const std::string& description() const { return description_; }

  /// Whether these are the reference's answers, within the type's tolerance.
  [[nodiscard]] testing::AssertionResult is_output(const Tensor& y) const;
  [[nodiscard]] testing::AssertionResult are_gradients(const Tensors& gradients) const;

 private:
  struct Answer {
    Values values;
    double limit = 0;
  };

  Call call_;
  Tensor dy_;
  Answer output_;
  std::array<Answer, kRoles> gradients_;
  std::string description_;
};

/// The call's result, or nothing if the algorithm that it names declines it.
std::optional<Tensor> try_forward(const Call& call, Context& context);
std::optional<Tensors> try_backward(const Call& call, const Tensor& dy, Context& context);

}  // namespace convkit::test

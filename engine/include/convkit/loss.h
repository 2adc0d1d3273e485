// Losses, with PyTorch's meanings. Each result has the type of the first argument.
#pragma once

#include <cstdint>

#include "convkit/context.h"
#include "convkit/options.h"
#include "convkit/tensor.h"

namespace convkit {

/// `mean` and `sum` give a scalar, and `none` keeps a loss for each label or target.
enum class LossReduction { mean, sum, none };

struct CrossEntropyOptions {
  /// Where the class axis is: `channels_last` is `[N, spatial…, C]`, and `channels_first` is `[N,
  /// C, spatial…]`.
  Layout layout = Layout::channels_last;
  /// A label that has no loss and no gradient, and does not count towards the mean.
  std::int64_t ignore_index = -100;
  LossReduction reduction = LossReduction::mean;
};

struct LossOptions {
  LossReduction reduction = LossReduction::mean;
};

/// `-log(softmax(logits))` at each label. `labels` is either class numbers, of an integer type and
/// without the class axis, or probabilities in the shape and type of `logits`.
CONVKIT_API Tensor cross_entropy(const Tensor& logits, const Tensor& labels,
                                 const CrossEntropyOptions& options = {},
                                 Context& context = default_context());

/// The cross-entropy of `sigmoid(logits)` and `targets`, which has their shape, and their type or
/// an integer or bool type. It is PyTorch's `binary_cross_entropy_with_logits`.
CONVKIT_API Tensor binary_cross_entropy(const Tensor& logits, const Tensor& targets,
                                        const LossOptions& options = {},
                                        Context& context = default_context());

/// `(predictions - targets)²`, with `targets` as above: it is not broadcast.
CONVKIT_API Tensor mean_squared_error(const Tensor& predictions, const Tensor& targets,
                                      const LossOptions& options = {},
                                      Context& context = default_context());

}  // namespace convkit

// Losses, with PyTorch's meanings. Each result has the type of the first argument.
import type { CrossEntropyOptions, LossOptions } from './generated/types.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

/**
 * `-log(softmax(logits))` at each label. `labels` is either class numbers, of an integer type and
 * without the class axis, or probabilities in the shape and type of `logits`.
 */
export function crossEntropy(
  logits: Tensor,
  labels: Tensor,
  options?: CrossEntropyOptions,
): Tensor {
  return call('crossEntropy', logits, labels, options);
}

/**
 * The cross-entropy of `sigmoid(logits)` and `targets`, which has their shape, and their type or an
 * integer or bool type. It is PyTorch's `binary_cross_entropy_with_logits`.
 */
export function binaryCrossEntropy(logits: Tensor, targets: Tensor, options?: LossOptions): Tensor {
  return call('binaryCrossEntropy', logits, targets, options);
}

/** `(predictions - targets)²`. The two have one shape: neither is broadcast. */
export function meanSquaredError(
  predictions: Tensor,
  targets: Tensor,
  options?: LossOptions,
): Tensor {
  return call('meanSquaredError', predictions, targets, options);
}

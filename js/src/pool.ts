// Pooling over 1, 2 or 3 spatial axes, and its gradients.
import type {
  AvgPoolBackwardOptions,
  AvgPoolOptions,
  LpPoolBackwardOptions,
  LpPoolOptions,
  MaxPoolBackwardOptions,
  MaxPoolOptions,
} from './generated/types.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

/** The largest element of each window, or NaN where the window holds one. Padding is ignored. */
export function maxPool(x: Tensor, options: MaxPoolOptions): Tensor {
  return call('maxPool', x, options);
}

/** The mean of each window. */
export function avgPool(x: Tensor, options: AvgPoolOptions): Tensor {
  return call('avgPool', x, options);
}

/** `(Σ|x|^p)^(1/p)` of each window. */
export function lpPool(x: Tensor, options: LpPoolOptions): Tensor {
  return call('lpPool', x, options);
}

/** The gradient of `maxPool`: each window's goes to its first largest tap, or to a NaN. */
export function maxPoolBackward(
  gradOutput: Tensor,
  x: Tensor,
  options: MaxPoolBackwardOptions,
): Tensor {
  return call('maxPoolBackward', gradOutput, x, options);
}

/** The gradient of `avgPool`. */
export function avgPoolBackward(
  gradOutput: Tensor,
  x: Tensor,
  options: AvgPoolBackwardOptions,
): Tensor {
  return call('avgPoolBackward', gradOutput, x, options);
}

/** The gradient of `lpPool`, which is 0 where the input is 0. */
export function lpPoolBackward(
  gradOutput: Tensor,
  x: Tensor,
  options: LpPoolBackwardOptions,
): Tensor {
  return call('lpPoolBackward', gradOutput, x, options);
}

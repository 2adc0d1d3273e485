// The other operators that slide a window over 1, 2 or 3 spatial axes, and their gradients.
import type {
  DilateBackwardOptions,
  DilateGradients,
  DilateOptions,
  FoldOptions,
  UnfoldOptions,
  UpsampleBackwardOptions,
  UpsampleOptions,
} from './generated/types.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

/** Repeats each element `scale[i]` times along spatial axis `i`. */
export function upsample(x: Tensor, options: UpsampleOptions): Tensor {
  return call('upsample', x, options);
}

/**
 * Grey-scale morphology: `max(x + kernel)` over each window, padding ignored. `kernel` is
 * `[k…, C]`, or `[C, k…]` when channels come first.
 */
export function dilate(x: Tensor, kernel: Tensor, options?: DilateOptions): Tensor {
  return call('dilate', x, kernel, options);
}

/**
 * im2col and vol2col: `[N, o…, k…, C]`, or `[N, C, k…, o…]` when channels come first. Padding reads
 * as 0.
 */
export function unfold(x: Tensor, options: UnfoldOptions): Tensor {
  return call('unfold', x, options);
}

/** col2im and col2vol, the adjoint of `unfold`. The window is read from `columns`. */
export function fold(columns: Tensor, options: FoldOptions): Tensor {
  return call('fold', columns, options);
}

/** The gradient of `upsample`. */
export function upsampleBackward(
  gradOutput: Tensor,
  x: Tensor,
  options: UpsampleBackwardOptions,
): Tensor {
  return call('upsampleBackward', gradOutput, x, options);
}

/** The gradients of `dilate`. */
export function dilateBackward(
  gradOutput: Tensor,
  x: Tensor,
  kernel: Tensor,
  options?: DilateBackwardOptions,
): DilateGradients {
  return call('dilateBackward', gradOutput, x, kernel, options);
}

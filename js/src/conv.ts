// Convolutions over 1, 2 or 3 spatial axes, and their gradients.
import type {
  ConvBackwardOptions,
  ConvGradients,
  ConvOptions,
  ConvTransposeBackwardOptions,
  ConvTransposeOptions,
  DepthwiseConvBackwardOptions,
  DepthwiseConvOptions,
  SeparableConvBackwardOptions,
  SeparableConvGradients,
  SeparableConvOptions,
} from './generated/types.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

/**
 * Cross-correlation. The weight is `[k…, inputs / groups, outputs]`, or
 * `[outputs, inputs / groups, k…]` when channels come first, and its rank gives the number of
 * spatial axes. An input with one axis fewer has no batch axis.
 */
export function conv(x: Tensor, weight: Tensor, options?: ConvOptions): Tensor {
  return call('conv', x, weight, options);
}

/**
 * The adjoint of `conv`. The weight is `[k…, outputs / groups, inputs]`, or
 * `[inputs, outputs / groups, k…]` when channels come first.
 */
export function convTranspose(x: Tensor, weight: Tensor, options?: ConvTransposeOptions): Tensor {
  return call('convTranspose', x, weight, options);
}

/**
 * Filters channel `c` alone, into outputs `c * M + m`. The weight is `[k…, C, M]`, or `[M, C, k…]`
 * when channels come first.
 */
export function depthwiseConv(x: Tensor, weight: Tensor, options?: DepthwiseConvOptions): Tensor {
  return call('depthwiseConv', x, weight, options);
}

/** `depthwiseConv`, then a 1×1 `conv` unless `pointwise` is null, then bias and activation. */
export function separableConv(
  x: Tensor,
  depthwise: Tensor,
  pointwise: Tensor | null,
  options?: SeparableConvOptions,
): Tensor {
  return call('separableConv', x, depthwise, pointwise, options);
}

/** The gradients of `conv`, from that of its result and the forward call's arguments. */
export function convBackward(
  gradOutput: Tensor,
  x: Tensor,
  weight: Tensor,
  options?: ConvBackwardOptions,
): ConvGradients {
  return call('convBackward', gradOutput, x, weight, options);
}

/** The gradients of `convTranspose`. */
export function convTransposeBackward(
  gradOutput: Tensor,
  x: Tensor,
  weight: Tensor,
  options?: ConvTransposeBackwardOptions,
): ConvGradients {
  return call('convTransposeBackward', gradOutput, x, weight, options);
}

/** The gradients of `depthwiseConv`. */
export function depthwiseConvBackward(
  gradOutput: Tensor,
  x: Tensor,
  weight: Tensor,
  options?: DepthwiseConvBackwardOptions,
): ConvGradients {
  return call('depthwiseConvBackward', gradOutput, x, weight, options);
}

/** The gradients of `separableConv`. */
export function separableConvBackward(
  gradOutput: Tensor,
  x: Tensor,
  depthwise: Tensor,
  pointwise: Tensor | null,
  options?: SeparableConvBackwardOptions,
): SeparableConvGradients {
  return call('separableConvBackward', gradOutput, x, depthwise, pointwise, options);
}

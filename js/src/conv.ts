// Convolutions over 1, 2 or 3 spatial axes, and their gradients.
import type {
  Activation,
  AlgorithmOption,
  Backward,
  OutOption,
  PerAxis,
  WeightLayout,
  WindowOptions,
  WrtOption,
} from './options.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

export interface DepthwiseConvOptions extends WindowOptions, AlgorithmOption, OutOption {
  /** Added to each output channel: `[outputs]`, `[1, outputs]` or `[outputs, 1]`. */
  bias?: Tensor | null;
  /** The order of the weight's axes. Default: TensorFlow's, or PyTorch's when channels come first. */
  weightLayout?: WeightLayout;
  /** Applied last, in the same pass. Default: none. */
  activation?: Activation;
}

export type SeparableConvOptions = DepthwiseConvOptions;

export interface ConvOptions extends DepthwiseConvOptions {
  /** Splits the input and output channels into this many separate convolutions. Default 1. */
  groups?: number;
}

export interface ConvTransposeOptions extends ConvOptions {
  /** Extends the end of each axis, by less than its stride or its dilation. Default 0. */
  outputPadding?: PerAxis;
  /** The result's spatial size, in place of `outputPadding`. */
  outputSize?: readonly number[];
}

/** Each gradient has its tensor's shape. One that was not computed is absent. */
export interface ConvGradients {
  input?: Tensor;
  weight?: Tensor;
  bias?: Tensor;
}

/** Each gradient has its tensor's shape. One that was not computed is absent. */
export interface SeparableConvGradients {
  input?: Tensor;
  depthwise?: Tensor;
  pointwise?: Tensor;
  bias?: Tensor;
}

export type ConvBackwardOptions = Backward<ConvOptions> & WrtOption<ConvGradients>;
export type ConvTransposeBackwardOptions = Backward<ConvTransposeOptions> &
  WrtOption<ConvGradients>;
export type DepthwiseConvBackwardOptions = Backward<DepthwiseConvOptions> &
  WrtOption<ConvGradients>;
export type SeparableConvBackwardOptions = Backward<SeparableConvOptions> &
  WrtOption<SeparableConvGradients>;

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

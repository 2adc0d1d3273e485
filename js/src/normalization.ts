// Normalisation: `(x - mean) / sqrt(variance + epsilon) * weight + bias`, over different axes.
import type { LayoutOption } from './options.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

interface AffineOptions {
  /** Scales the result: `[C]`, or in `layerNorm` the sizes of `axes`. Default: none. */
  weight?: Tensor | null;
  /** Is added last, and has the shape that `weight` has. Default: none. */
  bias?: Tensor | null;
  /** Is added to the variance. Default 1e-5. */
  epsilon?: number;
}

export interface BatchNormOptions extends LayoutOption, AffineOptions {
  /** The running mean, `[C]`: required unless `training`, and updated in place when it is. */
  mean?: Tensor | null;
  /** The running variance, which goes with `mean`. */
  variance?: Tensor | null;
  /** Normalises with the batch's own statistics. Default `false`. */
  training?: boolean;
  /** The batch's share in the updated running statistics. Default 0.1. */
  momentum?: number;
}

export interface GroupNormOptions extends LayoutOption, AffineOptions {
  /** How many groups the channels form. One for each channel is instance normalisation. */
  groups: number;
}

export interface LayerNormOptions extends AffineOptions {
  /** Default: the last axes, as many as `weight` or `bias` has, or else the last one. */
  axes?: number | readonly number[];
}

/** Normalises each channel over the batch and any spatial axes. */
export function batchNorm(x: Tensor, options: BatchNormOptions): Tensor {
  return call('batchNorm', x, options);
}

/** Normalises each group of channels over space, for each item of the batch. */
export function groupNorm(x: Tensor, options: GroupNormOptions): Tensor {
  return call('groupNorm', x, options);
}

/** Normalises over `axes`. */
export function layerNorm(x: Tensor, options?: LayerNormOptions): Tensor {
  return call('layerNorm', x, options);
}

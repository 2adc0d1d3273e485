// Normalisation: `(x - mean) / sqrt(variance + epsilon) * weight + bias`, over different axes.
import type { BatchNormOptions, GroupNormOptions, LayerNormOptions } from './generated/types.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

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

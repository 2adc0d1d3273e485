// Tensors that are made from a few numbers, or from labels.
import type { DType } from './dtype.js';
import type { OneHotOptions } from './generated/types.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

/** A tensor of ones, `float32` by default. */
export function ones(shape: readonly number[], dtype?: DType): Tensor {
  return call('ones', shape, dtype);
}

/** A tensor whose every element is `value`, `float32` by default. */
export function full(shape: readonly number[], value: number, dtype?: DType): Tensor {
  return call('full', shape, value, dtype);
}

/** 0, 1, 2 and so on, up to but not including `stop`, as `float32`. */
export function arange(stop: number): Tensor;
/** `start`, `start + step` and so on, up to but not including `stop`. The step defaults to 1. */
export function arange(start: number, stop: number, step?: number, dtype?: DType): Tensor;
export function arange(start: number, stop?: number, step?: number, dtype?: DType): Tensor {
  return call('arange', start, stop, step, dtype);
}

/** Appends an axis of `classes` elements, which is 1 at each integer label and 0 elsewhere. */
export function oneHot(labels: Tensor, classes: number, options?: OneHotOptions): Tensor {
  return call('oneHot', labels, classes, options);
}

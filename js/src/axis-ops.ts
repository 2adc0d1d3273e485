// Operators along axes: reductions, softmax and joining.
import type { AxisOptions, ReduceOptions } from './generated/types.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

/** The sum along `axes`. */
export function sum(x: Tensor, options?: ReduceOptions): Tensor {
  return call('sum', x, options);
}

/** The mean along `axes`. */
export function mean(x: Tensor, options?: ReduceOptions): Tensor {
  return call('mean', x, options);
}

/** The largest element along `axes`, or NaN where there is one. Of any type. */
export function max(x: Tensor, options?: ReduceOptions): Tensor {
  return call('max', x, options);
}

/** The smallest element along `axes`, or NaN where there is one. Of any type. */
export function min(x: Tensor, options?: ReduceOptions): Tensor {
  return call('min', x, options);
}

/** The `int64` index of the first largest element or NaN along `axis`, which is dropped. */
export function argmax(x: Tensor, options?: AxisOptions): Tensor {
  return call('argmax', x, options);
}

/** `exp(x)`, divided by its sum along `axis`. */
export function softmax(x: Tensor, options?: AxisOptions): Tensor {
  return call('softmax', x, options);
}

/** The logarithm of `softmax`, accurate also where that is nearly 0. */
export function logSoftmax(x: Tensor, options?: AxisOptions): Tensor {
  return call('logSoftmax', x, options);
}

/** Joins tensors of one type along `axis`. Their other axes match. */
export function concat(tensors: readonly Tensor[], options?: AxisOptions): Tensor {
  return call('concat', tensors, options);
}

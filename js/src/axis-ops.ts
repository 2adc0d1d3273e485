// Operators along axes: reductions, softmax and joining.
import type {
  AxisOptions,
  CumsumOptions,
  FlipOptions,
  ReduceOptions,
  SplitOptions,
  StackOptions,
} from './generated/types.js';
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

/** Joins tensors of one type and shape along a new axis. */
export function stack(tensors: readonly Tensor[], options?: StackOptions): Tensor {
  return call('stack', tensors, options);
}

/** Cuts `x` along `axis` into views, of one `size` or of the given `sizes`. */
export function split(x: Tensor, options: SplitOptions): Tensor[] {
  return call('split', x, options);
}

/** A copy with the order of the elements reversed along `axes`. */
export function flip(x: Tensor, options?: FlipOptions): Tensor {
  return call('flip', x, options);
}

/** The `int64` index of the first smallest element or NaN along `axis`, which is dropped. */
export function argmin(x: Tensor, options?: AxisOptions): Tensor {
  return call('argmin', x, options);
}

/** The product along `axes`. */
export function prod(x: Tensor, options?: ReduceOptions): Tensor {
  return call('prod', x, options);
}

/** The Euclidean norm along `axes`. */
export function norm(x: Tensor, options?: ReduceOptions): Tensor {
  return call('norm', x, options);
}

/** `log(sum(exp(x)))` along `axes`, without overflow. */
export function logsumexp(x: Tensor, options?: ReduceOptions): Tensor {
  return call('logsumexp', x, options);
}

/** The running sum along `axis`. Floats keep their type, and integers and bools give `int64`. */
export function cumsum(x: Tensor, options?: CumsumOptions): Tensor {
  return call('cumsum', x, options);
}

/** Sums of products in Einstein's notation, such as `'bij,bjk->bik'`, from left to right. */
export function einsum(equation: string, tensors: readonly Tensor[]): Tensor {
  return call('einsum', equation, tensors);
}

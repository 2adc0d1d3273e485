// Operators that move or find elements by their positions.
import type { AxisOptions, ScatterOptions, TopKOptions, TopKResult } from './generated/types.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

/** PyTorch's `gather`: along axis 1, `y[i][j] = x[i][indices[i][j]]`. */
export function gather(x: Tensor, indices: Tensor, options?: AxisOptions): Tensor {
  return call('gather', x, indices, options);
}

/** Takes whole slices: the axes of `indices`, however many, replace `axis`. */
export function indexSelect(x: Tensor, indices: Tensor, options?: AxisOptions): Tensor {
  return call('indexSelect', x, indices, options);
}

/** A copy of `x` in which, along axis 1, `y[i][indices[i][j]]` has received `updates[i][j]`. */
export function scatter(
  x: Tensor,
  indices: Tensor,
  updates: Tensor,
  options?: ScatterOptions,
): Tensor {
  return call('scatter', x, indices, updates, options);
}

/** The `k` largest elements along `axis`, in sorted order, and their positions. */
export function topK(x: Tensor, k: number, options?: TopKOptions): TopKResult {
  return call('topK', x, k, options);
}

/** The `int64` coordinates of the elements that are not zero, as `[count, rank]`. */
export function nonzero(x: Tensor): Tensor {
  return call('nonzero', x);
}

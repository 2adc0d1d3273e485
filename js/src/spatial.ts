// Operators that change the size of 1, 2 or 3 spatial axes. The batch axis may be left out.
import type { DepthToSpaceOptions, PadOptions, ResizeOptions } from './generated/types.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

/** Pads or crops the spatial axes. Of any type. */
export function pad(x: Tensor, options: PadOptions): Tensor {
  return call('pad', x, options);
}

/** Resizes the spatial axes, as PyTorch's `interpolate`. The nearest modes take any type. */
export function resize(x: Tensor, options: ResizeOptions): Tensor {
  return call('resize', x, options);
}

/** Moves channels into blocks of space. Of any type. */
export function depthToSpace(x: Tensor, options: DepthToSpaceOptions): Tensor {
  return call('depthToSpace', x, options);
}

// Operators that change the size of 1, 2 or 3 spatial axes. The batch axis may be left out.
import type { LayoutOption } from './options.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

export interface PadOptions extends LayoutOption {
  /**
   * `[before, after]` for each spatial axis, first axis first, or one number for both ends of each.
   * A negative amount crops.
   */
  padding: readonly (readonly number[])[] | readonly number[];
  /**
   * Padding `1 2 3` by two in front gives `value` twice (`'constant'`, the default), `3 2`
   * (`'reflect'`), `1 1` (`'replicate'`) or `2 3` (`'circular'`).
   */
  mode?: 'constant' | 'reflect' | 'replicate' | 'circular';
  /** What `'constant'` pads with. Default 0. */
  value?: number;
}

export interface ResizeOptions extends LayoutOption {
  /** The result's spatial size. Its length is the number of spatial axes. */
  size: readonly number[];
  /**
   * Default `'nearest'`, which reads element `floor(i * input / output)`; `'nearestExact'` reads
   * the one under the output's centre. `'linear'` is bilinear on two axes and trilinear on three,
   * and `'cubic'` is bicubic on two.
   */
  mode?: 'nearest' | 'nearestExact' | 'linear' | 'cubic';
  /** Lines up the corner elements' centres, not their edges. For `'linear'` and `'cubic'`. */
  alignCorners?: boolean;
}

export interface DepthToSpaceOptions extends LayoutOption {
  /** The block's side on two spatial axes, or its size on each of 1, 2 or 3. */
  blockSize: number | readonly number[];
  /** `'crd'` (default) is PyTorch's `pixel_shuffle`, and `'dcr'` TensorFlow's `depth_to_space`. */
  mode?: 'crd' | 'dcr';
}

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

// The options that several operators share.
import type { Tensor } from './tensor.js';

/** `'channelsLast'` is `[N, spatial…, C]`, and `'channelsFirst'` is `[N, C, spatial…]`. */
export type Layout = 'channelsLast' | 'channelsFirst';

/** `hw` stands for all the spatial axes, `i` and `o` for the operator's own channels. */
export type WeightLayout = 'hwio' | 'oihw' | 'ohwi' | 'hwoi' | 'iohw' | 'ihwo';

/** Applied to a convolution while its sums are in registers. */
export type Activation = 'relu' | 'relu6';

/** How a convolution or pool is computed. */
export type Algorithm = 'auto' | 'direct' | 'winograd' | 'xnnpack';

/** One number for all the spatial axes, or one for each. */
export type PerAxis = number | readonly number[];

/** A rule, a number, a number for each axis, or `[before, after]` for each axis. */
export type Padding =
  'valid' | 'same' | 'sameLower' | 'causal' | PerAxis | readonly (readonly number[])[];

export interface LayoutOption {
  /** `'channelsLast'` (default) is `[N, spatial…, C]`; `'channelsFirst'` is `[N, C, spatial…]`. */
  layout?: Layout;
}

export interface OutOption {
  /**
   * A tensor or view of the result's shape and type, to write into. The call returns this same
   * handle. It may not overlap an input.
   */
  out?: Tensor;
}

export interface AlgorithmOption {
  /**
   * Default `'auto'`. `'direct'` serves every call. A named algorithm that cannot serve the call is
   * `unsupported`, as `'xnnpack'` always is in WebAssembly.
   */
  algorithm?: Algorithm;
}

export interface WindowOptions extends LayoutOption {
  /** The step between windows: a number, or one for each axis. Default 1; in pools, `window`. */
  stride?: PerAxis;
  /**
   * `'valid'` (default) is none. `'same'` and `'sameLower'` give `ceil(size / stride)` outputs, with
   * the odd element after and before. `'causal'` puts all of it before. Or a number, a number for
   * each axis, or `[before, after]` for each axis.
   */
  padding?: Padding;
  /** The step between a window's taps: a number, or one for each axis. Default 1. */
  dilation?: PerAxis;
}

export interface WrtOption<Gradients> {
  /** The gradients to compute. Default: one for each tensor given. */
  wrt?: readonly (keyof Gradients)[];
}

/** A gradient call takes its forward call's options, less these two. */
export type Backward<Options> = Omit<Options, 'activation' | 'out'>;

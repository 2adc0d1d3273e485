// Seeded random tensors and dropout. There is no hidden state.
import type { DType } from './dtype.js';
import type { Layout } from './options.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

interface RandomOptions {
  /** A whole number, 0 or more. One seed gives the same elements on every machine, and in C++. */
  seed: number;
  /** A float type. Default `'float32'`. */
  dtype?: DType;
}

export interface RandomNormalOptions extends RandomOptions {
  /** Default 0. */
  mean?: number;
  /** The standard deviation. Default 1. */
  std?: number;
}

export interface RandomUniformOptions extends RandomOptions {
  /** Every element is at least this. Default 0. */
  low?: number;
  /** Every element is below this, also after rounding to `dtype`. Default 1. */
  high?: number;
}

export interface HeNormalOptions extends RandomOptions {
  /**
   * Where the weight has its outputs: by default on the last axis (`'hwio'`, or the right side of
   * `matmul`), and with `'channelsFirst'` on the first (`'oihw'`).
   */
  layout?: Layout;
  /** The inputs to one output. The default is the product of the other axes. */
  fanIn?: number;
}

export interface DropoutOptions {
  /** A whole number, 0 or more. Pass another on each step, or the same elements are dropped. */
  seed: number;
  /** The chance that an element becomes 0. Default 0.5. */
  p?: number;
  /** With `false` the result is a copy of the input. Default `true`. */
  training?: boolean;
}

/** A tensor drawn from a normal distribution. */
export function randomNormal(shape: readonly number[], options: RandomNormalOptions): Tensor {
  return call('randomNormal', shape, options);
}

/** A tensor drawn evenly from `low` up to `high`. */
export function randomUniform(shape: readonly number[], options: RandomUniformOptions): Tensor {
  return call('randomUniform', shape, options);
}

/** Normal with a variance of `2 / fanIn`: first weights for a layer that a ReLU follows. */
export function heNormal(shape: readonly number[], options: HeNormalOptions): Tensor {
  return call('heNormal', shape, options);
}

/** Sets elements to 0 at random, and divides the others by `1 - p`. */
export function dropout(x: Tensor, options: DropoutOptions): Tensor {
  return call('dropout', x, options);
}

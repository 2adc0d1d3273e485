// Seeded random tensors and dropout. There is no hidden state.
import type {
  DropoutOptions,
  HeNormalOptions,
  RandomNormalOptions,
  RandomUniformOptions,
} from './generated/types.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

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

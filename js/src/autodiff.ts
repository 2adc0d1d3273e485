// Gradients of any function that is made of convkit's operators.
import { call } from './runtime/engine.js';
import { mismatch, tagOf } from './runtime/messages.js';
import { scope } from './scope.js';
import { Tensor } from './tensor.js';

/** What `valueAndGrad` returns. */
export interface ValueAndGrad<Name extends string = string> {
  /** What the function returned. */
  value: Tensor;
  /** A gradient for each parameter, under its name and in its shape and type. */
  grads: Record<Name, Tensor>;
}

/**
 * Runs the synchronous `fn`, which returns a float tensor of one element, and differentiates that
 * with respect to `parameters`. It frees the tensors made in `fn`, except those given to `keep`.
 *
 * A parameter that the value does not depend on gets zeros. These are errors: a value that depends
 * on no parameter; a prepared operator or `out`; overwriting a tensor that a gradient needs; an
 * operator with no gradient, or a write in place, on the way to the value; a nested call.
 */
export function valueAndGrad<Name extends string>(
  fn: () => Tensor,
  parameters: Readonly<Record<Name, Tensor>>,
): ValueAndGrad<Name> {
  if (tagOf(fn) !== 'Function') throw mismatch('valueAndGrad', 'fn', 'a synchronous function', fn);
  const recorded = (): Tensor => {
    // This scope ends before the backward pass, which can then free each tensor after its last use.
    const value = scope(fn);
    if (value instanceof Tensor) return value;
    throw mismatch('valueAndGrad', "fn's result", 'a Tensor', value);
  };
  return scope(() => call('valueAndGrad', recorded, parameters));
}

/** A view of `x` through which no gradient passes. */
export function detach(x: Tensor): Tensor {
  return call('detach', x);
}

/**
 * Scales all of `grads` in place by one factor, so that their joint Euclidean norm is at most
 * `maxNorm`. Returns the norm that they had.
 */
export function clipGradNorm(grads: Readonly<Record<string, Tensor>>, maxNorm: number): number {
  return call('clipGradNorm', grads, maxNorm);
}

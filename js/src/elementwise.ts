// Arithmetic and activations on each element of float tensors, with PyTorch's meanings.
/* eslint-disable prefer-rest-params -- a rest parameter would show in the types. */
import { ConvkitError } from './error.js';
import type { ClampOptions, EluOptions, GeluOptions, LeakyReluOptions } from './generated/types.js';
import { call } from './runtime/engine.js';
import { describe } from './runtime/messages.js';
import type { Tensor } from './tensor.js';

/** One side of an arithmetic operator. Two tensors have one type, and broadcast as in NumPy. */
export type Operand = Tensor | number;

/**
 * Calls an operator that has no options. Surplus arguments that ask for something are an error, but
 * not the index and the array that `map` and `reduce` add.
 */
function callBare(name: string, given: IArguments, ...operands: Operand[]): Tensor {
  for (let i = operands.length; i < given.length && typeof given[i] !== 'number'; i++) {
    const surplus: unknown = given[i];
    if (surplus !== true && Object.values(surplus ?? {}).every((value) => value == null)) continue;
    const tensors = operands.length === 1 ? 'one operand' : 'two operands';
    const message = `${name}: takes ${tensors} and no options, but also got ${describe(surplus)}`;
    throw new ConvkitError('invalid-argument', message);
  }
  return call(name, ...operands);
}

/** `a + b`, with broadcasting. */
export function add(a: Operand, b: Operand): Tensor {
  return callBare('add', arguments, a, b);
}

/** `a - b`, with broadcasting. */
export function sub(a: Operand, b: Operand): Tensor {
  return callBare('sub', arguments, a, b);
}

/** `a * b`, with broadcasting. */
export function mul(a: Operand, b: Operand): Tensor {
  return callBare('mul', arguments, a, b);
}

/** `a / b`, with broadcasting. */
export function div(a: Operand, b: Operand): Tensor {
  return callBare('div', arguments, a, b);
}

/** `a ** b`, with broadcasting. */
export function pow(a: Operand, b: Operand): Tensor {
  return callBare('pow', arguments, a, b);
}

/** The smaller of `a` and `b`, with broadcasting; NaN where either is. */
export function minimum(a: Operand, b: Operand): Tensor {
  return callBare('minimum', arguments, a, b);
}

/** The larger of `a` and `b`, with broadcasting; NaN where either is. */
export function maximum(a: Operand, b: Operand): Tensor {
  return callBare('maximum', arguments, a, b);
}

/** `[…, M, K]` times `[…, K, N]`, where the leading axes broadcast. Either may be a vector. */
export function matmul(a: Tensor, b: Tensor): Tensor {
  return callBare('matmul', arguments, a, b);
}

/** The absolute value of each element. */
export function abs(x: Tensor): Tensor {
  return callBare('abs', arguments, x);
}

/** The exponential of each element. */
export function exp(x: Tensor): Tensor {
  return callBare('exp', arguments, x);
}

/** The natural logarithm of each element. */
export function log(x: Tensor): Tensor {
  return callBare('log', arguments, x);
}

/** The square root of each element. */
export function sqrt(x: Tensor): Tensor {
  return callBare('sqrt', arguments, x);
}

/** Holds each element between `min` and `max`. */
export function clamp(x: Tensor, options: ClampOptions): Tensor {
  return call('clamp', x, options);
}

/** `max(x, 0)`. */
export function relu(x: Tensor): Tensor {
  return callBare('relu', arguments, x);
}

/** `x` above 0, else `negativeSlope * x`. */
export function leakyRelu(x: Tensor, options?: LeakyReluOptions): Tensor {
  return call('leakyRelu', x, options);
}

/** `x` above 0, else `alpha * (exp(x) - 1)`. */
export function elu(x: Tensor, options?: EluOptions): Tensor {
  return call('elu', x, options);
}

/** `x` times the standard normal distribution function of `x`. */
export function gelu(x: Tensor, options?: GeluOptions): Tensor {
  return call('gelu', x, options);
}

/** `x * sigmoid(x)`, also known as swish. */
export function silu(x: Tensor): Tensor {
  return callBare('silu', arguments, x);
}

/** `1 / (1 + exp(-x))`. */
export function sigmoid(x: Tensor): Tensor {
  return callBare('sigmoid', arguments, x);
}

/** `x / 6 + 1 / 2`, held between 0 and 1. */
export function hardSigmoid(x: Tensor): Tensor {
  return callBare('hardSigmoid', arguments, x);
}

/** `x * hardSigmoid(x)`. */
export function hardSwish(x: Tensor): Tensor {
  return callBare('hardSwish', arguments, x);
}

/** The hyperbolic tangent of each element. */
export function tanh(x: Tensor): Tensor {
  return callBare('tanh', arguments, x);
}

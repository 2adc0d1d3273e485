// Arithmetic and activations on each element of float tensors, with PyTorch's meanings.
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

/** One side of an arithmetic operator. Two tensors have one type, and broadcast as in NumPy. */
export type Operand = Tensor | number;

export interface ClampOptions {
  /** The lower bound. Default `-Infinity`. */
  min?: number;
  /** The upper bound. Default `Infinity`. */
  max?: number;
}

export interface LeakyReluOptions {
  /** The slope below 0. Default 0.01. */
  negativeSlope?: number;
}

export interface EluOptions {
  /** Far below 0, the result tends to `-alpha`. Default 1. */
  alpha?: number;
}

export interface GeluOptions {
  /** `'none'` (default) is the exact form, and `'tanh'` the usual approximation. */
  approximate?: 'none' | 'tanh';
}

/** `a + b`, with broadcasting. */
export function add(a: Operand, b: Operand): Tensor {
  return call('add', a, b);
}

/** `a - b`, with broadcasting. */
export function sub(a: Operand, b: Operand): Tensor {
  return call('sub', a, b);
}

/** `a * b`, with broadcasting. */
export function mul(a: Operand, b: Operand): Tensor {
  return call('mul', a, b);
}

/** `a / b`, with broadcasting. */
export function div(a: Operand, b: Operand): Tensor {
  return call('div', a, b);
}

/** `a ** b`, with broadcasting. */
export function pow(a: Operand, b: Operand): Tensor {
  return call('pow', a, b);
}

/** The smaller of `a` and `b`, with broadcasting; NaN where either is. */
export function minimum(a: Operand, b: Operand): Tensor {
  return call('minimum', a, b);
}

/** The larger of `a` and `b`, with broadcasting; NaN where either is. */
export function maximum(a: Operand, b: Operand): Tensor {
  return call('maximum', a, b);
}

/** `[…, M, K]` times `[…, K, N]`, where the leading axes broadcast. Either may be a vector. */
export function matmul(a: Tensor, b: Tensor): Tensor {
  return call('matmul', a, b);
}

/** The absolute value of each element. */
export function abs(x: Tensor): Tensor {
  return call('abs', x);
}

/** The exponential of each element. */
export function exp(x: Tensor): Tensor {
  return call('exp', x);
}

/** The natural logarithm of each element. */
export function log(x: Tensor): Tensor {
  return call('log', x);
}

/** The square root of each element. */
export function sqrt(x: Tensor): Tensor {
  return call('sqrt', x);
}

/** Holds each element between `min` and `max`. */
export function clamp(x: Tensor, options: ClampOptions): Tensor {
  return call('clamp', x, options);
}

/** `max(x, 0)`. */
export function relu(x: Tensor): Tensor {
  return call('relu', x);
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
  return call('silu', x);
}

/** `1 / (1 + exp(-x))`. */
export function sigmoid(x: Tensor): Tensor {
  return call('sigmoid', x);
}

/** `x / 6 + 1 / 2`, held between 0 and 1. */
export function hardSigmoid(x: Tensor): Tensor {
  return call('hardSigmoid', x);
}

/** `x * hardSigmoid(x)`. */
export function hardSwish(x: Tensor): Tensor {
  return call('hardSwish', x);
}

/** The hyperbolic tangent of each element. */
export function tanh(x: Tensor): Tensor {
  return call('tanh', x);
}

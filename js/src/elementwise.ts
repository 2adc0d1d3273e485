// Arithmetic and activations on each element of tensors, with PyTorch's meanings.
/* eslint-disable prefer-rest-params -- a rest parameter would show in the types. */
import type { DType } from './dtype.js';
import { ConvkitError } from './error.js';
import type {
  ClampOptions,
  ElementwiseOptions,
  EluOptions,
  GeluOptions,
  LeakyReluOptions,
} from './generated/types.js';
import { call } from './runtime/engine.js';
import { describe } from './runtime/messages.js';
import type { Tensor } from './tensor.js';

/** One side of an arithmetic operator. Two tensors have one type, and broadcast as in NumPy. */
export type Operand = Tensor | number;

/** `a + b`, with broadcasting. */
export function add(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('add', a, b, options);
}

/** `a - b`, with broadcasting. */
export function sub(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('sub', a, b, options);
}

/** `a * b`, with broadcasting. */
export function mul(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('mul', a, b, options);
}

/** `a / b`, with broadcasting. */
export function div(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('div', a, b, options);
}

/** `a ** b`, with broadcasting. */
export function pow(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('pow', a, b, options);
}

/** The smaller of `a` and `b`, with broadcasting; NaN where either is. */
export function minimum(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('minimum', a, b, options);
}

/** The larger of `a` and `b`, with broadcasting; NaN where either is. */
export function maximum(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('maximum', a, b, options);
}

/** `[…, M, K]` times `[…, K, N]`, where the leading axes broadcast. Either may be a vector. */
export function matmul(a: Tensor, b: Tensor): Tensor {
  // Other libraries take options here, such as transposes, which must not be dropped unseen.
  for (let i = 2; i < arguments.length; i++) {
    const surplus: unknown = arguments[i];
    if (surplus !== true && Object.values(surplus ?? {}).every((value) => value == null)) continue;
    const message = `matmul: takes two operands and no options, but also got ${describe(surplus)}`;
    throw new ConvkitError('invalid-argument', message);
  }
  return call('matmul', a, b);
}

/** The absolute value of each element. */
export function abs(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('abs', x, options);
}

/** The exponential of each element. */
export function exp(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('exp', x, options);
}

/** The natural logarithm of each element. */
export function log(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('log', x, options);
}

/** The square root of each element. */
export function sqrt(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('sqrt', x, options);
}

/** Holds each element between `min` and `max`. */
export function clamp(x: Tensor, options: ClampOptions): Tensor {
  return call('clamp', x, options);
}

/** `max(x, 0)`. */
export function relu(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('relu', x, options);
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
export function silu(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('silu', x, options);
}

/** `1 / (1 + exp(-x))`. */
export function sigmoid(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('sigmoid', x, options);
}

/** `x / 6 + 1 / 2`, held between 0 and 1. */
export function hardSigmoid(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('hardSigmoid', x, options);
}

/** `x * hardSigmoid(x)`. */
export function hardSwish(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('hardSwish', x, options);
}

/** The hyperbolic tangent of each element. */
export function tanh(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('tanh', x, options);
}

/** What is left of `a` after a division by `b`. It has the sign of `b`, as in Python. */
export function remainder(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('remainder', a, b, options);
}

/** What is left of `a` after a division by `b`. It has the sign of `a`, as in C. */
export function fmod(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('fmod', a, b, options);
}

/** `start + weight * (end - start)`, which is exact at the weights 0 and 1. */
export function lerp(
  start: Operand,
  end: Operand,
  weight: Operand,
  options?: ElementwiseOptions,
): Tensor {
  return call('lerp', start, end, weight, options);
}

/** `-x`. */
export function neg(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('neg', x, options);
}

/** -1, 0 or 1 for each element. NaN gives 0. */
export function sign(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('sign', x, options);
}

/** `1 / x`. */
export function reciprocal(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('reciprocal', x, options);
}

/** Rounds to the nearest whole number, and a half to the even one. */
export function round(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('round', x, options);
}

/** Rounds down to a whole number. */
export function floor(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('floor', x, options);
}

/** Rounds up to a whole number. */
export function ceil(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('ceil', x, options);
}

/** The error function of each element. */
export function erf(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('erf', x, options);
}

/** `log(1 + exp(x))`. */
export function softplus(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('softplus', x, options);
}

/** `x / (1 + abs(x))`. */
export function softsign(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('softsign', x, options);
}

/** `x * tanh(softplus(x))`. */
export function mish(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('mish', x, options);
}

/** `1.0507 * x` above 0, else `1.7581 * (exp(x) - 1)`. */
export function selu(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('selu', x, options);
}

/** `x` above 0, else `weight * x`. The weight broadcasts as in NumPy. */
export function prelu(x: Tensor, weight: Tensor, options?: ElementwiseOptions): Tensor {
  return call('prelu', x, weight, options);
}

/** Converts `x` to another type, as the method `cast` does. */
export function cast(x: Tensor, dtype: DType, options?: ElementwiseOptions): Tensor {
  return call('cast', x, dtype, options);
}

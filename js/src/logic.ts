// Comparisons, logic and selection on each element. They take any type, unless they say otherwise.
import type { Operand } from './elementwise.js';
import type { ElementwiseOptions } from './generated/types.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

/** `a == b`, as bools. */
export function equal(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('equal', a, b, options);
}

/** `a != b`, as bools. */
export function notEqual(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('notEqual', a, b, options);
}

/** `a > b`, as bools. */
export function greater(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('greater', a, b, options);
}

/** `a >= b`, as bools. */
export function greaterEqual(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('greaterEqual', a, b, options);
}

/** `a < b`, as bools. */
export function less(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('less', a, b, options);
}

/** `a <= b`, as bools. */
export function lessEqual(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('lessEqual', a, b, options);
}

/** Whether each element is NaN. */
export function isNan(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('isNan', x, options);
}

/** Whether each element is infinite, of either sign. */
export function isInf(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('isInf', x, options);
}

/** `a` where the bool tensor `condition` is true, else `b`. All three broadcast. */
export function where(
  condition: Tensor,
  a: Operand,
  b: Operand,
  options?: ElementwiseOptions,
): Tensor {
  return call('where', condition, a, b, options);
}

/** Whether each element is 0. */
export function logicalNot(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('logicalNot', x, options);
}

/** Whether both sides differ from 0. */
export function logicalAnd(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('logicalAnd', a, b, options);
}

/** Whether either side differs from 0. */
export function logicalOr(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('logicalOr', a, b, options);
}

/** Whether exactly one side differs from 0. */
export function logicalXor(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('logicalXor', a, b, options);
}

/** `~x` for integers, and "not" for bools. */
export function bitwiseNot(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('bitwiseNot', x, options);
}

/** `a & b`, for integers or bools. */
export function bitwiseAnd(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('bitwiseAnd', a, b, options);
}

/** `a | b`, for integers or bools. */
export function bitwiseOr(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('bitwiseOr', a, b, options);
}

/** `a ^ b`, for integers or bools. */
export function bitwiseXor(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('bitwiseXor', a, b, options);
}

/** `a << b`, for integers. */
export function bitwiseLeftShift(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('bitwiseLeftShift', a, b, options);
}

/** `a >> b`, for integers. The sign bit is repeated. */
export function bitwiseRightShift(a: Operand, b: Operand, options?: ElementwiseOptions): Tensor {
  return call('bitwiseRightShift', a, b, options);
}

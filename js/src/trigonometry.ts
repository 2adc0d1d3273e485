// The trigonometric and hyperbolic functions of float tensors, and their inverses. Angles are in radians.
import type { ElementwiseOptions } from './generated/types.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

/** The sine of each element. */
export function sin(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('sin', x, options);
}

/** The cosine of each element. */
export function cos(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('cos', x, options);
}

/** The tangent of each element. */
export function tan(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('tan', x, options);
}

/** The inverse sine of each element. */
export function asin(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('asin', x, options);
}

/** The inverse cosine of each element. */
export function acos(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('acos', x, options);
}

/** The inverse tangent of each element. */
export function atan(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('atan', x, options);
}

/** The hyperbolic sine of each element. */
export function sinh(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('sinh', x, options);
}

/** The hyperbolic cosine of each element. */
export function cosh(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('cosh', x, options);
}

/** The inverse hyperbolic sine of each element. */
export function asinh(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('asinh', x, options);
}

/** The inverse hyperbolic cosine of each element. */
export function acosh(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('acosh', x, options);
}

/** The inverse hyperbolic tangent of each element. */
export function atanh(x: Tensor, options?: ElementwiseOptions): Tensor {
  return call('atanh', x, options);
}

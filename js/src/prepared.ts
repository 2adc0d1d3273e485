// Convolutions whose weights are packed once, for many runs.
import type {
  Algorithm,
  ConvOptions,
  ConvTransposeOptions,
  DepthwiseConvOptions,
  SeparableConvOptions,
} from './generated/types.js';
import { call, checked, engine } from './runtime/engine.js';
import { Handle, addressOf } from './runtime/handle.js';
import type { Tensor } from './tensor.js';

/** A convolution with its own packed copy of the weights. No `scope` frees it. */
export class Operator extends Handle {
  /** Runs on an input of any size. On a repeated size with `out`, it allocates nothing. */
  run(x: Tensor, out?: Tensor): Tensor {
    const [prepared, from, to] = [
      addressOf(this, 'Operator'),
      addressOf(x, 'Tensor'),
      addressOf(out, 'Tensor'),
    ];
    // The general path checks the arguments, and so gives the right error message.
    if (!prepared || !from || (!to && out !== undefined && out !== null)) {
      return call('Operator.run', this, x, out);
    }
    const made = checked(engine('run').runPrepared(prepared, from, to));
    return out ?? (made as Tensor);
  }

  /** The algorithm that `run` uses for an input of this shape. */
  algorithmFor(shape: readonly number[]): Exclude<Algorithm, 'auto'> {
    return call('Operator.algorithmFor', this, shape);
  }

  /** The name of the class, as `Object.prototype.toString` shows it. */
  get [Symbol.toStringTag](): string {
    return 'Operator';
  }
}

/** Copies and packs the weights of a `conv`. */
export function prepareConv(weight: Tensor, options?: Omit<ConvOptions, 'out'>): Operator {
  return new Operator(call('prepareConv', weight, options));
}

/** Copies and packs the weights of a `convTranspose`. */
export function prepareConvTranspose(
  weight: Tensor,
  options?: Omit<ConvTransposeOptions, 'out'>,
): Operator {
  return new Operator(call('prepareConvTranspose', weight, options));
}

/** Copies and packs the weights of a `depthwiseConv`. */
export function prepareDepthwiseConv(
  weight: Tensor,
  options?: Omit<DepthwiseConvOptions, 'out'>,
): Operator {
  return new Operator(call('prepareDepthwiseConv', weight, options));
}

/** Copies and packs the weights of a `separableConv`. */
export function prepareSeparableConv(
  depthwise: Tensor,
  pointwise: Tensor | null,
  options?: Omit<SeparableConvOptions, 'out'>,
): Operator {
  return new Operator(call('prepareSeparableConv', depthwise, pointwise, options));
}

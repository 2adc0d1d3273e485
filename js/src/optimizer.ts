// Optimizers, which update parameters in place from their gradients.
import { call } from './runtime/engine.js';
import { Handle } from './runtime/handle.js';
import { keep } from './scope.js';
import type { Tensor } from './tensor.js';

type Named<Name extends string = string> = Readonly<Record<Name, Tensor>>;

export interface SgdOptions {
  /** Default 0.001. */
  learningRate?: number;
  /** How much of its old value the velocity keeps. Default 0. */
  momentum?: number;
  /** Adds this multiple of each parameter to its gradient. Default 0. */
  weightDecay?: number;
  /** Nesterov's form of momentum. Default `false`. */
  nesterov?: boolean;
}

export interface AdamOptions {
  /** Default 0.001. */
  learningRate?: number;
  /** How much of its old value the average of the gradient keeps. Default 0.9. */
  beta1?: number;
  /** The same for the average of its square. Default 0.999. */
  beta2?: number;
  /** Added to the divisor. Default 1e-8. */
  epsilon?: number;
  /** Each step first multiplies a parameter by `1 - learningRate * weightDecay`. Default 0. */
  weightDecay?: number;
}

/** No `scope` frees it or its parameters. A call that throws changes nothing. */
export class Optimizer extends Handle {
  /** `grads` has a gradient for each parameter and no other, as `valueAndGrad` gives them. */
  step(grads: Named): void {
    call('Optimizer.step', this, grads);
  }

  /** The rate of the next step. Assign to it to follow a schedule. */
  get learningRate(): number {
    return call('Optimizer.learningRate', this);
  }

  set learningRate(learningRate: number) {
    call('Optimizer.setLearningRate', this, learningRate);
  }

  /** Copies of the step count, the learning rate and the running averages, for `saveTensors`. */
  state(): Record<string, Tensor> {
    return call('Optimizer.state', this);
  }

  /** Copies in the `state()` of an optimizer of the same kind and parameter shapes. */
  loadState(state: Named): void {
    call('Optimizer.loadState', this, state);
  }

  get [Symbol.toStringTag](): string {
    return 'Optimizer';
  }
}

/** Stochastic gradient descent, as PyTorch's `SGD`. */
export function sgd<Name extends string>(parameters: Named<Name>, options?: SgdOptions): Optimizer {
  const optimizer = new Optimizer(call('sgd', parameters, options));
  keep(parameters);
  return optimizer;
}

/** Adam with decoupled weight decay: PyTorch's `AdamW`, but for the default decay. */
export function adam<Name extends string>(
  parameters: Named<Name>,
  options?: AdamOptions,
): Optimizer {
  const optimizer = new Optimizer(call('adam', parameters, options));
  keep(parameters);
  return optimizer;
}

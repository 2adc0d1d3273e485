// Optimizers, which update parameters in place from their gradients.
import type { AdamOptions, SgdOptions } from './generated/types.js';
import { call } from './runtime/engine.js';
import { Handle } from './runtime/handle.js';
import { keep } from './scope.js';
import type { Tensor } from './tensor.js';

type Named<Name extends string = string> = Readonly<Record<Name, Tensor>>;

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

  /** Sets the rate for the steps that follow. */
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

  /** The name of the class, as `Object.prototype.toString` shows it. */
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

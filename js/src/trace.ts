// Turns a function of tensors into a model.
import type { TraceOptions } from './generated/types.js';
import { Model } from './model.js';
import { call } from './runtime/engine.js';
import type { Resource } from './runtime/handle.js';
import { mismatch, tagOf } from './runtime/messages.js';
import { scope } from './scope.js';
import type { Tensor } from './tensor.js';

/**
 * Calls the synchronous `fn` on `exampleInputs`, and records the operators that it applies as a
 * model. The model has a copy of each weight. It is planned and fused like a loaded one, it is
 * trainable, and its `save` gives a standard ONNX file. The tensors made in `fn` are freed.
 *
 * `fn` may run other models. It may not read what it computes from the inputs, or write to that in
 * place, since the model would then hold for the example alone.
 */
export function trace<Name extends string>(
  fn: (inputs: Record<Name, Tensor>) => Readonly<Record<string, Tensor>>,
  exampleInputs: Readonly<Record<Name, Tensor>>,
  options?: TraceOptions,
): Model {
  if (tagOf(fn) !== 'Function') throw mismatch('trace', 'fn', 'a synchronous function', fn);
  const recorded = (inputs: Record<Name, Tensor>): Readonly<Record<string, Tensor>> => {
    const outputs = scope(() => fn(inputs));
    if (tagOf(outputs) === 'Object') return outputs;
    throw mismatch('trace', "fn's result", 'an object such as { y: tensor }', outputs);
  };
  return new Model(scope(() => call<Resource>('trace', recorded, exampleInputs, options)));
}

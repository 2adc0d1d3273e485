// A loaded network, and its runs.
import type { DType } from './dtype.js';
import type { Profile, Progress, RunOptions } from './generated/types.js';
import { call } from './runtime/engine.js';
import { Handle } from './runtime/handle.js';
import { describe, mismatch, readOptions, tagOf } from './runtime/messages.js';
import { keep } from './scope.js';
import type { Tensor } from './tensor.js';

/** An input or output of a model, as its file declares it. */
export interface TensorInfo {
  readonly name: string;
  readonly dtype: DType;
  /** A dynamic axis is its name, or `'?'` if it has none. Null where the file gives no rank. */
  readonly shape: readonly (number | string)[] | null;
}

const RUN_OPTIONS = ['onProgress', 'training', 'seed'];

/** @internal A run that goes layer by layer. Disposing of it abandons it. */
export class Run extends Handle {
  /** Runs one layer, or gives undefined if none is left. */
  step(): Progress | undefined {
    return call('Run.step', this);
  }

  /** Runs the layers that are left. */
  outputs(): Record<string, Tensor> {
    return call('Run.outputs', this);
  }
}

function ownTensors(named: Record<string, Tensor>): Readonly<Record<string, Tensor>> {
  return Object.freeze(keep(named));
}

/** The usual mistake is a bare tensor, so the message shows the object to put it in. */
function checkNamed(name: string, model: Model, inputs: unknown): void {
  if (tagOf(inputs) === 'Object') return;
  const names = model.inputs.map((input) => `${describe(input.name)}: tensor`);
  throw mismatch(name, 'inputs', `{ ${names.join(', ')} }`, inputs);
}

/** A network, with its own copy of the weights. No `scope` frees it. */
export class Model extends Handle {
  /** What `run` takes. */
  readonly inputs: readonly TensorInfo[] = call('Model.inputs', this);
  /** What `run` returns. */
  readonly outputs: readonly TensorInfo[] = call('Model.outputs', this);
  /** A trainable model's learnable weights: the very tensors that `run` and `save` read. */
  readonly parameters = ownTensors(call('Model.parameters', this));
  /** A trainable model's running statistics. */
  readonly buffers = ownTensors(call('Model.buffers', this));
  #values?: readonly string[];

  /** The names of all that the file's nodes compute, any of which `loadModel`'s `outputs` may name. */
  get values(): readonly string[] {
    return (this.#values ??= Object.freeze(call<string[]>('Model.values', this)));
  }

  /**
   * Takes and returns tensors by name, in the file's own layout and types. The caller owns the
   * results. The first run at each input size plans the work.
   */
  run(inputs: Readonly<Record<string, Tensor>>, options: RunOptions = {}): Record<string, Tensor> {
    const { onProgress, training, seed } = readOptions('run', options, RUN_OPTIONS);
    if (onProgress != null && typeof onProgress !== 'function') {
      throw mismatch('run', 'onProgress', 'a function', onProgress);
    }
    checkNamed('run', this, inputs);
    return call('Model.run', this, inputs, onProgress, training, seed);
  }

  /** Runs once, and times each layer. The first run at a size also packs weights, so time a later one. */
  profile(inputs: Readonly<Record<string, Tensor>>): Profile {
    checkNamed('profile', this, inputs);
    return call('Model.profile', this, inputs);
  }

  /** A trainable model's ONNX file, with the present weights and any external data inside it. */
  save(): Uint8Array<ArrayBuffer> {
    return call('Model.save', this);
  }

  /** Frees the model, and its `parameters` and `buffers`. */
  override dispose(): void {
    for (const tensor of Object.values({ ...this.parameters, ...this.buffers })) tensor.dispose();
    super.dispose();
  }

  /** @internal */
  start(inputs: Readonly<Record<string, Tensor>>): Run {
    return new Run(call('Run.run', this, inputs));
  }

  get [Symbol.toStringTag](): string {
    return 'Model';
  }
}

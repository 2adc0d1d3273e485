// A loaded network, and its runs.
import type { DType } from './dtype.js';
import type { Progress, RunOptions } from './generated/types.js';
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

/** @internal */
export interface Profile {
  outputs: Record<string, Tensor>;
  /** `op` names the layer's operators, as in "Conv+Relu", and `shape` is its result's. */
  layers: { name: string; op: string; shape: number[]; ms: number }[];
  /** The memory that the results between layers share. */
  arenaBytes: number;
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

  /**
   * Takes and returns tensors by name, in the file's own layout and types. The caller owns the
   * results. The first run at each input size plans the work.
   */
  run(inputs: Readonly<Record<string, Tensor>>, options: RunOptions = {}): Record<string, Tensor> {
    const { onProgress, training, seed } = readOptions('run', options, RUN_OPTIONS);
    if (onProgress != null && typeof onProgress !== 'function') {
      throw mismatch('run', 'onProgress', 'a function', onProgress);
    }
    if (tagOf(inputs) !== 'Object') {
      const names = this.inputs.map(({ name }) => `${describe(name)}: tensor`);
      throw mismatch('run', 'inputs', `{ ${names.join(', ')} }`, inputs);
    }
    return call('Model.run', this, inputs, onProgress, training, seed);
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

  /** @internal Runs, and times each layer. */
  profile(inputs: Readonly<Record<string, Tensor>>): Profile {
    const run = this.start(inputs);
    try {
      const layers: Profile['layers'] = [];
      for (let progress, start; (start = performance.now()), (progress = run.step());) {
        const ms = performance.now() - start;
        const layer = call<{ op: string; shape: number[] }>('Run.lastLayer', run);
        layers.push({ name: progress.layer, ...layer, ms });
      }
      return { outputs: run.outputs(), layers, arenaBytes: call('Run.arenaBytes', run) };
    } finally {
      run.dispose();
    }
  }

  get [Symbol.toStringTag](): string {
    return 'Model';
  }
}

// A loaded network, and its runs.
import type {
  PatchOptions,
  Profile,
  Progress,
  QuantizeOptions,
  RunOptions,
  SaveOptions,
  StreamOptions,
} from './generated/types.js';
import { call } from './runtime/engine.js';
import { Handle, addressOf } from './runtime/handle.js';
import { describe, mismatch, tagOf } from './runtime/messages.js';
import { runInto, withOut } from './runtime/run-into.js';
import { keep } from './scope.js';
import { Stream } from './stream.js';
import type { TensorInfo } from './tensor-info.js';
import type { Tensor } from './tensor.js';

export type { TensorInfo };

type OnProgress = RunOptions['onProgress'];

/** @internal A run that goes layer by layer. Disposing of it abandons it. */
export class Run extends Handle {
  /** Runs one layer, or gives undefined if none is left. Only a long layer calls `onProgress`. */
  step(onProgress?: OnProgress): Progress | undefined {
    return call('Run.step', this, { onProgress });
  }

  /** Runs the layers that are left. */
  outputs(onProgress?: OnProgress): Record<string, Tensor> {
    return call('Run.outputs', this, { onProgress });
  }
}

class Calibration extends Handle {}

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
  /** The file's `metadata_props`, such as the names of a detector's classes. `save` keeps them. */
  readonly metadata: Readonly<Record<string, string>> = Object.freeze(
    call<Record<string, string>>('Model.metadata', this),
  );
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
  run(inputs: Readonly<Record<string, Tensor>>, options?: RunOptions): Record<string, Tensor> {
    const direct = runInto(addressOf(this, 'Model'), 0, this, inputs, options);
    if (direct) return direct;
    checkNamed('run', this, inputs);
    return withOut(call('Model.run', this, inputs, options), options);
  }

  /**
   * Runs on overlapping patches and blends the results, as MONAI's sliding-window inference does. It
   * serves networks with statistics over the whole input, or with a fixed size.
   */
  runPatches(
    inputs: Readonly<Record<string, Tensor>>,
    options?: PatchOptions,
  ): Record<string, Tensor> {
    checkNamed('runPatches', this, inputs);
    const run = this.start('runPatches', inputs, options);
    try {
      return run.outputs(options?.onProgress);
    } finally {
      run.dispose();
    }
  }

  /**
   * Starts to run piece by piece, along time, rows or slices. A network that cannot is
   * `unsupported`, with the node that prevents it.
   */
  stream(options: StreamOptions): Stream {
    return new Stream(call('Model.stream', this, options), this.inputs, this.outputs);
  }

  /** The bytes of working memory that a whole run on inputs of these shapes takes. */
  memoryFor(shapes: Readonly<Record<string, readonly number[]>>): number {
    return call('Model.memoryFor', this, shapes);
  }

  /** Runs once, and times each layer. The first run at a size also packs weights, so time a later one. */
  profile(inputs: Readonly<Record<string, Tensor>>): Profile {
    checkNamed('profile', this, inputs);
    return call('Model.profile', this, inputs);
  }

  /** The model's ONNX file, with the present weights and any external data inside it. */
  save(options?: SaveOptions): Uint8Array<ArrayBuffer> {
    return call('Model.save', this, options);
  }

  /**
   * A new model whose convolutions and dense layers compute in 8 bits, with a scale for each channel
   * of a weight. The ranges of the activations are learnt from `samples`, which are inputs as for
   * `run`. Without them, the ranges are found on each run.
   */
  quantize(samples?: Iterable<Readonly<Record<string, Tensor>>>, options?: QuantizeOptions): Model {
    if (samples != null && typeof samples[Symbol.iterator] !== 'function') {
      throw mismatch('quantize', 'samples', 'an array or another iterable of inputs', samples);
    }
    const calibration = new Calibration(call('start.quantize', this, options));
    try {
      let count = 0;
      for (const sample of samples ?? []) {
        checkNamed('quantize', this, sample);
        call('Calibration.observe', calibration, sample);
        count++;
      }
      if (samples && count === 0) throw mismatch('quantize', 'samples', 'at least one sample', 0);
      return new Model(call('Calibration.finish', calibration));
    } finally {
      calibration.dispose();
    }
  }

  /** Frees the model, and its `parameters` and `buffers`. */
  override dispose(): void {
    for (const tensor of Object.values({ ...this.parameters, ...this.buffers })) tensor.dispose();
    super.dispose();
  }

  /** @internal */
  start(
    method: 'run' | 'runPatches',
    inputs: Readonly<Record<string, Tensor>>,
    options?: object,
  ): Run {
    return new Run(call(`start.${method}`, this, inputs, options));
  }

  /** The name of the class, as `Object.prototype.toString` shows it. */
  get [Symbol.toStringTag](): string {
    return 'Model';
  }
}

// Networks from ONNX files.
import { host } from '#host';
import type { DType } from './dtype.js';
import { ConvkitError } from './error.js';
import { call, engine } from './runtime/engine.js';
import { loading, readBytes } from './runtime/files.js';
import { Handle, type Resource } from './runtime/handle.js';
import { checkOptions, describe, mismatch, tagOf } from './runtime/messages.js';
import { keep } from './scope.js';
import type { Tensor } from './tensor.js';

/** A file: its bytes, a `Blob` or `File`, its URL, or in Node its path. */
export type ModelSource = Uint8Array | ArrayBuffer | Blob | URL | string;

export interface LoadOptions {
  /**
   * External data files, under the names that the model uses for them. Those not given here are
   * read from beside the model, if its source is a URL or a path.
   */
  externalData?: Readonly<Record<string, ModelSource>>;
  /**
   * Gives the model `parameters`, `buffers` and `save`, and runs that `valueAndGrad` can record.
   * Such a model is not planned, and so is slower. Default `false`.
   */
  trainable?: boolean;
}

/** An input or output of a model, as its file declares it. */
export interface TensorInfo {
  readonly name: string;
  readonly dtype: DType;
  /** A dynamic axis is its name, or `'?'` if it has none. Null where the file gives no rank. */
  readonly shape: readonly (number | string)[] | null;
}

/** A layer is one step of a model's plan: a node of the file and those that were fused into it. */
export interface Progress {
  /** The layers that have finished. */
  done: number;
  /** All the layers. */
  total: number;
  /** The name of the one that has just finished. */
  layer: string;
}

export interface RunOptions {
  /** Called after each layer. What it throws ends the run. */
  onProgress?: (progress: Progress) => void;
  /**
   * For a trainable model: batch normalisation uses the batch's statistics and updates the running
   * ones, and dropout drops. Default `false`.
   */
  training?: boolean;
  /** Dropout's seed. The default is the number of training runs so far. */
  seed?: number;
}

/** @internal */
export interface Profile {
  outputs: Record<string, Tensor>;
  /** `op` names the layer's operators, as in "Conv+Relu", and `shape` is its result's. */
  layers: { name: string; op: string; shape: number[]; ms: number }[];
  /** The memory that the results between layers share. */
  arenaBytes: number;
}

/** @internal */
export const LOAD_OPTIONS = ['externalData', 'trainable'];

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
    checkOptions('run', options, ['onProgress', 'training', 'seed']);
    const { onProgress, training, seed } = options;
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

/** A model that has been read, and may still wait for external data. */
class OnnxFile extends Handle {}

function isLocation(source: unknown): source is string | URL {
  return typeof source === 'string' || tagOf(source) === 'URL';
}

async function bytesOf(source: ModelSource, name: string): Promise<Uint8Array | ArrayBuffer> {
  if (isLocation(source)) return readBytes('loadModel', source);
  if (/^(Uint8Array|ArrayBuffer)$/.test(tagOf(source))) return source as Uint8Array | ArrayBuffer;
  if (source instanceof Blob)
    return loading('loadModel: cannot read it', () => source.arrayBuffer());
  throw mismatch(
    'loadModel',
    name,
    'a Uint8Array, an ArrayBuffer, a Blob, a URL or a path',
    source,
  );
}

/** Where the external file `name` is, which the engine has found to be a plain relative path. */
async function beside(model: ModelSource, name: string): Promise<URL | undefined> {
  if (!isLocation(model)) return undefined;
  const base = host.locate(model);
  if (/^(data|blob):$/.test(base.protocol)) return undefined;
  const url = new URL(name.split('/').map(encodeURIComponent).join('/'), base);
  const [folder, file] = await loading(`loadModel: cannot read ${url.href}`, () =>
    Promise.all([host.followLinks(new URL('.', base)), host.followLinks(url)]),
  );
  if (file.href.startsWith(folder.href.replace(/\/?$/, '/'))) return file;
  throw new ConvkitError(
    'bad-model',
    `loadModel: external data ${describe(name)} is a link that leads out of the model's folder; ` +
      'if you trust it, pass its bytes in externalData',
  );
}

/**
 * Reads an ONNX model. A damaged file is `bad-model`, and one with operators, attributes or types
 * that convkit lacks is `unsupported`, with a list of them all.
 */
export async function loadModel(source: ModelSource, options: LoadOptions = {}): Promise<Model> {
  engine('loadModel');
  checkOptions('loadModel', options, LOAD_OPTIONS);
  const given = options.externalData ?? {};
  if (tagOf(given) !== 'Object') {
    throw mismatch('loadModel', 'externalData', 'an object such as { name: bytes }', given);
  }
  const bytes = await bytesOf(source, 'source');
  const file = new OnnxFile(call('OnnxFile.loadModel', bytes, options.trainable));
  try {
    for (let name; (name = call<string | undefined>('OnnxFile.missingData', file));) {
      const data = Object.hasOwn(given, name) ? given[name] : await beside(source, name);
      if (data === undefined) break; // The engine words the error.
      call('OnnxData.loadModel', file, await bytesOf(data, 'externalData'));
    }
    return new Model(call<Resource>('loadModel', file));
  } finally {
    file.dispose();
  }
}

/// <reference lib="esnext.disposable" preserve="true" />
// The entry `convkit/worker`: a model that runs in a worker, so that the caller stays responsive.
import { host } from '#host';
import type { DType, ElementArray } from '../dtype.js';
import { ConvkitError } from '../error.js';
import type { LayerProfile, Progress } from '../generated/types.js';
import type { Spawned } from '../host/host.js';
import { checkInitOptions, type Info, INIT_OPTIONS, type InitOptions } from '../init.js';
import { LOAD_OPTIONS, type LoadOptions, type ModelSource } from '../load-model.js';
import type { TensorInfo } from '../model.js';
import { fetchOk, loading } from '../runtime/files.js';
import { describe, messageOf, mismatch, readOptions, tagOf } from '../runtime/messages.js';
import {
  mapValues,
  type PlainInputs,
  type PlainTensor,
  type Reply,
  type Request,
  type WorkerProfile,
} from './protocol.js';

export { ConvkitError };
export type { ErrorCode } from '../error.js';
export type {
  DType,
  Info,
  LayerProfile,
  ModelSource,
  PlainTensor,
  Progress,
  TensorInfo,
  WorkerProfile,
};

export interface SpawnOptions extends InitOptions, LoadOptions {}

/** An input, as for `tensor(data, shape, dtype)`. */
export interface PlainInput {
  /** The elements, row-major. */
  data: ElementArray;
  /** The size of each axis. */
  shape: readonly number[];
  /** Default: a typed array's own type, or for a plain array the type that the model declares. */
  dtype?: DType;
}

export interface WorkerRunOptions {
  /** Aborting drops a waiting run, or stops the running one between layers. */
  signal?: AbortSignal;
  /** Called after each layer. What it throws ends the run. */
  onProgress?: (progress: Progress) => void;
  /** Moves the inputs' buffers to the worker, which empties them here. Default: they are copied. */
  transfer?: boolean;
}

interface PendingRun {
  onProgress?: (progress: Progress) => void;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

type Loaded = Reply & { kind: 'loaded' };

/** A worker's script is small; one that is silent for this long has not started. */
const START_TIMEOUT_MS = 30_000;

/** A model in a worker of its own. While it is idle, it does not keep Node from exiting. */
export class WorkerModel implements Disposable {
  readonly #worker: Spawned;
  readonly #runs = new Map<number, PendingRun>();
  readonly #loading: { resolve(model: WorkerModel): void; reject(error: unknown): void };
  readonly #timer: ReturnType<typeof setTimeout>;
  #loaded!: Loaded;
  #lastId = 0;
  /** Why the model accepts no more runs, once it has ended. */
  #ended?: ConvkitError;

  /** @internal */
  constructor(
    request: Request,
    moved: ArrayBuffer[],
    resolve: (model: WorkerModel) => void,
    reject: (error: unknown) => void,
  ) {
    this.#loading = { resolve, reject };
    const failure = (reason: string) =>
      this.#end(new ConvkitError('load-failed', `spawnModel: the worker failed: ${reason}`));
    this.#worker = host.spawnModelWorker({
      message: (data) => this.#receive(data as Reply),
      failure,
    });
    this.#timer = setTimeout(failure, START_TIMEOUT_MS, 'no answer in 30 seconds');
    try {
      this.#worker.post(request, moved);
    } catch (error) {
      this.#end(new ConvkitError('invalid-argument', `spawnModel: ${messageOf(error)}`));
    }
  }

  /** What `run` takes. */
  get inputs(): readonly TensorInfo[] {
    return this.#loaded.inputs;
  }

  /** What `run` returns. */
  get outputs(): readonly TensorInfo[] {
    return this.#loaded.outputs;
  }

  /** The names of all that the file's nodes compute, any of which the option `outputs` may name. */
  get values(): readonly string[] {
    return this.#loaded.values;
  }

  /** The binary and the threads that the worker uses. */
  get info(): Info {
    return this.#loaded.info;
  }

  /** Runs after the runs before it. An aborted one rejects with the code `aborted`. */
  async run(
    inputs: Readonly<Record<string, PlainInput>>,
    options: WorkerRunOptions = {},
  ): Promise<Record<string, PlainTensor>> {
    const { signal, onProgress, transfer = false } = readRunOptions(options);
    const aborted = () => new ConvkitError('aborted', 'run: aborted', { cause: signal?.reason });
    if (this.#ended) throw this.#ended;
    if (signal?.aborted) throw aborted();

    const id = ++this.#lastId;
    const progress = Boolean(onProgress);
    this.#send(inputs, transfer, (plain) => ({ kind: 'run', id, inputs: plain, progress }));
    const abort = () => this.#abandon(id, aborted());
    signal?.addEventListener('abort', abort);
    try {
      return await this.#answer(id, onProgress);
    } finally {
      signal?.removeEventListener('abort', abort);
    }
  }

  /** Runs once after the runs before it, and times each layer. */
  async profile(inputs: Readonly<Record<string, PlainInput>>): Promise<WorkerProfile> {
    if (this.#ended) throw this.#ended;
    const id = ++this.#lastId;
    this.#send(inputs, false, (plain) => ({ kind: 'profile', id, inputs: plain }));
    return this.#answer(id);
  }

  /** Ends the worker, and rejects the pending runs with `disposed`. A second call does nothing. */
  dispose(): void {
    this.#end(new ConvkitError('disposed', 'run: the model has been disposed'));
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #answer<Result>(id: number, onProgress?: PendingRun['onProgress']): Promise<Result> {
    this.#worker.keepAlive(true);
    return new Promise((resolve, reject) => this.#runs.set(id, { onProgress, resolve, reject }));
  }

  #send(
    given: Readonly<Record<string, PlainInput>>,
    transfer: boolean,
    request: (inputs: PlainInputs) => Request,
  ): void {
    if (tagOf(given) !== 'Object') throw mismatch('run', 'inputs', 'a plain object', given);
    const buffers = new Set<ArrayBuffer>();
    try {
      const inputs = mapValues(given, (input, name) => {
        if (tagOf(input) !== 'Object')
          throw mismatch('run', `input ${describe(name)}`, '{ data, shape }', input);
        let data = input.data as PlainTensor['data'];
        if (ArrayBuffer.isView(data)) {
          if (isDetached(data)) {
            const message = `run: input ${describe(name)} has been emptied, as transfer: true does`;
            throw new ConvkitError('invalid-argument', message);
          }
          // Cloning a view would copy all of its buffer, or share a SharedArrayBuffer.
          const movable = transfer && tagOf(data.buffer) === 'ArrayBuffer';
          if (!movable) data = copyOf(data);
          buffers.add(data.buffer as ArrayBuffer);
        }
        return { data, shape: input.shape, dtype: input.dtype };
      });
      this.#worker.post(request(inputs), [...buffers]);
    } catch (cause) {
      if (cause instanceof ConvkitError) throw cause;
      const message = `run: the inputs cannot go to the worker: ${messageOf(cause)}`;
      throw new ConvkitError('invalid-argument', message, { cause });
    }
  }

  #receive(reply: Reply): void {
    clearTimeout(this.#timer);
    if (reply.kind === 'loaded') {
      this.#loaded = reply;
      this.#worker.keepAlive(false);
      this.#loading.resolve(this);
    } else if (reply.kind === 'done') {
      this.#take(reply.id)?.resolve(reply.result);
    } else if (reply.kind === 'error') {
      const error = new ConvkitError(reply.code, reply.message);
      if (reply.id === undefined) this.#end(error);
      else this.#take(reply.id)?.reject(error);
    } else if (reply.kind === 'progress') {
      try {
        this.#runs.get(reply.id)?.onProgress?.(reply.progress);
      } catch (error) {
        this.#abandon(reply.id, error);
      }
    }
  }

  #take(id: number): PendingRun | undefined {
    const run = this.#runs.get(id);
    this.#runs.delete(id);
    if (this.#runs.size === 0) this.#worker.keepAlive(false);
    return run;
  }

  #abandon(id: number, error: unknown): void {
    this.#worker.post({ kind: 'abort', id } satisfies Request);
    this.#take(id)?.reject(error);
  }

  #end(error: ConvkitError): void {
    if (this.#ended) return;
    this.#ended = error;
    clearTimeout(this.#timer);
    this.#worker.terminate();
    this.#loading.reject(error);
    for (const id of this.#runs.keys()) this.#take(id)?.reject(error);
  }
}

/** Node 20 has no `detached`, and would lose the message that holds such a buffer. */
function isDetached(data: PlainTensor['data']): boolean {
  try {
    new Uint8Array(data.buffer, 0, 0);
    return false;
  } catch {
    return true;
  }
}

/** Node's `Buffer` has a `slice` that shares, so this uses the typed arrays' own `slice`. */
function copyOf<Data extends PlainTensor['data']>(data: Data): Data {
  return Uint8Array.prototype.slice.call(data) as Data;
}

function readRunOptions(given: WorkerRunOptions): WorkerRunOptions {
  const options = readOptions('run', given, ['signal', 'onProgress', 'transfer']);
  const { signal, onProgress, transfer = false } = options;
  if (signal && typeof signal.addEventListener !== 'function')
    throw mismatch('run', 'signal', 'an AbortSignal', signal);
  if (onProgress && typeof onProgress !== 'function')
    throw mismatch('run', 'onProgress', 'a function', onProgress);
  if (typeof transfer !== 'boolean') throw mismatch('run', 'transfer', 'true or false', transfer);
  return options;
}

/** A worker has another base for relative URLs, and a `URL` cannot be posted. */
function absolute<Source>(source: Source): Source | string {
  return typeof source === 'string' || source instanceof URL ? host.locate(source).href : source;
}

/** In Node, neither a file's `Blob` nor a `blob:` URL reaches a worker, so those are read here. */
async function postable(source: ModelSource, moved: ArrayBuffer[]): Promise<ModelSource> {
  const whole = absolute(source);
  const isBlobUrl = typeof whole === 'string' && whole.startsWith('blob:');
  if (!isBlobUrl && !(whole instanceof Blob)) return whole;
  const bytes = await loading('spawnModel: cannot read a Blob', async () =>
    (whole instanceof Blob ? whole : await fetchOk(new URL(whole))).arrayBuffer(),
  );
  moved.push(bytes);
  return bytes;
}

/** Loads an ONNX model in a new worker. It needs no `init`, and takes its options and `loadModel`'s. */
export async function spawnModel(
  source: ModelSource,
  options: SpawnOptions = {},
): Promise<WorkerModel> {
  options = readOptions('spawnModel', options, [...INIT_OPTIONS, ...LOAD_OPTIONS]);
  checkInitOptions('spawnModel', options);
  const { threads, simd, wasmUrl, ...loadOptions } = options;
  return loading('spawnModel: cannot start a worker', async () => {
    const moved: ArrayBuffer[] = [];
    if (tagOf(loadOptions.externalData) === 'Object') {
      const files = Object.entries(loadOptions.externalData!).map(
        async ([name, file]) => [name, await postable(file, moved)] as const,
      );
      loadOptions.externalData = Object.fromEntries(await Promise.all(files));
    }
    const init = { threads, simd, wasmUrl: absolute(wasmUrl) };
    const request: Request = {
      kind: 'load',
      init,
      source: await postable(source, moved),
      options: loadOptions,
    };
    return new Promise((resolve, reject) => new WorkerModel(request, moved, resolve, reject));
  });
}

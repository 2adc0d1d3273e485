/// <reference lib="esnext.disposable" preserve="true" />
/**
 * The entry `convkit/worker`: a model that runs in a worker, so that the caller stays responsive.
 *
 * @module convkit/worker
 */
import { host } from '#host';
import type { DType } from '../dtype.js';
import { ConvkitError } from '../error.js';
import type {
  LayerProfile,
  PatchOptions,
  Progress,
  RunOptions,
  StreamOptions,
} from '../generated/types.js';
import { checkInitOptions, type Info, INIT_OPTIONS, type InitOptions } from '../init.js';
import { LOAD_OPTIONS, type LoadOptions, type ModelSource } from '../load-model.js';
import { copier, fetchOk, loading } from '../runtime/files.js';
import { mismatch, readOptions, tagOf } from '../runtime/messages.js';
import type { TensorInfo } from '../tensor-info.js';
import { abortError, Channel, type Watch } from './channel.js';
import { Pool } from './pool.js';
import type { Loaded, PlainTensor, Request, WorkerProfile } from './protocol.js';
import { WorkerStream } from './stream.js';
import {
  checkSignal,
  PUSH_OPTIONS,
  sendTensors,
  type WorkerInputs,
  type WorkerOutputs,
  type WorkerPushOptions,
} from './tensors.js';

export { ConvkitError, WorkerStream };
export type { ErrorCode } from '../error.js';
export type { YuvPixels } from '../from-pixels.js';
export type { Pixels } from '../pixels.js';
export type { PlainInput } from './tensors.js';
export type {
  DType,
  Info,
  LayerProfile,
  ModelSource,
  PlainTensor,
  Progress,
  TensorInfo,
  WorkerInputs,
  WorkerOutputs,
  WorkerProfile,
  WorkerPushOptions,
};

/** The options of `spawnModel`, which include those of `init` and `loadModel`. */
export interface SpawnOptions extends InitOptions, LoadOptions {
  /**
   * So many workers, each with its own copy of the model, share the queue of calls. A stream stays
   * on one of them. They share the cores too, unless `threads` is given. Default 1.
   */
  workers?: number;
  /** Aborting while the model loads ends the worker. After that it has no effect. */
  signal?: AbortSignal;
}

/** The options of a worker model's `run`. */
export interface WorkerRunOptions<Pictured extends string = string>
  extends WorkerPushOptions<Pictured>, Watch, Pick<RunOptions, 'maxMemory'> {}

/** The options of a worker model's `runPatches`. */
export interface WorkerPatchOptions<Pictured extends string = string>
  extends WorkerPushOptions<Pictured>, Watch, PatchOptions {}

const MOST_WORKERS = 256;
const WATCHED_OPTIONS = ['signal', 'onProgress', ...PUSH_OPTIONS];
const RUN_OPTIONS = [...WATCHED_OPTIONS, 'maxMemory'];
const PATCH_OPTIONS = [...WATCHED_OPTIONS, 'size', 'overlap', 'blend', 'argmax', 'layout'];

/**
 * A model in a worker of its own. While it is idle, it does not keep Node from exiting. If it is
 * dropped without `dispose`, the worker ends once it and its streams are garbage collected.
 */
export class WorkerModel implements Disposable {
  readonly #pool: Pool;
  readonly #loaded: Loaded;

  /** @internal */
  constructor(pool: Pool, loaded: Loaded) {
    this.#pool = pool;
    this.#loaded = loaded;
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

  /** The file's `metadata_props`. */
  get metadata(): Readonly<Record<string, string>> {
    return this.#loaded.metadata;
  }

  /** The back end, the binary and the threads that the worker uses. */
  get info(): Info {
    return this.#pool.live[0].info;
  }

  /** Runs after the calls before it. An aborted run rejects with the code `aborted`. */
  run<Pictured extends string = never>(
    inputs: WorkerInputs,
    options?: WorkerRunOptions<Pictured>,
  ): Promise<WorkerOutputs<Pictured>> {
    return sendTensors(this.#pool, { method: 'run' }, inputs, options, RUN_OPTIONS);
  }

  /** Runs on overlapping patches, as a model's `runPatches` does. It queues and aborts like a run. */
  runPatches<Pictured extends string = never>(
    inputs: WorkerInputs,
    options?: WorkerPatchOptions<Pictured>,
  ): Promise<WorkerOutputs<Pictured>> {
    return sendTensors(this.#pool, { method: 'runPatches' }, inputs, options, PATCH_OPTIONS);
  }

  /** Runs once after the calls before it, and times each layer. */
  profile(
    inputs: WorkerInputs,
    options?: Pick<WorkerRunOptions, 'fromPixels'>,
  ): Promise<WorkerProfile> {
    return sendTensors(this.#pool, { method: 'profile' }, inputs, options, ['fromPixels']);
  }

  /** The bytes of working memory that a whole run on inputs of these shapes takes. */
  memoryFor(shapes: Readonly<Record<string, readonly number[]>>): Promise<number> {
    return this.#pool.send({ method: 'memoryFor', options: shapes });
  }

  /** Starts to run piece by piece, as a model's `stream` does. */
  async stream(options: StreamOptions): Promise<WorkerStream> {
    const channel = this.#pool.forStream();
    const [id, delay] = await channel.send<[number, number?]>({ method: 'stream', options });
    return new WorkerStream(channel, id, delay);
  }

  /** Ends the worker, and rejects the pending runs with `disposed`. A second call does nothing. */
  dispose(): void {
    this.#pool.end(new ConvkitError('disposed', 'run: the model has been disposed'));
  }

  /** Calls `dispose`, so that a `using` declaration frees it. */
  [Symbol.dispose](): void {
    this.dispose();
  }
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
  options = readOptions('spawnModel', options, [
    ...INIT_OPTIONS,
    ...LOAD_OPTIONS,
    'signal',
    'workers',
  ]);
  checkInitOptions('spawnModel', options);
  const {
    threads: given,
    backend,
    maxHeap,
    simd,
    wasm,
    wasmUrl,
    signal,
    workers = 1,
    ...loadOptions
  } = options;
  if (!Number.isInteger(workers) || workers < 1 || workers > MOST_WORKERS) {
    throw mismatch('spawnModel', 'workers', `a whole number from 1 to ${MOST_WORKERS}`, workers);
  }
  const share = Math.min(Math.max(Math.floor(host.cores() / workers), 1), 8);
  const threads = given ?? (workers > 1 ? share : undefined);
  checkSignal('spawnModel', signal);
  return loading('spawnModel: cannot start a worker', async () => {
    const moved: ArrayBuffer[] = [];
    const copy = copier(moved);
    const init = { threads, backend, maxHeap, simd, wasm: copy(wasm), wasmUrl: absolute(wasmUrl) };
    const hasFiles = tagOf(loadOptions.externalData) === 'Object';
    const files = Object.entries(hasFiles ? loadOptions.externalData! : {}).map(
      async ([name, file]) => [name, await postable(copy(file), moved)] as const,
    );
    const [model, ...entries] = await Promise.all([postable(copy(source), moved), ...files]);
    if (hasFiles) loadOptions.externalData = Object.fromEntries(entries);
    const request: Request = { kind: 'load', init, source: model, options: loadOptions };
    if (signal?.aborted) throw abortError('spawnModel', signal);
    const channels: Channel[] = [];
    try {
      // The last worker takes the buffers, and the others get copies.
      const loads = Array.from({ length: workers }, async (_, i) => {
        channels.push(new Channel());
        return channels[i].load(request, i + 1 === workers ? moved : [], signal);
      });
      const [loaded] = await Promise.all(loads);
      return new WorkerModel(new Pool(channels), loaded);
    } catch (error) {
      for (const channel of channels) channel.end(error as ConvkitError);
      throw error;
    }
  });
}

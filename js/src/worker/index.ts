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
import { readOptions, tagOf } from '../runtime/messages.js';
import type { TensorInfo } from '../tensor-info.js';
import { abortError, Channel, type Watch } from './channel.js';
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
  /** Aborting while the model loads ends the worker. After that it has no effect. */
  signal?: AbortSignal;
}

/** The options of a worker model's `run`. */
export interface WorkerRunOptions<Pictured extends string = string>
  extends WorkerPushOptions<Pictured>, Watch, Pick<RunOptions, 'maxMemory'> {}

/** The options of a worker model's `runPatches`. */
export interface WorkerPatchOptions<Pictured extends string = string>
  extends WorkerPushOptions<Pictured>, Watch, PatchOptions {}

const WATCHED_OPTIONS = ['signal', 'onProgress', ...PUSH_OPTIONS];
const RUN_OPTIONS = [...WATCHED_OPTIONS, 'maxMemory'];
const PATCH_OPTIONS = [...WATCHED_OPTIONS, 'size', 'overlap', 'blend', 'argmax', 'layout'];

/**
 * A model in a worker of its own. While it is idle, it does not keep Node from exiting. If it is
 * dropped without `dispose`, the worker ends once it and its streams are garbage collected.
 */
export class WorkerModel implements Disposable {
  readonly #channel: Channel;
  readonly #loaded: Loaded;

  /** @internal */
  constructor(channel: Channel, loaded: Loaded) {
    this.#channel = channel;
    this.#loaded = loaded;
    channel.keepFor(this);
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

  /** The back end, the binary and the threads that the worker uses. */
  get info(): Info {
    return this.#channel.info;
  }

  /** Runs after the calls before it. An aborted run rejects with the code `aborted`. */
  run<Pictured extends string = never>(
    inputs: WorkerInputs,
    options?: WorkerRunOptions<Pictured>,
  ): Promise<WorkerOutputs<Pictured>> {
    return sendTensors(this.#channel, { method: 'run' }, inputs, options, RUN_OPTIONS);
  }

  /** Runs on overlapping patches, as a model's `runPatches` does. It queues and aborts like a run. */
  runPatches<Pictured extends string = never>(
    inputs: WorkerInputs,
    options?: WorkerPatchOptions<Pictured>,
  ): Promise<WorkerOutputs<Pictured>> {
    return sendTensors(this.#channel, { method: 'runPatches' }, inputs, options, PATCH_OPTIONS);
  }

  /** Runs once after the calls before it, and times each layer. */
  profile(
    inputs: WorkerInputs,
    options?: Pick<WorkerRunOptions, 'fromPixels'>,
  ): Promise<WorkerProfile> {
    return sendTensors(this.#channel, { method: 'profile' }, inputs, options, ['fromPixels']);
  }

  /** The bytes of working memory that a whole run on inputs of these shapes takes. */
  memoryFor(shapes: Readonly<Record<string, readonly number[]>>): Promise<number> {
    return this.#channel.send({ method: 'memoryFor', options: shapes });
  }

  /** Starts to run piece by piece, as a model's `stream` does. */
  async stream(options: StreamOptions): Promise<WorkerStream> {
    const [id, delay] = await this.#channel.send<[number, number?]>({ method: 'stream', options });
    return new WorkerStream(this.#channel, id, delay);
  }

  /** Ends the worker, and rejects the pending runs with `disposed`. A second call does nothing. */
  dispose(): void {
    this.#channel.end(new ConvkitError('disposed', 'run: the model has been disposed'));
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
  options = readOptions('spawnModel', options, [...INIT_OPTIONS, ...LOAD_OPTIONS, 'signal']);
  checkInitOptions('spawnModel', options);
  const { threads, backend, maxHeap, simd, wasm, wasmUrl, signal, ...loadOptions } = options;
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
    const channel = new Channel();
    return new WorkerModel(channel, await channel.load(request, moved, signal));
  });
}

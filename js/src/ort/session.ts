// ONNX Runtime's InferenceSession over a convkit model. Mistakes in a call throw the same classes of
// error as they do there.
import type { DType, TensorData } from '../dtype.js';
import { ConvkitError } from '../error.js';
import type { ModelSource } from '../model-source.js';
import type { TensorInfo } from '../model.js';
import { classOf } from '../runtime/arrays.js';
import { describe, quote, tagOf } from '../runtime/messages.js';
import type { PlainTensor } from '../worker/protocol.js';
import { env } from './env.js';
import { fromFloat16Bits, toFloat16Data } from './float16.js';
import { openHere, openInWorker, type Runner } from './runner.js';
import { Tensor } from './tensor.js';

// eslint-disable-next-line @typescript-eslint/no-namespace -- Programs name these types this way.
export declare namespace InferenceSession {
  /** Options that are not described here are accepted and ignored. */
  interface SessionOptions {
    /** Each is a file's path in the model with its source, or one string that is both. */
    externalData?: readonly (
      | string
      | {
          /** The name by which the model refers to the file. */
          path: string;
          /** The file's bytes, or where to read them. */
          data: ModelSource;
        }
    )[];
    /** Stands in for `env.wasm.numThreads` if that is not set. */
    intraOpNumThreads?: number;
    /** convkit's own: so many workers share the session's runs, as for `spawnModel`. */
    workers?: number;
    /** Accepted and ignored: everything runs on the CPU. */
    executionProviders?: readonly ExecutionProviderConfig[];
    [option: string]: unknown;
  }
  /** The options of `run`. Those that are not described here are accepted and ignored. */
  interface RunOptions {
    /** Makes the run fail before it starts. */
    terminate?: boolean;
    [option: string]: unknown;
  }
  /** An input or output, as the file declares it. */
  interface ValueMetadata {
    /** The name in the feeds or the results. */
    readonly name: string;
    /** Always true, because sequences and maps cannot be inputs or outputs. */
    readonly isTensor: true;
    /** The type of its elements. */
    readonly type: Tensor.Type;
    /** A dynamic axis is its name. The shape is empty if the file gives no rank. */
    readonly shape: readonly (number | string)[];
  }
  /** The same as `ValueMetadata`, since every input and output is a tensor. */
  type TensorValueMetadata = ValueMetadata;
  /** An execution provider's name, or its name and options. */
  type ExecutionProviderConfig =
    | string
    | {
        /** The provider's name, such as `'wasm'`. */
        readonly name: string;
        [option: string]: unknown;
      };
  /** Tensors by name. */
  type OnnxValueMapType = { readonly [name: string]: Tensor };
  /** Tensors by name, with `null` for an output that `run` should allocate. */
  type NullableOnnxValueMapType = { readonly [name: string]: Tensor | null };
  /** The inputs of `run`. */
  type FeedsType = OnnxValueMapType;
  /** The outputs to return. A tensor in place of `null` receives that output's elements. */
  type FetchesType = readonly string[] | NullableOnnxValueMapType;
  /** The outputs of `run`. */
  type ReturnType = OnnxValueMapType;
}

type Options = InferenceSession.SessionOptions;
type Fetch = [name: string, into: Tensor | null];

/** Frees the model, and ends the worker, of a session that is dropped without `release`. */
const dropped = new FinalizationRegistry<Runner>((runner) => void runner.dispose());

/** A tensor of onnxruntime-common counts too, since a library may import that package itself. */
function isTensor(value: unknown): value is Tensor {
  return Array.isArray((value as Partial<Tensor> | null | undefined)?.dims);
}

function objectOrEmpty<Given extends object>(call: string, name: string, value: unknown): Given {
  if (value === undefined) return {} as Given;
  if (typeof value === 'object' && value) return value as Given;
  throw new TypeError(`${call}: ${name} must be an object, got ${describe(value)}`);
}

/** Reads the arguments of `create`, which may select a range of a buffer. */
function readCreation(source: unknown, rest: unknown[]): [ModelSource, Options] {
  const isBuffer = tagOf(source).endsWith('ArrayBuffer');
  if (
    !isBuffer &&
    typeof source !== 'string' &&
    !/^(Uint8Array|URL|Blob|File)$/.test(tagOf(source))
  )
    throw new TypeError(
      `create: the model must be a path, a URL or bytes, got ${describe(source)}`,
    );
  if (!isBuffer || typeof rest[0] !== 'number')
    return [source as ModelSource, objectOrEmpty('create', 'options', rest[0])];
  const [offset, length, options] = rest as [number, number?, Options?];
  const bytes = new Uint8Array(source as ArrayBuffer, offset, length);
  return [bytes, objectOrEmpty('create', 'options', options)];
}

/** A model may name a file with or without a leading "./", so both spellings are offered. */
function externalFiles({ externalData = [] }: Options): Record<string, ModelSource> {
  const entries = externalData.flatMap((file) => {
    const { path, data } = typeof file === 'string' ? { path: file, data: file } : file;
    const plain = path.replace(/^\.\//, '');
    return [plain, `./${plain}`].map((name) => [name, data] as const);
  });
  return Object.fromEntries(entries);
}

/** ONNX Runtime has no bfloat16 tensors, so those values are given and taken as float32. */
const ortType = (dtype: DType): Tensor.Type => (dtype === 'bfloat16' ? 'float32' : dtype);

function metadataOf({ name, dtype, shape }: TensorInfo): InferenceSession.ValueMetadata {
  const sizes = (shape ?? []).map((size) => (size === '?' ? '' : size));
  return { name, isTensor: true, type: ortType(dtype), shape: sizes };
}

function inputOf({ name, dtype, shape }: TensorInfo, feed: unknown): PlainTensor {
  if (feed === undefined) throw new Error(`run: input '${name}' is missing in the feeds`);
  if (!isTensor(feed))
    throw new TypeError(`run: input '${name}' must be a Tensor, got ${describe(feed)}`);
  if (feed.type !== ortType(dtype))
    throw new Error(`run: input '${name}' must be ${ortType(dtype)}, got ${feed.type}`);
  let data = feed.data as TensorData;
  if (dtype === 'float16' && classOf(data) === 'Uint16Array')
    data = fromFloat16Bits(data as Uint16Array);
  // ONNX Runtime does not check the rank of a scalar input, and programs pass dims of [1].
  return { data, dtype, shape: shape?.length === 0 && data.length === 1 ? [] : feed.dims };
}

function outputOf([name, into]: Fetch, { data, shape, dtype }: PlainTensor): Tensor {
  const elements = dtype === 'float16' ? toFloat16Data(data as Float32Array) : data;
  const result = new Tensor(ortType(dtype), elements, [...shape]);
  if (!into) return result;
  const [wanted, given] = [result, into].map(({ type, dims }) => `${type} ${describe(dims)}`);
  if (wanted !== given)
    throw new Error(`run: output '${name}' is ${wanted}, but its tensor is ${given}`);
  (into.data as TensorData).set(elements as never);
  return into;
}

/** The outputs that the second argument of `run` asks for, or undefined if it holds options. */
function readFetches(names: readonly string[], given: object): Fetch[] | undefined {
  if (isTensor(given) || (Array.isArray(given) && given.length === 0))
    throw new TypeError(`run: fetches must name some outputs, got ${describe(given)}`);
  if (Array.isArray(given)) {
    return given.map((name: unknown) => {
      if (names.includes(name as string)) return [name as string, null];
      const Class = typeof name === 'string' ? RangeError : TypeError;
      throw new Class(`run: a fetch must be ${quote(names)}, got ${describe(name)}`);
    });
  }
  const fetches = Object.entries(given).filter(
    ([name, into]) => names.includes(name) && (into === null || isTensor(into)),
  );
  return fetches.length > 0 ? fetches : undefined;
}

/** A loaded model. It needs no `init` and no `scope`. */
export class InferenceSession {
  /** The names of the feeds that `run` needs. */
  readonly inputNames: readonly string[];
  /** The names of the outputs. */
  readonly outputNames: readonly string[];
  /** The type and shape of each input, in the order of `inputNames`. */
  readonly inputMetadata: readonly InferenceSession.ValueMetadata[];
  /** The type and shape of each output, in the order of `outputNames`. */
  readonly outputMetadata: readonly InferenceSession.ValueMetadata[];
  #runner?: Runner;

  private constructor(runner: Runner) {
    this.#runner = runner;
    this.inputMetadata = runner.inputs.map(metadataOf);
    this.outputMetadata = runner.outputs.map(metadataOf);
    this.inputNames = runner.inputs.map(({ name }) => name);
    this.outputNames = runner.outputs.map(({ name }) => name);
    dropped.register(this, runner, this);
  }

  /** Loads an ONNX file from its bytes, its URL, or in Node its path. */
  static create(source: ModelSource, options?: Options): Promise<InferenceSession>;
  static create(
    buffer: ArrayBufferLike,
    byteOffset: number,
    byteLength?: number,
    options?: Options,
  ): Promise<InferenceSession>;
  static async create(given: unknown, ...rest: unknown[]): Promise<InferenceSession> {
    const [source, options] = readCreation(given, rest);
    // As in ONNX Runtime, 0 or any other invalid count asks for the default.
    const counts = [env.wasm.numThreads, options.intraOpNumThreads];
    const threads = counts.find((count) => Number.isInteger(count) && count! > 0);
    const { workers } = options;
    const open = env.wasm.proxy || workers !== undefined ? openInWorker : openHere;
    return new InferenceSession(
      await open(source, { threads, workers, externalData: externalFiles(options) }),
    );
  }

  /** Runs the model. The results are copies, and stay valid after `release`. */
  run(
    feeds: InferenceSession.FeedsType,
    options?: InferenceSession.RunOptions,
  ): Promise<InferenceSession.ReturnType>;
  run(
    feeds: InferenceSession.FeedsType,
    fetches: InferenceSession.FetchesType,
    options?: InferenceSession.RunOptions,
  ): Promise<InferenceSession.ReturnType>;
  async run(
    feeds: InferenceSession.FeedsType,
    second?: unknown,
    third?: unknown,
  ): Promise<InferenceSession.ReturnType> {
    if (typeof feeds !== 'object' || !feeds || Array.isArray(feeds) || isTensor(feeds))
      throw new TypeError(`run: feeds must hold tensors by name, got ${describe(feeds)}`);
    const asked = readFetches(this.outputNames, objectOrEmpty('run', 'fetches', second));
    const options = objectOrEmpty<InferenceSession.RunOptions>(
      'run',
      'options',
      asked ? third : second,
    );
    const runner = this.#runner;
    if (!runner) throw new ConvkitError('disposed', 'run: the session has been released');
    if (options.terminate) throw new ConvkitError('aborted', 'run: terminate is set');

    const fetches = asked ?? this.outputNames.map((name): Fetch => [name, null]);
    const inputs = runner.inputs.map(
      (each) => [each.name, inputOf(each, feeds[each.name])] as const,
    );
    const outputs = await runner.run(
      Object.fromEntries(inputs),
      fetches.map(([name]) => name),
    );
    return Object.fromEntries(fetches.map((each) => [each[0], outputOf(each, outputs[each[0]])]));
  }

  /** Frees the model, after any runs that are under way. A second call does nothing. */
  async release(): Promise<void> {
    const runner = this.#runner;
    this.#runner = undefined;
    dropped.unregister(this);
    await runner?.dispose();
  }

  /** Does nothing. `profile` on a convkit model times each layer. */
  startProfiling(): void {}

  /** Does nothing. */
  endProfiling(): void {}
}

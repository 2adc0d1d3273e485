// Checks a call's inputs and options, and sends it to the worker.
import type { DType, ElementArray, TensorData } from '../dtype.js';
import { ConvkitError } from '../error.js';
import type { YuvPixels } from '../from-pixels.js';
import type { Pixels } from '../pixels.js';
import { classOf } from '../runtime/arrays.js';
import { describe, mismatch, readOptions, tagOf } from '../runtime/messages.js';
import type { Channel, Watch } from './channel.js';
import { mapValues } from '../runtime/records.js';
import type { Job, PixelOptions, PlainTensor } from './protocol.js';

/** An input, as for `tensor(data, shape, dtype)`. */
export interface PlainInput {
  /** The elements, row-major. */
  data: ElementArray;
  /** The size of each axis. */
  shape: readonly number[];
  /** Default: a typed array's own type, or for a plain array the type that the model declares. */
  dtype?: DType;
}

/** Tensors and pictures, by name. */
export type WorkerInputs = Readonly<Record<string, PlainInput | Pixels | YuvPixels>>;
/** Tensors by name, and pictures for the outputs that `toPixels` names. */
export type WorkerOutputs<Pictured extends string = never> = Record<string, PlainTensor> &
  Record<Pictured, Pixels<Uint8ClampedArray<ArrayBuffer>>>;

/** The options of a worker stream's `push`. */
export interface WorkerPushOptions<
  Pictured extends string = string,
> extends PixelOptions<Pictured> {
  /** Moves the inputs' buffers to the worker, which empties them here. Default: they are copied. */
  transfer?: boolean;
  /** Arrays to copy outputs into, by name. A result's `data` is then the part that was filled. */
  out?: Readonly<
    Record<
      string,
      {
        /** The array that receives the output. */
        data: TensorData | Uint8ClampedArray;
      }
    >
  >;
}

export const PUSH_OPTIONS = ['transfer', 'out', 'fromPixels', 'toPixels'];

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

/** Gives the inputs as they can be posted, and adds the buffers to move to `buffers`. */
function postable(
  method: string,
  inputs: WorkerInputs,
  transfer: boolean,
  buffers: Set<ArrayBuffer>,
): Job['inputs'] {
  if (tagOf(inputs) !== 'Object') throw mismatch(method, 'inputs', 'a plain object', inputs);
  return mapValues(inputs, (input, name) => {
    if (!/^(Object|ImageData)$/.test(tagOf(input))) {
      throw mismatch(method, `input ${describe(name)}`, '{ data, shape }', input);
    }
    const { shape, dtype, width, height, format, layout, colorSpace } = input as PlainTensor &
      YuvPixels;
    let data = input.data as PlainTensor['data'];
    if (ArrayBuffer.isView(data)) {
      if (isDetached(data)) {
        const message = `${method}: input ${describe(name)} has been emptied, as transfer: true does`;
        throw new ConvkitError('invalid-argument', message);
      }
      // Cloning a view would copy all of its buffer, or share a SharedArrayBuffer.
      const movable = transfer && tagOf(data.buffer) === 'ArrayBuffer';
      if (!movable && classOf(data)) data = copyOf(data);
      buffers.add(data.buffer as ArrayBuffer);
    }
    // A `VideoColorSpace` cannot be posted.
    const frame = format && {
      format,
      layout,
      colorSpace: { matrix: colorSpace?.matrix, fullRange: colorSpace?.fullRange },
    };
    return { data, shape, dtype, width, height, ...frame } as PlainTensor & Pixels;
  });
}

function copyInto(
  method: string,
  outputs: Record<string, PlainTensor>,
  out: WorkerPushOptions['out'],
): void {
  for (const [name, target] of Object.entries(out ?? {})) {
    const { data } = Object.hasOwn(outputs, name) ? outputs[name] : { data: undefined };
    if (!data) throw mismatch(method, 'a name in out', 'that of an output', name);
    if (classOf(target?.data) !== classOf(data) || target.data.length < data.length) {
      const expected = `{ data } with a ${classOf(data)} of ${data.length} elements`;
      throw mismatch(method, `out ${describe(name)}`, expected, target?.data);
    }
    target.data.set(data as never);
    outputs[name].data = target.data.subarray(0, data.length) as TensorData;
  }
}

/** Sends a job that takes tensors. Of the `known` options, those that are not used here go along. */
export async function sendTensors<Result>(
  channel: Pick<Channel, 'send'>,
  job: Job,
  inputs: WorkerInputs,
  given: (WorkerPushOptions & Watch) | undefined,
  known: readonly string[],
): Promise<Result> {
  const { method } = job;
  const {
    signal,
    onProgress,
    transfer = false,
    out,
    fromPixels,
    toPixels,
    ...options
  } = readOptions(method, given, known);
  checkSignal(method, signal);
  if (onProgress && typeof onProgress !== 'function')
    throw mismatch(method, 'onProgress', 'a function', onProgress);
  if (typeof transfer !== 'boolean') throw mismatch(method, 'transfer', 'true or false', transfer);
  const buffers = new Set<ArrayBuffer>();
  const whole = {
    ...job,
    inputs: postable(method, inputs, transfer, buffers),
    options,
    fromPixels,
    toPixels,
  };
  const outputs = await channel.send<Record<string, PlainTensor>>(whole, [...buffers], {
    signal,
    onProgress,
  });
  copyInto(method, outputs, out);
  return outputs as Result;
}

export function checkSignal(method: string, signal: AbortSignal | undefined): void {
  if (signal && typeof signal.addEventListener !== 'function') {
    throw mismatch(method, 'signal', 'an AbortSignal', signal);
  }
}

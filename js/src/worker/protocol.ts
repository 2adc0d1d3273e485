// The messages between `spawnModel` and its worker.
import type { DType, TensorData } from '../dtype.js';
import type { ErrorCode } from '../error.js';
import type { FromPixelsOptions, Profile, Progress } from '../generated/types.js';
import type { Info, InitOptions } from '../init.js';
import type { LoadOptions, ModelSource } from '../load-model.js';
import type { Pixels, ToPixelsOptions } from '../pixels.js';
import type { TensorInfo } from '../tensor-info.js';

/** A tensor outside the engine's heap. */
export interface PlainTensor {
  /** The elements, row-major. */
  data: TensorData;
  /** The size of each axis. */
  shape: readonly number[];
  /** The type of the elements. */
  dtype: DType;
}

/** A run with the time of each layer. */
export interface WorkerProfile extends Omit<Profile, 'outputs'> {
  /** What `run` returns. */
  outputs: Record<string, PlainTensor>;
}

/** Conversions that the worker makes, so that the caller's thread only hands pictures over. */
export interface PixelOptions<Pictured extends string = string> {
  /** Options of `fromPixels` for the inputs that are pictures, by name. */
  fromPixels?: Readonly<Record<string, Omit<FromPixelsOptions, 'out'>>>;
  /** The outputs to return as pictures, by name, each with its options of `toPixels`. */
  toPixels?: Readonly<
    Record<
      Pictured,
      Omit<ToPixelsOptions, 'into' | 'background'> & {
        /** A picture over which the output is drawn by its alpha channel. */
        background?: Pixels;
      }
    >
  >;
}

/** A call of a method of the model, or with `stream`, of that stream. */
export interface Job extends PixelOptions {
  method:
    | 'run'
    | 'runPatches'
    | 'profile'
    | 'memoryFor'
    | 'stream'
    | 'push'
    | 'flush'
    | 'reset'
    | 'dispose';
  /** The `id` of the job that made the stream. */
  stream?: number;
  inputs?: Record<string, Partial<PlainTensor & Pixels>>;
  /** The method's options, or the shapes for `memoryFor`. */
  options?: object;
}

export interface JobRequest extends Job {
  kind: 'job';
  id: number;
  progress: boolean;
  /** Shared memory, where there is any, that an abort sets to 1. A long layer can read that. */
  aborted?: Uint8Array;
}

export type Request =
  | { kind: 'load'; init: InitOptions; source: ModelSource; options: LoadOptions }
  | JobRequest
  | { kind: 'abort'; id: number };

/** An error without an `id` means that loading failed. */
export type Reply =
  | { kind: 'started' }
  | { kind: 'info'; info: Info }
  | {
      kind: 'loaded';
      inputs: readonly TensorInfo[];
      outputs: readonly TensorInfo[];
      values: readonly string[];
      metadata: Readonly<Record<string, string>>;
    }
  | { kind: 'progress'; id: number; progress: Progress }
  | { kind: 'done'; id: number; result: unknown }
  | { kind: 'error'; id?: number; code: ErrorCode; message: string };

export type Loaded = Reply & { kind: 'loaded' };

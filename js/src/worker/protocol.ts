// The messages between `spawnModel` and its worker.
import type { DType, TensorData } from '../dtype.js';
import type { ErrorCode } from '../error.js';
import type { Profile, Progress } from '../generated/types.js';
import type { Info, InitOptions } from '../init.js';
import type { LoadOptions, ModelSource } from '../load-model.js';
import type { TensorInfo } from '../model.js';

/** A tensor outside the WebAssembly heap. */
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

export type PlainInputs = Record<string, Partial<PlainTensor>>;

export type Request =
  | { kind: 'load'; init: InitOptions; source: ModelSource; options: LoadOptions }
  | { kind: 'run'; id: number; inputs: PlainInputs; progress: boolean }
  | { kind: 'profile'; id: number; inputs: PlainInputs }
  | { kind: 'abort'; id: number };

/** An error without an `id` means that loading failed. */
export type Reply =
  | { kind: 'started' }
  | {
      kind: 'loaded';
      inputs: readonly TensorInfo[];
      outputs: readonly TensorInfo[];
      values: readonly string[];
      info: Info;
    }
  | { kind: 'progress'; id: number; progress: Progress }
  | { kind: 'done'; id: number; result: Record<string, PlainTensor> | WorkerProfile }
  | { kind: 'error'; id?: number; code: ErrorCode; message: string };

/** A record with each value changed. A key such as "__proto__" stays an ordinary one. */
export function mapValues<From, To>(
  record: Readonly<Record<string, From>>,
  change: (value: From, key: string) => To,
): Record<string, To> {
  return Object.fromEntries(
    Object.entries(record).map(([key, value]) => [key, change(value, key)]),
  );
}

// The running engine, and calls into it.
import type { TensorData } from '../dtype.js';
import { ConvkitError, type ErrorCode } from '../error.js';
import type { DataClass } from './arrays.js';
import type { Resource } from './resource.js';

/** bindings/entries.h has the same number. */
export const MOST_OPERANDS = 256;

/** A back end, WebAssembly or the addon. bindings/entries.h describes most of these. */
export interface Engine {
  readonly names: readonly string[];
  call(index: number, args: unknown[]): unknown;
  runPrepared(operator: number, x: number, out: number): unknown;
  /** Where the caller writes the addresses of the operands of `runSteady`. */
  operands(): Uint32Array;
  runSteady(model: number, stream: number): unknown;
  /** These two copy a tensor's `size` elements, or return false if they are not contiguous. */
  read(
    tensor: Resource,
    Data: DataClass,
    size: number,
    into: TensorData | Uint8ClampedArray,
  ): boolean;
  write(tensor: Resource, Data: DataClass, size: number, source: ArrayLike<unknown>): boolean;
  release(type: number, address: number): void;
  heapBytes(): number;
}

let indices: Map<string, number>;
let running: Engine | undefined;
let pending: (() => unknown) | undefined;

export function setEngine(engine: Engine | undefined): void {
  running = engine;
  indices = new Map(engine?.names.map((name, index) => [name, index]));
}

/** The running engine. `name` names the call that needs it, for the error message. */
export function engine(name: string): Engine {
  if (running) return running;
  const call = name.slice(name.indexOf('.') + 1);
  throw new ConvkitError('not-initialized', `${call}: convkit is not loaded; await init() first`);
}

// An exception that crossed the module would leak its stack, so an error is stored here, and
// `checked` throws it after the call has returned. The addon does the same.
export function fail(code: ErrorCode, message: string): void {
  pending = () => new ConvkitError(code, message);
}

export function failWith(error: unknown): void {
  pending = () => error;
}

/** Drops the stored error, which C++ has caught if it goes on to call a function back. */
export function forgetFailure(): void {
  pending = undefined;
}

/** Gives what the engine returned, or throws the error that it left. */
export function checked<Result>(result: Result): Result {
  if (!pending) return result;
  const make = pending;
  pending = undefined;
  throw make();
}

/** Calls the C++ function that bindings/ defines as `name`, which checks the arguments. */
export function call<Result = void>(name: string, ...args: unknown[]): Result {
  const backend = engine(name);
  const index = indices.get(name);
  if (index === undefined) {
    throw new ConvkitError('internal', `${name}: the engine's binary is of another version`);
  }
  return checked(backend.call(index, args) as Result);
}

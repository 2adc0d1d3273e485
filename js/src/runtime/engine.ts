// The running engine, and calls into it.
import type { TensorData } from '../dtype.js';
import { ConvkitError, type ErrorCode } from '../error.js';
import type { DataClass } from './arrays.js';
import type { Resource } from './resource.js';

/** js/bindings/entries.h has the same number. */
export const MOST_OPERANDS = 256;

/** A method takes its object as the first argument. */
export type Binding = (args: unknown[]) => unknown;

/** A back end, WebAssembly or the addon. js/bindings/entries.h describes most of these. */
export interface Engine {
  /** The function "name" or the method "Class.name" that js/bindings defines, if it does. */
  find(name: string): Binding | undefined;
  runPrepared(operator: number, x: number, out: number): unknown;
  /** Where the caller writes the addresses of the operands of `runInto`. */
  operands(): Uint32Array;
  runInto(model: number, stream: number): unknown;
  /** These two copy a tensor's `size` elements, or return false if they are not contiguous. */
  read(
    tensor: Resource,
    Data: DataClass,
    size: number,
    into: TensorData | Uint8ClampedArray,
  ): boolean;
  write(tensor: Resource, Data: DataClass, size: number, source: ArrayLike<unknown>): boolean;
  release(resource: Resource): void;
  heapBytes(): number;
}

const bindings = new Map<string, Binding | undefined>();
let running: Engine | undefined;
let pending: (() => unknown) | undefined;

export function setEngine(engine: Engine | undefined): void {
  running = engine;
  bindings.clear();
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

/** Calls the C++ function that js/bindings defines as `name`, which checks the arguments. */
export function call<Result = void>(name: string, ...args: unknown[]): Result {
  let binding = bindings.get(name);
  if (!binding) bindings.set(name, (binding = engine(name).find(name)));
  if (!binding) {
    throw new ConvkitError('internal', `${name}: the engine's binary is of another version`);
  }
  return checked(binding(args) as Result);
}

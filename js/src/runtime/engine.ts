// The running WebAssembly module, and calls into it.
import { ConvkitError, type ErrorCode } from '../error.js';

/** The functions that wasm/bindings registers with Embind, and Emscripten's own. */
export interface Bindings {
  call(name: number, invoker: number, target: number, names: number, args: unknown[]): unknown;
  runPrepared(operator: number, x: number, out: number): unknown;
  runSteady(model: number, stream: number): unknown;
  // These are plain exports, because they are called too often to spend Embind's half a microsecond.
  _release(type: number, pointer: number): void;
  _dense_address(tensor: number, writing: boolean): number;
  _steady_operands(): number;
  /** Resolves once every worker has the module. */
  pthreadPoolReady: Promise<unknown>;
  stackSave(): number;
  stackRestore(top: number): void;
}

export interface Engine {
  bindings: Bindings;
  memory: WebAssembly.Memory;
}

type Addresses = [name: number, invoker: number, target: number, names: number];

const definitions = new Map<string, Addresses>();
let running: Engine | undefined;
let pending: (() => unknown) | undefined;

export function setEngine(engine: Engine | undefined): void {
  running = engine;
}

/** The running engine. `name` names the call that needs it, for the error message. */
export function engine(name: string): Engine {
  if (running) return running;
  const call = name.slice(name.indexOf('.') + 1);
  throw new ConvkitError('not-initialized', `${call}: convkit is not loaded; await init() first`);
}

export function define(name: string, ...addresses: Addresses): void {
  definitions.set(name, addresses);
}

// An exception that crossed the module would leak its stack, so an error is stored here, and
// `checked` throws it after the call has returned.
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

/** Gives what the module returned, or throws the error that it left. */
export function checked<Result>(result: Result): Result {
  if (!pending) return result;
  const make = pending;
  pending = undefined;
  throw make();
}

/** Calls the C++ function that wasm/bindings defines as `name`, which checks the arguments. */
export function call<Result = void>(name: string, ...args: unknown[]): Result {
  const { bindings } = engine(name);
  const addresses = definitions.get(name);
  if (!addresses)
    throw new ConvkitError('internal', `${name}: the .wasm file is of another version`);
  const top = bindings.stackSave();
  let result: unknown;
  try {
    result = bindings.call(addresses[0], addresses[1], addresses[2], addresses[3], args);
  } catch (cause) {
    // Either the module trapped, or a getter among the arguments threw.
    bindings.stackRestore(top);
    if (!(cause instanceof WebAssembly.RuntimeError)) throw cause;
    throw new ConvkitError('internal', `${name}: ${cause.message}`, { cause });
  }
  return checked(result as Result);
}

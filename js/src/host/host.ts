// What differs between Node and a browser. The build resolves `#host` to node.ts, web.ts or
// workerd.ts.
import type { Bridge } from '../runtime/bridge.js';
import type { Engine } from '../runtime/engine.js';
import type { Simd } from '../simd.js';

/** A worker, from the side that started it. */
export interface Spawned {
  post(message: unknown, transfer?: ArrayBuffer[]): void;
  terminate(): void;
  /** Whether the worker keeps Node from exiting. It does at first. */
  keepAlive(alive: boolean): void;
}

export interface Listener {
  message(data: unknown): void;
  /** The worker did not start, threw, or ended unasked. */
  failure(reason: string): void;
}

export interface Host {
  /** The cores that this process may use. */
  cores(): number;
  /** Why memory cannot be shared with workers, or undefined if it can. */
  whyNoThreads(): string | undefined;
  /** Whether a worker starts while its parent is busy, so that `init` need not wait for it. */
  workersStartAlone: boolean;
  /**
   * Whether `convkit/ort` lets the event loop turn after a run. onnxruntime-node does, so its users
   * stop a loop of runs with a timer. onnxruntime-web does not.
   */
  yieldsAfterRun: boolean;
  /** The package's own binary. */
  binary(simd: Simd): URL | Promise<WebAssembly.Module>;
  /** Starts the native back end, or says why it cannot. Only Node has one. */
  loadAddon?(bridge: Bridge, maxHeap: number): Engine | string;
  /** A URL, relative to the page, or in Node a path, relative to the working directory. */
  locate(source: string | URL): URL;
  /** Reads a `file:` URL; undefined for any other, and where there is no file system. */
  readFile(url: URL): Promise<Uint8Array<ArrayBuffer>> | undefined;
  /** The path of a file that the addon should map, since it is too large to hold twice. */
  pathIfLarge?(source: string | URL): Promise<string | undefined>;
  /** Where a `file:` URL's symbolic links lead; any other URL as it is. */
  followLinks(url: URL): Promise<URL>;
  /** Starts a worker for one of the engine's threads. May throw. */
  spawnThread(listener: Listener): Spawned;
  /** Starts a worker that runs worker/serve.ts. May throw. */
  spawnModelWorker(listener: Listener): Spawned;
  /** In a worker: passes the parent's messages to `receive`, and gives the way to answer. */
  connectToParent(receive: (data: unknown) => void): Spawned['post'];
  /** Resolves once the messages that wait have been heard. */
  nextTurn(): Promise<void>;
}

export const UNREAD = 'a message could not be read';

/** In a worker: fails it, since its parent would otherwise wait for an answer for ever. */
export function failUnread(): never {
  throw new Error(UNREAD);
}

import { host } from '#host';
import { ConvkitError } from './error.js';
import { WorkerSet } from './runtime/worker-set.js';
import { call, engine, setEngine } from './runtime/engine.js';
import { hasRelaxedSimd, load } from './runtime/loader.js';
import { describe, mismatch, readOptions } from './runtime/messages.js';
import type { Simd } from './simd.js';

export type { Simd };

export interface InitOptions {
  /** 1 to 1024, the caller's included. Default: the cores that the process may use, at most 8. */
  threads?: number;
  /** The binary to load. Default: `'relaxed'` where the host can run it, else `'simd128'`. */
  simd?: Simd;
  /**
   * Where the package's `.wasm` files are, if they were moved: a folder, ending in `/`, that holds
   * both, or one of the files. In Node it may be a path.
   */
  wasmUrl?: string | URL;
}

export interface Info {
  /** The binary in use. */
  simd: Simd;
  /** The threads in use, the caller's included. */
  threads: number;
  /** Why fewer threads run than could, such as a page that is not cross-origin isolated. */
  note?: string;
}

export interface Memory {
  /** Live tensors; a tensor and its views count once. */
  tensors: number;
  /** Their bytes. */
  bytes: number;
  /** The size of the WebAssembly heap, which never shrinks. */
  heapBytes: number;
}

/** @internal */
export const INIT_OPTIONS = ['threads', 'simd', 'wasmUrl'] as const;

interface Started {
  /** The options that the engine was started with, including the defaults. */
  options: InitOptions;
  /** Why the host cannot run threads, if it cannot. */
  obstacle?: string;
  workerSet: WorkerSet;
}

let starting: Promise<void> | undefined;
let started: Started | undefined;

/** @internal */
export function checkInitOptions(name: string, { threads, simd, wasmUrl }: InitOptions): void {
  if (threads !== undefined && !(Number.isInteger(threads) && threads >= 1 && threads <= 1024)) {
    throw mismatch(name, 'threads', 'a whole number from 1 to 1024', threads);
  }
  if (simd !== undefined && simd !== 'simd128' && simd !== 'relaxed') {
    throw mismatch(name, 'simd', "'simd128' or 'relaxed'", simd);
  }
  if (wasmUrl !== undefined && typeof wasmUrl !== 'string' && !(wasmUrl instanceof URL)) {
    throw mismatch(name, 'wasmUrl', 'a string or a URL', wasmUrl);
  }
}

function chooseSimd(asked: Simd | undefined): Simd {
  if (typeof WebAssembly === 'undefined') {
    throw new ConvkitError('unsupported', 'init: this host has no WebAssembly');
  }
  if (asked === 'simd128' || hasRelaxedSimd()) return asked ?? 'relaxed';
  if (asked === undefined) return 'simd128';
  const message = "init: this host has no relaxed SIMD (Node has it from 22 on); use 'simd128'";
  throw new ConvkitError('unsupported', message);
}

async function start(options: InitOptions): Promise<void> {
  const { threads = Math.min(host.cores(), 8), wasmUrl } = options;
  const simd = chooseSimd(options.simd);
  let source = wasmUrl ?? host.binaryUrl(simd);
  if (/[/\\]$/.test(String(source))) source = `${String(source)}${simd}.wasm`;

  const obstacle = threads > 1 ? host.whyNoThreads() : undefined;
  const workerSet = new WorkerSet(obstacle ? 0 : threads - 1);
  try {
    setEngine(await load(source, workerSet));
    const found = call<Info>('info').simd;
    if (found !== (options.simd ?? found)) {
      const message = `init: simd is '${simd}', but wasmUrl leads to the '${found}' binary`;
      throw new ConvkitError('invalid-argument', message);
    }
    if (workerSet.note) workerSet.terminate();
    call('init', workerSet.note ? 1 : workerSet.workers.length + 1);
    started = { options: { threads, simd: found, wasmUrl }, obstacle, workerSet };
  } catch (error) {
    setEngine(undefined);
    workerSet.terminate();
    throw error;
  }
}

/**
 * Loads the best build that the host can run. Call it once before anything else. A second call
 * with no or the same options does nothing, and one that failed can be tried again.
 */
export async function init(options: InitOptions = {}): Promise<void> {
  options = readOptions('init', options, INIT_OPTIONS);
  checkInitOptions('init', options);
  while (starting) await starting.catch(() => undefined);
  if (!started) {
    starting = start(options).finally(() => (starting = undefined));
    return starting;
  }
  for (const key of INIT_OPTIONS) {
    const [asked, used] = [options[key], started.options[key]];
    if (asked !== undefined && String(asked) !== String(used)) {
      const message = `init: already started with ${key} ${describe(used)}, which cannot change`;
      throw new ConvkitError('invalid-argument', message);
    }
  }
}

/** The binary and the threads in use. */
export function info(): Info {
  const inUse = call<Info>('info');
  const note = started?.obstacle ?? started?.workerSet.note;
  return note ? { ...inUse, threads: 1, note } : inUse;
}

/** Live tensors, their bytes, and the size of the heap. */
export function memory(): Memory {
  const tensors = call<Omit<Memory, 'heapBytes'>>('memory');
  return { ...tensors, heapBytes: engine('memory').memory.buffer.byteLength };
}

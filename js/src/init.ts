import { host } from '#host';
import { ConvkitError } from './error.js';
import { bridge } from './runtime/bridge.js';
import { call, engine, setEngine } from './runtime/engine.js';
import { copier, loading, shortened } from './runtime/files.js';
import { hasRelaxedSimd, LEAST_HEAP, load, MOST_HEAP } from './runtime/loader.js';
import { describe, mismatch, readOptions, tagOf } from './runtime/messages.js';
import { WorkerSet } from './runtime/worker-set.js';
import type { Simd } from './simd.js';

export type { Simd };

/** What runs the engine: Node's addon, or WebAssembly. */
export type Backend = 'native' | 'wasm';

/** The options of `init`. */
export interface InitOptions {
  /** 1 to 1024, the caller's included. Default: the cores that the process may use, at most 8. */
  threads?: number;
  /**
   * Default: `'auto'`, which is `'native'` in Node if the package has an addon that loads, else
   * `'wasm'`. The options `simd`, `wasm` and `wasmUrl` imply `'wasm'`.
   */
  backend?: Backend | 'auto';
  /** The most bytes that the engine may hold, from 16 MB on. Default: 4 GB, which only `'native'` can exceed. */
  maxHeap?: number;
  /** The binary to load. Default: `'relaxed'` where the host can run it, else `'simd128'`. */
  simd?: Simd;
  /** One of the package's `.wasm` files, as bytes or compiled, for a host that cannot fetch it. */
  wasm?: ArrayBufferLike | ArrayBufferView | WebAssembly.Module;
  /**
   * Where the package's `.wasm` files are, if they were moved: a folder, ending in `/`, that holds
   * both, or one of the files. In Node it may be a path.
   */
  wasmUrl?: string | URL;
}

/** What `info` returns. */
export interface Info {
  /** The back end in use. */
  backend: Backend;
  /** The binary in use, or the instruction set of the native kernels. */
  simd: Simd | 'sse2' | 'avx2' | 'avx512' | 'neon' | 'portable';
  /** The threads in use, the caller's included. */
  threads: number;
  /**
   * Why the engine is slower than it could be: Node's addon did not load, or fewer threads run, as
   * on a page that is not cross-origin isolated.
   */
  note?: string;
}

/** What `memory` returns. */
export interface Memory {
  /** Live tensors; a tensor and its views count once. */
  tensors: number;
  /** Their bytes. */
  bytes: number;
  /** The size of the WebAssembly heap, or the most that the addon has held. It never shrinks. */
  heapBytes: number;
}

/** @internal */
export const INIT_OPTIONS = ['threads', 'backend', 'maxHeap', 'simd', 'wasm', 'wasmUrl'] as const;

interface Started {
  /** The options that the engine was started with, including the defaults. */
  options: Partial<Record<keyof InitOptions, unknown>>;
  /** Why the addon does not run, if it was tried. */
  whyNotNative?: string;
  /** Why the host cannot run threads, if it cannot. */
  whyNoThreads?: string;
  workerSet?: WorkerSet;
}

let starting: Promise<void> | undefined;
let started: Started | undefined;

/** The back end that the options ask for or imply, if any. */
function backendOf({ backend, simd, wasm, wasmUrl }: InitOptions): Backend | undefined {
  if ((simd ?? wasm ?? wasmUrl) !== undefined) return 'wasm';
  return backend === 'auto' ? undefined : backend;
}

/** @internal */
export function checkInitOptions(name: string, options: InitOptions): void {
  const { threads, backend, maxHeap, simd, wasm, wasmUrl } = options;
  if (threads !== undefined && !(Number.isInteger(threads) && threads >= 1 && threads <= 1024)) {
    throw mismatch(name, 'threads', 'a whole number from 1 to 1024', threads);
  }
  if (![undefined, 'auto', 'native', 'wasm'].includes(backend)) {
    throw mismatch(name, 'backend', "'auto', 'native' or 'wasm'", backend);
  }
  if (backend === 'native' && backendOf(options) === 'wasm') {
    throw mismatch(name, 'backend', "'wasm' with simd, wasm or wasmUrl", backend);
  }
  if (maxHeap !== undefined && !(Number.isSafeInteger(maxHeap) && maxHeap >= LEAST_HEAP)) {
    throw mismatch(name, 'maxHeap', `a whole number of bytes, at least ${LEAST_HEAP}`, maxHeap);
  }
  if (
    wasm !== undefined &&
    !ArrayBuffer.isView(wasm) &&
    !/ArrayBuffer$|^WebAssembly.Module$/.test(tagOf(wasm))
  ) {
    throw mismatch(name, 'wasm', 'bytes or a WebAssembly.Module', wasm);
  }
  if (wasm && wasmUrl !== undefined) throw mismatch(name, 'wasmUrl', 'left out with wasm', wasmUrl);
  if (simd !== undefined && simd !== 'simd128' && simd !== 'relaxed') {
    throw mismatch(name, 'simd', "'simd128' or 'relaxed'", simd);
  }
  if (wasmUrl !== undefined && typeof wasmUrl !== 'string' && tagOf(wasmUrl) !== 'URL') {
    throw mismatch(name, 'wasmUrl', 'a string or a URL', wasmUrl);
  }
}

function chooseSimd(asked: Simd | undefined): Simd {
  if (asked === 'simd128' || hasRelaxedSimd()) return asked ?? 'relaxed';
  if (asked === undefined) return 'simd128';
  const message = "init: this host has no relaxed SIMD (Node has it from 22 on); use 'simd128'";
  throw new ConvkitError('unsupported', message);
}

/** Loads the binary that the options name, or the package's own. */
async function loadWasm(
  options: InitOptions,
  workerSet: WorkerSet,
  maxHeap: number,
): Promise<void> {
  const { wasm, wasmUrl } = options;
  const remedy = "; pass one of the package's .wasm files as wasm, or its URL as wasmUrl";
  const source = await loading(
    'init: cannot find the binary',
    () => {
      if (wasm) return wasm;
      const simd = chooseSimd(options.simd);
      return /[/\\]$/.test(String(wasmUrl))
        ? `${String(wasmUrl)}${simd}.wasm`
        : (wasmUrl ?? host.binary(simd));
    },
    remedy,
  );
  const name = /^(String|URL)$/.test(tagOf(source)) ? shortened(`${source as string}`) : 'wasm';
  setEngine(
    await loading(`init: cannot load ${name}`, () => load(source, workerSet, maxHeap), remedy),
  );
  const { simd } = call<Info>('info');
  if (simd !== (options.simd ?? simd)) {
    const message = `init: simd is '${options.simd}', but what has loaded is the '${simd}' binary; leave simd out`;
    throw new ConvkitError('invalid-argument', message);
  }
}

async function start(options: InitOptions): Promise<void> {
  const { threads = Math.min(host.cores(), 8), maxHeap = MOST_HEAP, wasmUrl } = options;
  const asked = backendOf(options);
  const addon = asked === 'wasm' ? undefined : host.loadAddon?.(bridge, maxHeap);
  const state: Omit<Started, 'options'> = {};
  try {
    if (typeof addon === 'object') {
      setEngine(addon);
      call('init', threads);
    } else {
      if (asked === 'native' || typeof WebAssembly === 'undefined') {
        const reason =
          asked === 'native'
            ? `${addon ?? 'only Node has the native back end'}; use backend 'auto'`
            : 'this host has no WebAssembly; switch it on, or use another host';
        throw new ConvkitError('unsupported', `init: ${reason}`);
      }
      if (maxHeap > MOST_HEAP) {
        throw mismatch(
          'init',
          'maxHeap',
          `at most ${MOST_HEAP} in WebAssembly${addon ? ` (${addon})` : ''}`,
          maxHeap,
        );
      }
      state.whyNotNative = addon;
      state.whyNoThreads = threads > 1 ? host.whyNoThreads() : undefined;
      const workerSet = (state.workerSet = new WorkerSet(state.whyNoThreads ? 0 : threads - 1));
      await loadWasm(options, workerSet, maxHeap);
      if (workerSet.note) workerSet.terminate();
      call('init', workerSet.note ? 1 : workerSet.workers.length + 1);
    }
    const backend = state.workerSet ? 'wasm' : 'native';
    const { simd } = call<Info>('info');
    started = { ...state, options: { threads, backend, maxHeap, simd, wasmUrl } };
  } catch (error) {
    setEngine(undefined);
    state.workerSet?.terminate();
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
  // The caller may reuse the bytes as soon as it has the promise.
  if (!started) options = { ...options, wasm: copier()(options.wasm) };
  while (starting) await starting.catch(() => undefined);
  if (!started) {
    starting = start(options).finally(() => (starting = undefined));
    return starting;
  }
  // Another copy of the binary counts as the same one.
  const wanted = { ...options, backend: backendOf(options), wasm: undefined };
  for (const key of INIT_OPTIONS) {
    const [asked, used] = [wanted[key], started.options[key]];
    if (asked !== undefined && String(asked) !== String(used)) {
      const message = `init: already started with ${key} ${describe(used)}, which cannot change`;
      throw new ConvkitError('invalid-argument', message);
    }
  }
}

/** The back end, the binary and the threads in use. */
export function info(): Info {
  const { simd, threads } = call<Info>('info');
  const { whyNotNative, whyNoThreads, workerSet } = started ?? {};
  const whyOneThread = whyNoThreads ?? workerSet?.note;
  const note = [whyNotNative, whyOneThread].filter(Boolean).join('; ');
  return {
    backend: workerSet ? 'wasm' : 'native',
    simd,
    threads: whyOneThread ? 1 : threads,
    ...(note && { note }),
  };
}

/** @internal Calls `listener` now, and again when a thread fails later. */
export function watchInfo(listener: (info: Info) => void): void {
  const report = () => listener(info());
  if (started?.workerSet) started.workerSet.onFailure = report;
  report();
}

/** Live tensors, their bytes, and the size of the heap. */
export function memory(): Memory {
  const tensors = call<Omit<Memory, 'heapBytes'>>('memory');
  return { ...tensors, heapBytes: engine('memory').heapBytes() };
}

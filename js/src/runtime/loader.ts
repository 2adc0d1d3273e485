// Starts the WebAssembly module: compiles its binary, and gives it a memory and its workers.
import createEngine from '#glue';
import { host } from '#host';
import { ConvkitError } from '../error.js';
import { bridge } from './bridge.js';
import type { Engine } from './engine.js';
import { fetchOk } from './files.js';
import { messageOf, tagOf } from './messages.js';
import { type Exports, wasmEngine } from './wasm-engine.js';
import type { WorkerSet } from './worker-set.js';

const PAGE_BYTES = 2 ** 16;
/** The least and the most that the binary's memory can be. */
export const LEAST_HEAP = 2 ** 24;
export const MOST_HEAP = 2 ** 32;
/** Enough for the binary, uncompressed, at 5 KB a second. */
const DOWNLOAD_SECONDS = 120;

/** A module whose one function is `f32x4.relaxed_min` of its argument and itself. */
const RELAXED_PROBE = [
  0, 97, 115, 109, 1, 0, 0, 0, 1, 6, 1, 96, 1, 123, 1, 123, 3, 2, 1, 0, 10, 11, 1, 9, 0, 32, 0, 32,
  0, 253, 141, 2, 11,
];
/** How the binary imports its memory: the kind, the flags for a shared one, and the two limits. */
const MEMORY_IMPORT = '\x02\x03\x80\x02\x80\x80\x04';

type Binary = WebAssembly.Module | ArrayBufferLike | ArrayBufferView;
type Compiled = [module: WebAssembly.Module, shared: boolean];

export function hasRelaxedSimd(): boolean {
  return WebAssembly.validate(Uint8Array.from(RELAXED_PROBE));
}

const startOf = (bytes: Uint8Array) => String.fromCharCode(...bytes.subarray(0, 4096));

/**
 * Without threads the binary is made to import an ordinary memory, on which its atomics work too.
 * Unlike a shared one, that is not reserved in full, and JavaScript copies to and from it faster.
 */
async function compile(binary: Binary, threaded: boolean): Promise<Compiled> {
  if (tagOf(binary) === 'WebAssembly.Module') return [binary, true];
  const view = ArrayBuffer.isView(binary) ? binary : new DataView(binary as ArrayBuffer);
  const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength).slice();
  const place = threaded ? -1 : startOf(bytes).indexOf(MEMORY_IMPORT);
  if (place >= 0) bytes[place + 1] = 1;
  return [await WebAssembly.compile(bytes), place < 0];
}

async function compileResponse(response: Response, threaded: boolean): Promise<Compiled> {
  const type = response.headers.get('content-type') ?? 'something else';
  if (threaded && type === 'application/wasm') {
    return [await WebAssembly.compileStreaming(response), true];
  }
  const bytes = new Uint8Array(await response.arrayBuffer());
  if (startOf(bytes).startsWith('\0asm')) return compile(bytes, threaded);
  throw new Error(`the server sent ${type}, not a WebAssembly file`);
}

async function fetchAndCompile(url: URL, threaded: boolean): Promise<Compiled> {
  const file = host.readFile(url);
  if (file) return compile(await file, threaded);
  // The timer rejects by itself, so that nothing depends on an abort reaching the compiler.
  const download = new AbortController();
  return new Promise((resolve, reject) => {
    const response = fetchOk(url, download.signal);
    const timer = setTimeout(() => {
      reject(new Error(`it did not arrive in ${DOWNLOAD_SECONDS} seconds`));
      download.abort();
    }, DOWNLOAD_SECONDS * 1000);
    response
      .then((answer) => compileResponse(answer, threaded))
      .finally(() => clearTimeout(timer))
      .then(resolve, reject);
  });
}

/** A shared memory reserves its maximum at once, and phones refuse 4 GB. */
function createMemory(maxHeap: number, shared: boolean): WebAssembly.Memory {
  for (let bytes = maxHeap; ; bytes /= 2) {
    try {
      const maximum = Math.floor(bytes / PAGE_BYTES);
      return new WebAssembly.Memory({ initial: LEAST_HEAP / PAGE_BYTES, maximum, shared });
    } catch (cause) {
      if (bytes > 4 * LEAST_HEAP) continue;
      const message = `init: the host refuses a WebAssembly memory: ${messageOf(cause)}; close other pages, or try threads: 1`;
      throw new ConvkitError('out-of-memory', message, { cause });
    }
  }
}

/** Loads a binary, or the one at a URL or path, and hands it to the workers. */
export async function load(
  source: Binary | URL | string,
  workerSet: WorkerSet,
  maxHeap: number,
): Promise<Engine> {
  const idle = [...workerSet.workers];
  const threaded = idle.length > 0;
  const [module, shared] = await (typeof source === 'string' || tagOf(source) === 'URL'
    ? fetchAndCompile(host.locate(source as URL), threaded)
    : compile(source, threaded));
  const memory = createMemory(maxHeap, shared);
  const values = [undefined];
  const exports = await new Promise<Exports>((resolve, reject) => {
    createEngine({
      bridge,
      values,
      wasmMemory: memory,
      workers: idle.length,
      takeWorker: () => idle.pop(),
      instantiateWasm(imports: WebAssembly.Imports, done: (...made: unknown[]) => void) {
        WebAssembly.instantiate(module, imports)
          .then((instance) => done(instance, module))
          .catch(reject);
      },
    }).then((made) => resolve(made as Exports), reject);
  });
  await workerSet.settle(exports.pthreadPoolReady);
  return wasmEngine(exports, memory, values);
}

// Starts the module: compiles its binary, and gives it a memory and its workers.
import createEngine from '#glue';
import { host } from '#host';
import { ConvkitError } from '../error.js';
import { bridge } from './bridge.js';
import type { WorkerSet, GlueWorker } from './worker-set.js';
import type { Bindings, Engine } from './engine.js';
import { fetchOk, loading, shortened } from './files.js';
import { messageOf } from './messages.js';

const PAGES_PER_MB = 16;
/** Enough for the binary, uncompressed, at 5 KB a second. */
const DOWNLOAD_SECONDS = 120;

/** A module whose one function is `f32x4.relaxed_min` of its argument and itself. */
const RELAXED_PROBE = [
  0, 97, 115, 109, 1, 0, 0, 0, 1, 6, 1, 96, 1, 123, 1, 123, 3, 2, 1, 0, 10, 11, 1, 9, 0, 32, 0, 32,
  0, 253, 141, 2, 11,
];

export function hasRelaxedSimd(): boolean {
  return WebAssembly.validate(Uint8Array.from(RELAXED_PROBE));
}

async function compileResponse(response: Response): Promise<WebAssembly.Module> {
  const type = response.headers.get('content-type') ?? 'something else';
  if (type === 'application/wasm') return WebAssembly.compileStreaming(response);
  const bytes = await response.arrayBuffer();
  if (new TextDecoder().decode(bytes.slice(0, 4)) === '\0asm') return WebAssembly.compile(bytes);
  throw new Error(`the server sent ${type}, not a WebAssembly file`);
}

async function compile(url: URL): Promise<WebAssembly.Module> {
  const file = host.readFile(url);
  if (file) return WebAssembly.compile(await file);
  // The timer rejects by itself, so that nothing depends on an abort reaching the compiler.
  const download = new AbortController();
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => {
      reject(new Error(`it did not arrive in ${DOWNLOAD_SECONDS} seconds`));
      download.abort();
    }, DOWNLOAD_SECONDS * 1000);
    fetchOk(url, download.signal)
      .then(compileResponse)
      .finally(() => clearTimeout(timer))
      .then(resolve, reject);
  });
}

/** A shared memory reserves its maximum at once, and phones refuse 4 GB. */
function createMemory(): WebAssembly.Memory {
  for (let megabytes = 4096; ; megabytes /= 2) {
    try {
      const maximum = megabytes * PAGES_PER_MB;
      return new WebAssembly.Memory({ initial: 16 * PAGES_PER_MB, maximum, shared: true });
    } catch (cause) {
      if (megabytes > 64) continue;
      const message = `init: the host refuses a shared WebAssembly memory: ${messageOf(cause)}`;
      throw new ConvkitError('out-of-memory', message, { cause });
    }
  }
}

/** The memory and the glue are made while the binary arrives. */
async function instantiate(
  binary: Promise<WebAssembly.Module>,
  workers: GlueWorker[],
): Promise<Engine> {
  binary.catch(() => undefined); // It has no other listener if the memory is refused.
  const memory = createMemory();
  const idle = [...workers];
  const bindings = await new Promise((resolve, reject) => {
    createEngine({
      bridge,
      wasmMemory: memory,
      workers: workers.length,
      takeWorker: () => idle.pop(),
      instantiateWasm(imports: WebAssembly.Imports, done: (...made: unknown[]) => void) {
        binary
          .then(async (module) => done(await WebAssembly.instantiate(module, imports), module))
          .catch(reject);
        return {};
      },
    }).then(resolve, reject);
  });
  return { bindings: bindings as Bindings, memory };
}

/** Loads the binary at `source`, and hands it to the workers. */
export function load(source: string | URL, workerSet: WorkerSet): Promise<Engine> {
  return loading(`init: cannot load ${shortened(String(source))}`, async () => {
    const engine = await instantiate(compile(host.locate(source)), workerSet.workers);
    await workerSet.settle(engine.bindings.pthreadPoolReady);
    return engine;
  });
}

// Starts the module: its binary, its memory and its workers.
import createEngine from '#glue';
import { host } from '#host';
import { ConvkitError } from '../error.js';
import type { Spawned } from '../host/host.js';
import { bridge } from './bridge.js';
import type { Bindings, Engine } from './engine.js';
import { fetchOk, loading } from './files.js';
import { messageOf } from './messages.js';

const PAGES_PER_MB = 16;
const WORKER_TIMEOUT_MS = 10_000;

/** A module whose one function is `f32x4.relaxed_min` of its argument and itself. */
const RELAXED_PROBE =
  '\0asm\x01\0\0\0\x01\x06\x01\x60\x01\x7b\x01\x7b\x03\x02\x01\0\x0a\x0b\x01\x09\0\x20\0\x20\0\xfd\x8d\x02\x0b';

export function hasRelaxedSimd(): boolean {
  return WebAssembly.validate(Uint8Array.from(RELAXED_PROBE, (byte) => byte.charCodeAt(0)));
}

async function compile(url: URL): Promise<WebAssembly.Module> {
  let bytes: BufferSource | undefined = await host.readFile(url);
  if (!bytes) {
    const response = await fetchOk(url);
    if (response.headers.get('content-type') === 'application/wasm') {
      return WebAssembly.compileStreaming(response);
    }
    bytes = await response.arrayBuffer();
    if (new TextDecoder().decode(bytes.slice(0, 4)) !== '\0asm') {
      const type = response.headers.get('content-type') ?? 'something else';
      throw new Error(`the server sent ${type}, not a WebAssembly file`);
    }
  }
  return WebAssembly.compile(bytes);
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

/** A web worker, as far as the glue needs one. */
interface GlueWorker {
  onmessage?: (event: { data: unknown }) => void;
  postMessage(message: unknown): void;
  terminate(): void;
}

/** Workers for the engine's threads, which load while the binary compiles. */
class Crew {
  readonly workers: GlueWorker[] = [];
  readonly #spawned: Spawned[] = [];
  /** Settles, with the reason, if a worker fails. */
  readonly failure: Promise<string>;

  constructor(count: number) {
    this.failure = new Promise((failure) => {
      try {
        for (let i = 0; i < count; i++) this.#add(failure);
      } catch (error) {
        failure(messageOf(error));
      }
    });
  }

  #add(failure: (reason: string) => void): void {
    const worker: GlueWorker = {
      postMessage(message) {
        try {
          spawned.post(message);
        } catch (error) {
          failure(messageOf(error));
        }
      },
      terminate: () => spawned.terminate(),
    };
    const spawned = host.spawnThread({ message: (data) => worker.onmessage?.({ data }), failure });
    this.#spawned.push(spawned);
    this.workers.push(worker);
  }

  letHostExit(): void {
    for (const spawned of this.#spawned) spawned.keepAlive(false);
  }

  terminate(): void {
    for (const spawned of this.#spawned) spawned.terminate();
  }
}

async function instantiate(binary: WebAssembly.Module, workers: GlueWorker[]): Promise<Engine> {
  const memory = createMemory();
  const idle = [...workers];
  const bindings = await new Promise((resolve, reject) => {
    createEngine({
      bridge,
      wasmMemory: memory,
      workers: workers.length,
      takeWorker: () => idle.pop(),
      instantiateWasm(imports: WebAssembly.Imports, done: (...made: unknown[]) => void) {
        WebAssembly.instantiate(binary, imports)
          .then((made) => done(made, binary))
          .catch(reject);
        return {};
      },
    }).then(resolve, reject);
  });
  return { bindings: bindings as Bindings, memory };
}

export interface Loaded {
  engine: Engine;
  /** Why there are no workers, where some were asked for. */
  note?: string;
  /** Ends the workers, when the engine is not to be used after all. */
  abandon(): void;
}

/** Loads the binary at `source` with that many workers, or with none if they fail to start. */
export function load(source: string | URL, workers: number): Promise<Loaded> {
  const crew = new Crew(workers);
  const abandon = () => crew.terminate();
  let timer: ReturnType<typeof setTimeout> | undefined;
  return loading(`init: cannot load ${String(source)}`, async () => {
    try {
      const binary = await compile(host.locate(source));
      const late = new Promise<string>((resolve) => {
        if (workers > 0) timer = setTimeout(resolve, WORKER_TIMEOUT_MS, 'no answer in 10 seconds');
      });
      const outcome = await Promise.race([crew.failure, late, instantiate(binary, crew.workers)]);
      if (typeof outcome !== 'string') {
        crew.letHostExit();
        return { engine: outcome, abandon };
      }
      abandon();
      const note = `a worker failed to start: ${outcome}`;
      return { engine: await instantiate(binary, []), note, abandon };
    } catch (error) {
      abandon();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  });
}

// Pages and web workers. Bundlers find files by the exact forms `new URL('…', import.meta.url)` and
// `new Worker(new URL(…), {…})`, which are relative to the built module.
import type { Simd } from '../simd.js';
import { failUnread, type Host, type Listener, type Spawned, UNREAD } from './host.js';

const scriptUrl = (globalThis.document?.currentScript as HTMLScriptElement | null)?.src;

/** A bundle that is not an ES module may have no `import.meta.url`. Its files then lie beside it. */
const besideScript = (file: string) => new URL(file, scriptUrl || host.locate('.'));

function binary(simd: Simd): URL {
  try {
    return simd === 'relaxed'
      ? new URL('./relaxed.wasm', import.meta.url)
      : new URL('./simd128.wasm', import.meta.url);
  } catch {
    return besideScript(`${simd}.wasm`);
  }
}

/**
 * A worker's script must be of the page's origin. One of another, as on a CDN, is imported by a
 * blob, which first gives the worker the `location` from which a bundle finds its other files.
 */
function startAnywhere(Native: typeof Worker, script: URL, options?: WorkerOptions): Worker {
  if (script.origin === self.origin) return new Native(script, options);
  const blobs: string[] = [];
  const blobOf = (code: string) => {
    blobs.unshift(URL.createObjectURL(new Blob([code], { type: 'text/javascript' })));
    return blobs[0];
  };
  const url = JSON.stringify(script);
  const locate = `Object.defineProperty(self, 'location', { value: new URL(${url}) });`;
  const code =
    options?.type === 'module'
      ? `import '${blobOf(locate)}'; import ${url};`
      : `${locate} importScripts(${url});`;
  const worker = new Native(blobOf(code), options);
  const revoke = () => blobs.forEach((blob) => URL.revokeObjectURL(blob));
  for (const event of ['message', 'error']) worker.addEventListener(event, revoke, { once: true });
  return worker;
}

/** Only a bundler knows the arguments of its `new Worker`, so `Worker` is replaced for that call. */
function spawn(file: string, construct: () => Worker, listener: Listener): Spawned {
  const Native = Worker;
  const standIn = new Proxy(Native, {
    construct: (_, [script, options]: [URL, WorkerOptions?]) =>
      startAnywhere(Native, host.locate(script), options),
  });
  let worker: Worker;
  try {
    Reflect.set(globalThis, 'Worker', standIn);
    worker = construct();
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    worker = startAnywhere(Native, besideScript(file), { type: 'module' });
  } finally {
    Reflect.set(globalThis, 'Worker', Native);
  }
  worker.onmessage = (event) => listener.message(event.data);
  worker.onmessageerror = () => listener.failure(UNREAD);
  worker.onerror = (event) => {
    event.preventDefault();
    const header = globalThis.crossOriginIsolated
      ? ', lacks the header Cross-Origin-Embedder-Policy'
      : '';
    listener.failure(event.message || `its script is missing${header}, or the page forbids it`);
  };
  return {
    post: (message, transfer = []) => worker.postMessage(message, transfer),
    terminate: () => worker.terminate(),
    keepAlive: () => undefined,
  };
}

export const host: Host = {
  cores: () => globalThis.navigator?.hardwareConcurrency || 1,
  whyNoThreads() {
    if (typeof Worker === 'undefined') return 'this host cannot start workers';
    if (globalThis.crossOriginIsolated) {
      return typeof SharedArrayBuffer === 'undefined'
        ? 'this browser cannot share memory with workers'
        : undefined;
    }
    return (
      'the page is not cross-origin isolated; serve it with the headers ' +
      'Cross-Origin-Opener-Policy: same-origin and Cross-Origin-Embedder-Policy: require-corp'
    );
  },
  workersStartAlone: false,
  yieldsAfterRun: false,
  binary,
  locate: (source) => new URL(source, globalThis.document?.baseURI ?? globalThis.location?.href),
  readFile: () => undefined,
  followLinks: (url) => Promise.resolve(url),
  spawnThread: (listener) =>
    spawn(
      'thread.js',
      () =>
        new Worker(new URL('./thread.js', import.meta.url), {
          type: 'module',
          name: 'convkit-thread',
        }),
      listener,
    ),
  spawnModelWorker: (listener) =>
    spawn(
      'model-worker.js',
      () =>
        new Worker(new URL('./model-worker.js', import.meta.url), {
          type: 'module',
          name: 'convkit',
        }),
      listener,
    ),
  connectToParent(receive) {
    self.onmessage = (event) => receive(event.data);
    self.onmessageerror = failUnread;
    return (message, transfer) => self.postMessage(message, { transfer });
  },
  // A timer would be held back by at least 4 ms.
  nextTurn: () =>
    new Promise((resolve) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => resolve(port1.close());
      port2.postMessage(undefined);
    }),
};

// Pages and web workers. Bundlers find files by the exact forms `new URL('…', import.meta.url)` and
// `new Worker(new URL(…), {…})`, which are relative to the built module.
import type { Simd } from '../init.js';
import type { Host, Listener, Spawned } from './host.js';

function binaryUrl(simd: Simd): URL {
  return simd === 'relaxed'
    ? new URL('./relaxed.wasm', import.meta.url)
    : new URL('./simd128.wasm', import.meta.url);
}

/**
 * A worker's script must be of the page's origin. When the package comes from another, as from a
 * CDN, the script is a blob that imports `file`.
 */
function spawn(file: string, name: string, local: () => Worker, listener: Listener): Spawned {
  const url = new URL(file, binaryUrl('simd128'));
  let worker: Worker;
  if (url.origin === self.origin) {
    worker = local();
  } else {
    const script = new Blob([`import ${JSON.stringify(url)};`], { type: 'text/javascript' });
    const scriptUrl = URL.createObjectURL(script);
    worker = new Worker(scriptUrl, { type: 'module', name });
    worker.addEventListener('message', () => URL.revokeObjectURL(scriptUrl), { once: true });
  }
  worker.onmessage = (event) => listener.message(event.data);
  worker.onmessageerror = () => listener.failure('a message could not be read');
  worker.onerror = (event) => {
    event.preventDefault();
    listener.failure(event.message || 'its script is missing, or the page forbids it');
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
    if (globalThis.crossOriginIsolated) return undefined;
    return (
      'the page is not cross-origin isolated; serve it with the headers ' +
      'Cross-Origin-Opener-Policy: same-origin and Cross-Origin-Embedder-Policy: require-corp'
    );
  },
  workersStartAlone: false,
  binaryUrl,
  locate: (source) => new URL(source, globalThis.document?.baseURI ?? globalThis.location?.href),
  readFile: () => undefined,
  followLinks: (url) => Promise.resolve(url),
  spawnThread: (listener) =>
    spawn(
      'thread.js',
      'em-pthread',
      () =>
        new Worker(new URL('./thread.js', import.meta.url), { type: 'module', name: 'em-pthread' }),
      listener,
    ),
  spawnModelWorker: (listener) =>
    spawn(
      'model-worker.js',
      'convkit',
      () =>
        new Worker(new URL('./model-worker.js', import.meta.url), {
          type: 'module',
          name: 'convkit',
        }),
      listener,
    ),
  connectToParent(receive) {
    self.onmessage = (event) => receive(event.data);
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

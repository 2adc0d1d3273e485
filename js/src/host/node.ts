// Node, and its worker threads. URLs are relative to the built module, in dist/node, and are
// written in the exact forms by which webpack finds files.
import { readFile, realpath, stat } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { parentPort, Worker } from 'node:worker_threads';
import { messageOf } from '../runtime/messages.js';
import { loadAddon } from './addon.js';
import { failUnread, type Host, type Listener, type Spawned, UNREAD } from './host.js';

function listen(worker: Worker, listener: Listener): Spawned {
  const onExit = (code: number) => listener.failure(`it ended with exit code ${code}`);
  worker.on('message', (data) => listener.message(data));
  worker.on('error', (error) => listener.failure(messageOf(error)));
  worker.on('messageerror', () => listener.failure(UNREAD));
  worker.on('exit', onExit);
  return {
    post: (message, transfer) => worker.postMessage(message, transfer),
    terminate: () => void worker.off('exit', onExit).terminate(),
    keepAlive: (alive) => (alive ? worker.ref() : worker.unref()),
  };
}

export const host: Host = {
  cores: availableParallelism,
  whyNoThreads: () => undefined,
  workersStartAlone: true,
  yieldsAfterRun: true,
  binary: (simd) =>
    simd === 'relaxed'
      ? new URL('../relaxed.wasm', import.meta.url)
      : new URL('../simd128.wasm', import.meta.url),
  loadAddon: (bridge, maxHeap) => loadAddon(import.meta.url, bridge, maxHeap),
  locate: (source) =>
    typeof source === 'string' && !/^(https?|file|data|blob):/i.test(source)
      ? pathToFileURL(source)
      : new URL(source),
  readFile: (url) => (url.protocol === 'file:' ? readFile(url) : undefined),
  async pathIfLarge(source) {
    try {
      const path = fileURLToPath(host.locate(source));
      // Only Node's own functions can read what lies in an Electron archive.
      return (await stat(path)).size > 64e6 && !/\.asar[\\/]/.test(path) ? path : undefined;
    } catch {
      return undefined; // Reading it words the error.
    }
  },
  followLinks: async (url) => (url.protocol === 'file:' ? pathToFileURL(await realpath(url)) : url),
  // A worker would otherwise inherit flags such as --input-type, which stop it.
  spawnThread: (listener) =>
    listen(new Worker(new URL('./thread.js', import.meta.url), { execArgv: [] }), listener),
  spawnModelWorker: (listener) =>
    listen(new Worker(new URL('./model-worker.js', import.meta.url), { execArgv: [] }), listener),
  connectToParent(receive) {
    parentPort?.on('message', receive).on('messageerror', failUnread);
    return (message, transfer) => parentPort?.postMessage(message, transfer);
  },
  nextTurn: () => setImmediate(),
};

// The script of a Node worker that runs one of the engine's threads. The glue expects a web worker.
import { parentPort } from 'node:worker_threads';

const scope = Object.assign(globalThis, {
  self: globalThis,
  name: 'em-pthread',
  location: new URL(import.meta.url),
  WorkerGlobalScope: Object,
  postMessage: (message: unknown) => parentPort?.postMessage(message),
}) as { onmessage?: unknown };

await import('#glue');
parentPort?.on('message', (data: unknown) => {
  (scope.onmessage as (event: { data: unknown }) => void)({ data });
});

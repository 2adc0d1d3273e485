// The script of a Node worker that runs one of the engine's threads.
import { parentPort } from 'node:worker_threads';
import { serveThread } from '#glue';

const receive = serveThread((message) => parentPort?.postMessage(message));
parentPort?.on('message', receive);

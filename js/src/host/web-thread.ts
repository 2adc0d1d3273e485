// The script of a web worker that runs one of the engine's threads.
import { serveThread } from '#glue';

const receive = serveThread(
  (message) => postMessage(message),
  (error) => reportError(error),
);
onmessage = (event) => receive(event.data);

// Placed after Emscripten's glue, to make it an ES module that runs in any host.
/* eslint-disable no-unused-vars */

// Declaring CommonJS's names switches off the glue's own export, and keeps bundlers from reading
// the file as CommonJS.
var module, exports, define;
// The glue takes a host with some of these for a browser's worker, and then expects them all.
var self, WorkerGlobalScope, postMessage, document;
var startWorker = (engine) => self.startWorker(engine);
var performance = globalThis.performance ?? { timeOrigin: 0, now: Date.now };

/** Runs one of the engine's threads in this worker. Gives the listener for its parent's messages. */
export function serveThread(post, fail) {
  self = { name: 'em-pthread', location: {} };
  WorkerGlobalScope = Object;
  postMessage = post;
  createEngine().catch(fail);
  return (data) => self.onmessage({ data });
}

export default createEngine;

/**
 * Starts ../worker/main.js. `call` runs one of its jobs, and `stop` ends it, whatever it is doing,
 * and rejects the calls with an `AbortError`.
 */
export function startEngine() {
  const worker = new Worker(new URL('../worker/main.js', import.meta.url), { type: 'module' });
  const pending = new Map();
  let calls = 0;
  let ending;

  function end(error) {
    worker.terminate();
    ending = error;
    for (const { reject } of pending.values()) reject(error);
    pending.clear();
  }

  worker.onerror = ({ message }) =>
    end(new Error(`The worker failed: ${message ?? 'it did not load'}`));
  worker.onmessage = ({ data: { id, progress, result, error } }) => {
    const call = pending.get(id);
    if (progress) return call?.onProgress(progress);
    pending.delete(id);
    if (error) call?.reject(Object.assign(new Error(), error));
    else call?.resolve(result);
  };

  return {
    call: (job, argument, onProgress) =>
      new Promise((resolve, reject) => {
        if (ending) throw ending;
        pending.set(++calls, { resolve, reject, onProgress });
        worker.postMessage({ id: calls, job, argument });
      }),
    stop: () => end(new DOMException('The worker was stopped.', 'AbortError')),
  };
}

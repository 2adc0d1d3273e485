// What the jobs share.
import * as ck from '../../../dist/node/index.js';

await ck.init({ backend: 'wasm', threads: 1 });
export { ck };

/** The milliseconds of one call, whose tensors are freed. */
export function timeOf(fn) {
  const start = performance.now();
  ck.scope(() => void fn());
  return performance.now() - start;
}

/** The best time of each function. They take turns for `ms` in all. */
export function bestTimes(functions, ms = 3000) {
  let best = functions.map(() => Infinity);
  for (const start = performance.now(); performance.now() - start < ms;) {
    best = functions.map((fn, i) => Math.min(best[i], timeOf(fn)));
  }
  return best;
}

export const heap = () => `${(ck.memory().heapBytes / 1e6).toFixed(0)} MB of heap`;

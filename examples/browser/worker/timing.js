// Times a model and its layers.
import * as ck from 'convkit';

const TIMING_MS = 700;
const FEWEST_RUNS = 3;
const MOST_RUNS = 30;

function timeOnce(model, inputs) {
  const start = performance.now();
  const layers = ck.scope(() => model.profile(inputs).layers);
  return { layers, ms: performance.now() - start };
}

/**
 * Gives the best time of the whole and of each layer over several runs, so that a busy machine does
 * not decide which layer looks slowest. The first run also plans the work.
 */
export function bestTimes(model, inputs) {
  const runs = [timeOnce(model, inputs)];
  const end = performance.now() + TIMING_MS;
  while (runs.length < FEWEST_RUNS || (runs.length < MOST_RUNS && performance.now() < end)) {
    runs.push(timeOnce(model, inputs));
  }
  const least = (timed) => Math.min(...timed.map(({ ms }) => ms));
  const layers = runs[0].layers.map((layer, i) => {
    // The runs of a model with a loop or a branch may differ in their layers.
    const same = runs.map((run) => run.layers[i]).filter((other) => other?.name === layer.name);
    return { ...layer, ms: least(same) };
  });
  return { layers, ms: least(runs), firstMs: runs[0].ms, runs: runs.length };
}

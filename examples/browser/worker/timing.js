// Times a model and its layers.
import * as ck from 'convkit';

const TIMING_MS = 700;
const FEWEST_RUNS = 3;
const MOST_RUNS = 500;

function timeOnce(model, inputs) {
  const start = performance.now();
  const layers = ck.scope(() => model.profile(inputs).layers);
  return { layers, ms: performance.now() - start };
}

/** The step of the clock, which browsers make coarse on purpose. */
function clockStep() {
  const start = performance.now();
  for (;;) {
    const step = performance.now() - start;
    if (step > 0) return step;
  }
}

/**
 * The mean of the readings that the clock cannot tell from the best. The best alone would be 0 for
 * all that is shorter than a step, and the mean of all would count a busy machine's pauses.
 */
function best(readings, step) {
  const limit = Math.min(...readings) + 2.5 * step;
  const near = readings.filter((ms) => ms <= limit);
  return near.reduce((a, b) => a + b) / near.length;
}

/** Gives each layer's best time over several runs, and their sum. The first run also plans the work. */
export function bestTimes(model, inputs) {
  const runs = [timeOnce(model, inputs)];
  const end = performance.now() + TIMING_MS;
  while (runs.length < FEWEST_RUNS || (runs.length < MOST_RUNS && performance.now() < end)) {
    runs.push(timeOnce(model, inputs));
  }
  const step = clockStep();
  const layers = runs[0].layers.map((layer, i) => {
    // The runs of a model with a loop or a branch may differ in their layers.
    const same = runs.map((run) => run.layers[i]).filter((other) => other?.name === layer.name);
    return {
      ...layer,
      ms: best(
        same.map(({ ms }) => ms),
        step,
      ),
    };
  });
  const ms = layers.reduce((sum, layer) => sum + layer.ms, 0);
  return { layers, ms, firstMs: runs[0].ms, runs: runs.length };
}

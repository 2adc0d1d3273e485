// Loads an ONNX model, and times its layers.
import * as ck from 'convkit';

const TIMING_MS = 700;
const MOST_RUNS = 30;

let model;

export async function openModel([file, ...others]) {
  const externalData = Object.fromEntries(others.map((other) => [other.name, other]));
  model = await ck.loadModel(file, { externalData });
  return model.inputs;
}

function timeOnce(inputs) {
  const start = performance.now();
  const layers = ck.scope(() => model.profile(inputs).layers);
  return { layers, ms: performance.now() - start };
}

/** Takes a shape for each input, and gives the fastest run. The first one also plans the work. */
export function timeModel(shapes) {
  return ck.scope(() => {
    const inputs = Object.fromEntries(
      model.inputs.map(({ name, dtype }, seed) => [
        name,
        ck.randomUniform(shapes[seed], { seed }).cast(dtype),
      ]),
    );
    const runs = [timeOnce(inputs)];
    const end = performance.now() + TIMING_MS;
    while (runs.length < MOST_RUNS && performance.now() < end) runs.push(timeOnce(inputs));
    const fastest = runs.reduce((best, run) => (run.ms < best.ms ? run : best));
    return { ...fastest, firstMs: runs[0].ms, runs: runs.length };
  });
}

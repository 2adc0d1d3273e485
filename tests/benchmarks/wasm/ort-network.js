// ONNX Runtime Web on a whole network, from a typed array to typed arrays.
import * as ort from 'onnxruntime-web';
import { numbers, readNetwork } from './network-files.js';

export { start } from './ort.js';

export async function prepare(layer) {
  const { model, inputs } = await readNetwork(layer);
  const session = await ort.InferenceSession.create(model, {
    executionProviders: ['wasm'],
    graphOptimizationLevel: 'all',
    logSeverityLevel: 3,
  });
  const feeds = Object.fromEntries(
    inputs.map(({ name, data, shape }) => [name, new ort.Tensor(data, shape)]),
  );
  return {
    run: () => session.run(feeds),
    results: (last) => layer.outputNames.map((name) => numbers(last[name].data)),
    dispose: () => session.release(),
  };
}

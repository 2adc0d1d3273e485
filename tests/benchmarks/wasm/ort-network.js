// ONNX Runtime Web on a whole network, from a typed array to typed arrays.
import * as ort from 'onnxruntime-web';
import { readNetwork } from './network-files.js';

export { start } from './ort.js';

export async function prepare(layer) {
  const { model, input } = await readNetwork(layer);
  const session = await ort.InferenceSession.create(model, {
    executionProviders: ['wasm'],
    graphOptimizationLevel: 'all',
    logSeverityLevel: 3,
  });
  const feeds = { [session.inputNames[0]]: new ort.Tensor(input, layer.input) };
  return {
    run: () => session.run(feeds),
    results: (last) => layer.outputNames.map((name) => last[name].data),
    dispose: () => session.release(),
  };
}

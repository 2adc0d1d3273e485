// A whole network in a session of either ONNX Runtime for JavaScript, from typed arrays to typed arrays.
import { numbers, readNetwork } from './network-files.js';

export async function prepareSession(ort, layer, options) {
  const { model, inputs } = await readNetwork(layer);
  const session = await ort.InferenceSession.create(model, {
    graphOptimizationLevel: 'all',
    logSeverityLevel: 3,
    ...options,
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

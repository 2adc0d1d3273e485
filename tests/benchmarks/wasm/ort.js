// ONNX Runtime Web as a contender: its wasm back end, channels first, on a model of one layer.
import * as ort from 'onnxruntime-web';
import { SEED, permute, toChannelsFirst, toChannelsLast, values } from '../lib/layers.js';

export function start(threads) {
  ort.env.wasm.numThreads = threads;
  return ort.env.versions.web;
}

export async function prepare(layer, _variant, model) {
  const session = await ort.InferenceSession.create(model, {
    executionProviders: ['wasm'],
    graphOptimizationLevel: 'all',
  });
  const axes = toChannelsFirst(layer);
  const data = permute(values(layer.input, SEED.input), layer.input, axes);
  const feeds = {
    x: new ort.Tensor(
      data,
      axes.map((axis) => layer.input[axis]),
    ),
  };
  return {
    run: () => session.run(feeds),
    results: ({ y }) => [permute(y.data, y.dims, toChannelsLast(layer))],
    dispose: () => session.release(),
  };
}

// convkit on a whole network, from a typed array to typed arrays, with the best binary that runs.
import { numbers, readNetwork } from './network-files.js';

const inNode = typeof process === 'object';
export const ck = await import(inNode ? '../../../dist/node/index.js' : '../../../dist/index.js');

export async function start(threads) {
  await ck.init({ backend: 'wasm', threads });
  return ck.info().simd;
}

export async function prepare(layer) {
  const files = await readNetwork(layer);
  const model = await ck.loadModel(files.model);
  const tensors = () => {
    const inputs = {};
    for (const { name, data, shape } of files.inputs) inputs[name] = ck.tensor(data, shape);
    return inputs;
  };
  const run = () => {
    const outputs = model.run(tensors());
    return layer.outputNames.map((name) => outputs[name].data());
  };
  const layers = ck.scope(() => model.profile(tensors()).layers);
  return {
    note: layers.reduce((sum, { flops }) => sum + flops, 0),
    run: () => ck.scope(run),
    results: (last) => last.map(numbers),
    dispose: () => model.dispose(),
  };
}

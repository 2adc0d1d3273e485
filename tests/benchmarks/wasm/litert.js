// LiteRT.js as a contender: its wasm accelerator (XNNPACK), channels last, on a model of one layer.
import { Tensor, loadAndCompile, loadLiteRt } from '@litertjs/core';
import { SEED, values } from '../lib/layers.js';

const PACKAGE = new URL('../node_modules/@litertjs/core/', import.meta.url);
let numThreads;

export async function start(threads) {
  numThreads = threads;
  await loadLiteRt(`${PACKAGE}wasm/`, { threads: threads > 1 });
  return (await (await fetch(`${PACKAGE}package.json`)).json()).version;
}

export { Tensor };

export const compile = (bytes) =>
  loadAndCompile(bytes, { accelerator: 'wasm', cpuOptions: { numThreads } });

export async function prepare(layer, _variant, bytes) {
  const model = await compile(bytes);
  const data = values(layer.input, SEED.input);
  const { shape } = model.getInputDetails()[0];
  return {
    async run() {
      const x = new Tensor(data, shape);
      const [y] = await model.run(x);
      const result = y.toTypedArray();
      x.delete();
      y.delete();
      return result;
    },
    results: (last) => [last],
    dispose: () => model.delete(),
  };
}

// LiteRT.js on the twin of a whole network, which takes its picture with the channels last.
import { compile, Tensor } from './litert.js';
import { readNetwork, readStaged } from './network-files.js';

export { start } from './litert.js';

export async function prepare(layer) {
  const model = await compile(await readStaged(layer, 'twin.tflite'));
  const [input] = (await readNetwork(layer)).inputs;
  const { shape } = model.getInputDetails()[0];
  const channels = shape.at(-1);
  const plane = input.data.length / channels;
  const length = shape.reduce((product, size) => product * size);
  const place = (i) =>
    input.shape.at(-1) === channels ? i : (i % channels) * plane + Math.floor(i / channels);
  const data = Float32Array.from({ length }, (_, i) => input.data[place(i % input.data.length)]);
  // A twin may take a larger picture, and its time is then divided by this.
  const note = length / input.data.length;
  return {
    note,
    async run() {
      const x = new Tensor(data, shape);
      const outputs = await model.run(x);
      const arrays = outputs.map((y) => y.toTypedArray());
      for (const tensor of [x, ...outputs]) tensor.delete();
      return arrays;
    },
    results: (last) =>
      layer.expected.map(({ size }) =>
        last.find((each) => each.length === Math.round(size * note)).subarray(0, size),
      ),
    dispose: () => model.delete(),
  };
}

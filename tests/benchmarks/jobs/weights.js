// A model of 297 MB, 33 layers of 3×3 from 512 to 512 channels, at one input size after another.
import { onnx } from '../../js/support/onnx.js';
import { ck, heap, timeOf } from './common.js';

const LAYERS = 33;
const shape = [512, 512, 3, 3];
const bytes = 4 * 512 * 512 * 9;
const layers = Array.from({ length: LAYERS }, (_, i) => i);
const file = onnx({
  inputs: { t0: [1, 512, 'h', 'w'] },
  outputs: { [`t${LAYERS}`]: null },
  weights: Object.fromEntries(
    layers.map((i) => [`w${i}`, { shape, location: 'data', offset: i * bytes }]),
  ),
  nodes: layers.map((i) => ['Conv', `t${i} w${i}`, `t${i + 1}`, { pads: [1, 1, 1, 1] }]),
});
const data = new Float32Array((LAYERS * bytes) / 4).map((_, i) => Math.sin(i) / 50);
const model = await ck.loadModel(file, { externalData: { data: data.buffer } });
for (const side of [7, 28, 1, 14, 56, 7, 1])
  timeOf(() => model.run({ t0: ck.ones([1, 512, side, side]) }));
console.log(`weights: ${heap()}`);

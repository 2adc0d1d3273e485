// Upscales 12 megapixels, RGBA to RGBA, through a stream of Real-ESRGAN's compact network.
import { join } from 'node:path';
import { PUBLISHED } from '../../onnx/exports.js';
import { bestTimes, ck, heap, timeOf } from './common.js';

const [width, height, rows] = [4000, 3000, 12];
const options = { layout: 'channelsFirst' };
const model = await ck.loadModel(join(PUBLISHED, 'realesrgan-compact/model.onnx'));
const piece = {
  data: new Uint8ClampedArray(4 * width * rows).map((_, i) => i % 251),
  width,
  height: rows,
};

const stream = model.stream({ axis: 2 });
let [ms, made] = [0, 0];
const keep = ({ output }) => (made += ck.toPixels(output, options).height);
for (let top = 0; top < height; top += rows) {
  ms += timeOf(() => keep(stream.push({ input: ck.fromPixels(piece, options) })));
}
ms += timeOf(() => keep(stream.flush()));
const used = heap();

const input = ck.randomUniform([1, 3, 512, 512], { seed: 1 });
const [whole] = bestTimes([() => model.run({ input })], 8000);
const ratio = ms / (width * height) / (whole / 512 ** 2);
console.log(
  `photo: ${made} rows in ${(ms / 1000).toFixed(0)} s and ${used}, ${ratio.toFixed(2)} times the time for a pixel of 512×512`,
);

// Blurs the background of a 1280×720 frame with MediaPipe's selfie segmentation.
import { join } from 'node:path';
import { PUBLISHED } from '../../onnx/exports.js';
import { bestTimes, ck } from './common.js';

const [width, height] = [1280, 720];
const picture = () => ({
  data: new Uint8ClampedArray(4 * width * height).map((_, i) => i % 251),
  width,
  height,
});
const [frame, screen] = [picture(), picture()];
const model = await ck.loadModel(join(PUBLISHED, 'selfie/model.onnx'));
const x = ck.zeros([1, 144, 256, 3]);
const segment = () => Object.values(model.run({ [model.inputs[0].name]: x }))[0];
const mask = segment();

function wholeFrame() {
  const bytes = ck.tensor(frame.data, [height, width, 4]);
  ck.fromPixels(bytes, { out: x });
  const blurred = ck.avgPool(x, { window: [7, 7], stride: 1, padding: 'same' });
  const layer = ck.concat([blurred, ck.sub(1, segment())], { axis: -1 });
  ck.toPixels(layer, { background: bytes, into: bytes }).data(screen.data);
}

const steps = {
  'frame in': () => ck.fromPixels(frame, { out: x }),
  model: segment,
  'mask out': () => ck.toPixels(mask, { into: screen }),
  'whole frame': wholeFrame,
};
const times = bestTimes(Object.values(steps));
console.log(
  `blur: ${Object.keys(steps)
    .map((name, i) => `${name} ${times[i].toFixed(2)} ms`)
    .join(', ')}`,
);

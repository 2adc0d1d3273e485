// Reads a turned crop, and a whole picture at a model's size, from frames of 1920×1080.
import { bestTimes, ck } from './common.js';

const [width, height] = [1920, 1080];
const bytes = (count) => new Uint8Array(count).map((_, i) => i % 251);
const frames = {
  'an RGBA tensor': ck.tensor(bytes(4 * width * height), [height, width, 4]),
  'an RGBA array': { data: bytes(4 * width * height), width, height },
  NV12: { format: 'NV12', data: bytes(1.5 * width * height), width, height },
};
const crop = { center: [900, 500], size: [400, 400], angle: 0.3 };
const [face, whole] = [ck.zeros([1, 192, 192, 3]), ck.zeros([1, 360, 640, 3])];
for (const [name, frame] of Object.entries(frames)) {
  const [cropped, resized] = bestTimes(
    [() => ck.fromPixels(frame, { crop, out: face }), () => ck.fromPixels(frame, { out: whole })],
    1000,
  );
  console.log(`camera, ${name}: crop ${cropped.toFixed(2)} ms, 640×360 ${resized.toFixed(2)} ms`);
}

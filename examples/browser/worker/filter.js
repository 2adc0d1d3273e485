// Decodes a photo, and convolves each of its colours with one kernel.
import * as ck from 'convkit';
import { drawScene } from './scene.js';

const LONGEST_SIDE = 2048;

/** `[height, width, 4]`, as on a canvas. */
let photo;

function decode(file) {
  return createImageBitmap(file).catch(() => {
    throw new Error(`This browser cannot read “${file.name}” as a picture. Try a PNG or a JPEG.`);
  });
}

/** Opens `file`, or without one the drawn scene. What is transparent in it becomes white. */
export async function openPhoto(file) {
  const bitmap = file ? await decode(file) : drawScene();
  const scale = Math.min(LONGEST_SIDE / Math.max(bitmap.width, bitmap.height), 1);
  const [width, height] = [bitmap.width, bitmap.height].map((side) =>
    Math.max(Math.round(side * scale), 1),
  );
  const context = new OffscreenCanvas(width, height).getContext('2d');
  Object.assign(context, { fillStyle: '#fff', imageSmoothingQuality: 'high' });
  context.fillRect(0, 0, width, height);
  context.drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
  const image = context.getImageData(0, 0, width, height);
  const opened = ck.tensor(image.data, [height, width, 4], 'float32');
  photo?.dispose();
  photo = opened;
  return { image, shrunk: scale < 1 };
}

export function filterPhoto({ weights, offset }) {
  const size = Math.sqrt(weights.length);
  const margin = (size - 1) / 2;
  const image = new ImageData(photo.shape[1], photo.shape[0]);
  const start = performance.now();
  ck.scope(() => {
    // Alpha has no weights and a bias of 255. The half makes the cast round to the nearest.
    const kernel = ck.tensor(
      weights.flatMap((w) => [w, w, w, 0]),
      [size, size, 4, 1],
    );
    const bias = ck.tensor([offset + 0.5, offset + 0.5, offset + 0.5, 255], [4]);
    const padded = ck.pad(photo, { padding: [margin, margin], mode: 'replicate' });
    ck.depthwiseConv(padded, kernel, { bias }).cast('uint8').data(image.data);
  });
  return { image, ms: performance.now() - start };
}

// Decodes a photo, and gives its pixels at any size.
import { drawScene } from './scene.js';

const THUMBNAIL = 64;

function contextOf(width, height) {
  const context = new OffscreenCanvas(width, height).getContext('2d', { willReadFrequently: true });
  context.imageSmoothingQuality = 'high';
  return context;
}

/** The colour against which the visible parts of a transparent picture stand out. Undefined if it is opaque. */
function backdropFor(bitmap) {
  const context = contextOf(THUMBNAIL, THUMBNAIL);
  context.drawImage(bitmap, 0, 0, THUMBNAIL, THUMBNAIL);
  const { data } = context.getImageData(0, 0, THUMBNAIL, THUMBNAIL);
  let [isOpaque, lightness] = [true, 0];
  for (let i = 0; i < data.length; i += 4) {
    isOpaque &&= data[i + 3] > 250;
    lightness += data[i + 3] * ((data[i] + data[i + 1] + data[i + 2]) / 3 - 128);
  }
  if (isOpaque) return undefined;
  return lightness > 0 ? 'black' : 'white';
}

/** Gives `{ bitmap, width, height, backdrop }` for `file`, or without one for the drawn scene. */
export async function decodePhoto(file) {
  const refuse = () => {
    throw new Error(`This browser cannot read “${file.name}” as a picture. Try a PNG or a JPEG.`);
  };
  const bitmap = file ? await createImageBitmap(file).catch(refuse) : drawScene();
  return { bitmap, width: bitmap.width, height: bitmap.height, backdrop: backdropFor(bitmap) };
}

/** An `ImageData` of that size, from the rectangle `[left, top, width, height]` or the whole photo. */
export function pixelsOf(photo, [width, height], rectangle = [0, 0, photo.width, photo.height]) {
  const context = contextOf(width, height);
  context.fillStyle = photo.backdrop ?? 'white';
  context.fillRect(0, 0, width, height);
  context.drawImage(photo.bitmap, ...rectangle, 0, 0, width, height);
  return context.getImageData(0, 0, width, height);
}

/** The photo's width and height times `scale`, in whole pixels. */
export const scaledSize = ({ width, height }, scale) =>
  [width, height].map((side) => Math.max(Math.round(side * scale), 1));

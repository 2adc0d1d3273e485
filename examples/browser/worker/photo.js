// Decodes a photo, and gives its pixels at any size.
import { drawScene } from './scene.js';

const THUMBNAIL = 256;
/** The backdrops, the plainest first, with their levels of grey. */
const BACKDROPS = { white: 255, black: 0, grey: 128 };
/** A colour whose channels all lie this close to a backdrop's is lost against it. */
const NEAR = 48;

function contextOf(width, height) {
  const context = new OffscreenCanvas(width, height).getContext('2d', { willReadFrequently: true });
  context.imageSmoothingQuality = 'high';
  return context;
}

/** The backdrop against which the least of a transparent picture is lost. Undefined if it is opaque. */
function backdropFor(bitmap) {
  const context = contextOf(THUMBNAIL, THUMBNAIL);
  context.drawImage(bitmap, 0, 0, THUMBNAIL, THUMBNAIL);
  const { data } = context.getImageData(0, 0, THUMBNAIL, THUMBNAIL);
  if (data.every((byte, i) => i % 4 < 3 || byte > 250)) return undefined;
  const lost = (name) => {
    const isNear = (i) => Math.abs(data[i] - BACKDROPS[name]) < NEAR;
    let sum = 0;
    for (let i = 0; i < data.length; i += 4) {
      if (isNear(i) && isNear(i + 1) && isNear(i + 2)) sum += data[i + 3];
    }
    return sum;
  };
  return Object.keys(BACKDROPS).sort((a, b) => lost(a) - lost(b))[0];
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

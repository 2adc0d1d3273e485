// Convolves each colour of a photo with one kernel.
import * as ck from 'convkit';
import { latestWins } from '../latest.js';
import { decodePhoto, pixelsOf, scaledSize } from './photo.js';

const inTurn = latestWins(({ bitmap }) => bitmap.close());
let photo;
/** The photo as it was last shrunk to fit, since that takes longer than filtering it. */
let shrunk;

export async function openPhoto(file) {
  const opened = await inTurn(decodePhoto(file));
  photo?.bitmap.close();
  [photo, shrunk] = [opened, undefined];
  return { width: photo.width, height: photo.height, backdrop: photo.backdrop };
}

/** The whole photo within `size`. Like `partAt`, it gives the picture and the padding that it lacks. */
function fitted([width, height], margin) {
  const size = scaledSize(photo, Math.min(width / photo.width, height / photo.height, 1));
  if (shrunk?.width !== size[0] || shrunk.height !== size[1]) shrunk = pixelsOf(photo, size);
  return { original: shrunk, source: shrunk, padding: [margin, margin] };
}

/** The photo's own pixels from `corner` on. `source` has as much of a margin as the photo can give. */
function partAt(corner, size, margin) {
  const [x, y] = [photo.width, photo.height].map((side, axis) => {
    const length = Math.min(size[axis], side);
    const start = Math.min(Math.max(corner[axis], 0), side - length);
    const [before, after] = [start, side - start - length].map((room) => Math.min(room, margin));
    return { start, length, before, after };
  });
  const crop = (left, top, ...lengths) => pixelsOf(photo, lengths, [left, top, ...lengths]);
  const outer = ({ before, length, after }) => before + length + after;
  return {
    original: crop(x.start, y.start, x.length, y.length),
    source: crop(x.start - x.before, y.start - y.before, outer(x), outer(y)),
    padding: [y, x].map(({ before, after }) => [margin - before, margin - after]),
  };
}

export function filterPhoto({ view: { size, corner }, weights, offset }) {
  const side = Math.sqrt(weights.length);
  const margin = (side - 1) / 2;
  const { original, source, padding } = corner
    ? partAt(corner, size, margin)
    : fitted(size, margin);
  const filtered = new ImageData(original.width, original.height);
  const start = performance.now();
  ck.scope(() => {
    const image = ck.tensor(source.data, [source.height, source.width, 4], 'float32');
    // Alpha has no weights and a bias of 255. The half makes the cast round to the nearest.
    const kernel = ck.tensor(
      weights.flatMap((w) => [w, w, w, 0]),
      [side, side, 4, 1],
    );
    const bias = ck.tensor([offset + 0.5, offset + 0.5, offset + 0.5, 255], [4]);
    const padded = ck.pad(image, { padding, mode: 'replicate' });
    ck.depthwiseConv(padded, kernel, { bias }).cast('uint8').data(filtered.data);
  });
  return { original, filtered, ms: performance.now() - start };
}

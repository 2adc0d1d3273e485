// Runs a model on a photo, and draws its result where that is a picture or a mask.
import * as ck from 'convkit';
import { firstAccepted } from './inputs.js';
import { decodePhoto, pixelsOf, scaledSize } from './photo.js';
import { feederOf, SHORTEST_SIDE } from './picture-input.js';

/** Three floats for each pixel of a result this large take 1 GB. */
const MOST_PIXELS = 80e6;
const MASK_COLOUR = [0, 220, 130];
const MASK_OPACITY = 0.6;

/** The first output that covers an input of that size, as a view `[1, height, width, channels]`. */
function findMap(outputs, [height, width], layout) {
  const channelsLast = (y) => {
    if (y.shape.length === 3) return y.reshape([...y.shape, 1]);
    return layout === 'channelsFirst' ? y.permute([0, 2, 3, 1]) : y;
  };
  return Object.values(outputs)
    .filter(({ shape }) => shape[0] === 1 && [3, 4].includes(shape.length))
    .map(channelsLast)
    .find(({ shape: [, h, w] }) => {
      const isLarge = Math.min(h, w) >= Math.min(SHORTEST_SIDE, height, width);
      return isLarge && Math.abs(Math.log((h * width) / (w * height))) < 0.2;
    });
}

/** Tints `picture` where the one channel of `map` is high. Values beyond 0 to 1 are taken for logits. */
function drawMask(map, picture) {
  const isChance = ck.min(map).data()[0] >= 0 && ck.max(map).data()[0] <= 1.001;
  const alpha = ck.mul(isChance ? map : ck.sigmoid(map), MASK_OPACITY);
  const colour = ck.tensor([...MASK_COLOUR.map((byte) => byte / 255), 0], [4]);
  const tint = ck.add(colour, ck.mul(alpha, ck.tensor([0, 0, 0, 1], [4])));
  ck.toPixels(tint, { background: picture, into: picture });
}

/** Tints `picture` by the likeliest class of each pixel. Class 0, usually the background, stays clear. */
function drawClasses(map, picture) {
  const count = map.shape[3];
  const colours = Array.from({ length: count }, (_, label) => [
    ...[0, 2, 4].map((phase) => 0.5 + 0.5 * Math.cos(2.4 * label + phase)),
    label === 0 ? 0 : MASK_OPACITY,
  ]);
  const tint = ck.indexSelect(ck.tensor(colours.flat(), [count, 4]), ck.argmax(map), { axis: 0 });
  ck.toPixels(tint, { background: picture, into: picture, mode: 'nearest' });
}

/** Names the outputs that cannot be drawn, with the best entry of each that is a list of scores. */
function describe(outputs) {
  const texts = Object.entries(outputs).map(([name, y]) => {
    const isList = y.size > 1 && y.shape.includes(y.size);
    const best = isList ? `, largest at index ${ck.argmax(y.reshape([-1])).data()[0]}` : '';
    return `${name} [${y.shape.join(', ')}]${best}`;
  });
  return texts.join('; ');
}

function toPng({ data, width, height }) {
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext('2d').putImageData(new ImageData(data, width, height), 0, 0);
  return canvas.convertToBlob();
}

/** What a run at the least size that the model takes says of its result. */
function probe(model, feeder, photo) {
  const thumbnail = pixelsOf(photo, [1, 1]);
  return firstAccepted(feeder.usualSizes, (size) => {
    const map = findMap(model.run(feeder.inputs(thumbnail, size)), size, feeder.layout);
    const growth = map ? (map.shape[1] * map.shape[2]) / (size[0] * size[1]) : 1;
    return { size, growth, isPicture: map?.shape[3] === feeder.channels };
  });
}

/**
 * Runs at the photo's own size, as far as the model allows. A model that takes only some sizes gets
 * patches if it makes a picture, and else the photo resized. It reports `{ share }` as it goes.
 */
export async function runOnPhoto(model, request, report) {
  const photo = await decodePhoto(request.file);
  const feeder = feederOf(model, request);
  const { layout } = feeder;
  const least = probe(model, feeder, photo);
  const pixels = photo.width * photo.height * Math.max(least.growth, 1);
  const scale = Math.min(Math.sqrt(MOST_PIXELS / pixels), 1);
  const picture = pixelsOf(photo, scaledSize(photo, scale));
  const own = [picture.height, picture.width];
  const onProgress = ({ done, total, partial = 0 }) => report({ share: (done + partial) / total });

  function runExtended(whole, patch) {
    const inputs = feeder.inputs(picture, own, whole);
    const outputs = patch
      ? model.runPatches(inputs, { size: patch, layout, onProgress })
      : model.run(inputs, { onProgress });
    const crop = (map, axis) =>
      map.slice(axis + 1, 0, Math.ceil((map.shape[axis + 1] * own[axis]) / whole[axis]));
    const map = findMap(outputs, whole, layout);
    return { size: own, patch, outputs, map: map && [0, 1].reduce(crop, map) };
  }

  function runResized(size) {
    const outputs = model.run(feeder.inputs(picture, size), { onProgress });
    return { size, isResized: true, outputs, map: findMap(outputs, size, layout) };
  }

  const atLeastAPatch = own.map((side, axis) => Math.max(side, least.size[axis]));
  const sizes = feeder.isFixed && least.isPicture ? [] : feeder.sizesFor(picture);
  const attempts = [
    ...sizes.map((size) => () => (feeder.isFixed ? runResized : runExtended)(size)),
    () => (least.isPicture ? runExtended(atLeastAPatch, least.size) : runResized(least.size)),
  ];

  const { drawn, ...result } = ck.scope(() => {
    const start = performance.now();
    const { outputs, map, ...how } = firstAccepted(attempts, (attempt) => attempt());
    const about = { ...how, isShrunk: scale < 1, ms: performance.now() - start };
    if (!map) return { ...about, outputs: describe(outputs) };
    const values = map.dtype === 'float32' ? map : map.cast('float32');
    if (map.shape[3] === feeder.channels) {
      return { ...about, kind: 'picture', drawn: ck.toPixels(values, feeder.scaling) };
    }
    (map.shape[3] === 1 ? drawMask : drawClasses)(values, picture);
    return { ...about, kind: 'mask', drawn: picture };
  });
  return { ...result, png: drawn && (await toPng(drawn)) };
}

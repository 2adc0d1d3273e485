// Runs a model on a photo, and draws its result where that is a picture or a mask.
import * as ck from 'convkit';
import { firstAccepted, makeInputs } from './inputs.js';
import { decodePhoto, pixelsOf, scaledSize } from './photo.js';

/** The page's choices of pixel values, as options of `fromPixels`. `toPixels` undoes them. */
const RANGES = {
  unit: {},
  signed: { mean: [0.5], std: [0.5] },
  imagenet: { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] },
  bytes: { std: [1 / 255] },
};
/** A network that halves its input several times needs sides that one of these divides. */
const SIDE_MULTIPLES = [1, 8, 32, 64, 128];
/** Three floats for each pixel of a result this large take 1 GB. */
const MOST_PIXELS = 80e6;
/** An output with a shorter side than this is taken for a list, such as scores or boxes. */
const SHORTEST_SIDE = 16;
const MASK_COLOUR = [0, 220, 130];
const MASK_OPACITY = 0.6;

const HEIGHT_AXIS = { channelsFirst: 2, channelsLast: 1 };
const CHANNEL_AXIS = { channelsFirst: 1, channelsLast: 3 };
const sidesOf = (shape, layout) => shape.slice(HEIGHT_AXIS[layout], HEIGHT_AXIS[layout] + 2);

/** The model's first input of four axes and one or three channels, with its layout. */
export function pictureInputOf(model) {
  for (const input of model.inputs.filter(({ shape }) => shape?.length === 4)) {
    const layout = Object.keys(CHANNEL_AXIS).find((each) =>
      [1, 3].includes(input.shape[CHANNEL_AXIS[each]]),
    );
    if (layout) return { ...input, layout, channels: input.shape[CHANNEL_AXIS[layout]] };
  }
  return undefined;
}

/** The first output that covers the input `x`, as `[1, height, width, channels]`. */
function findMap(outputs, x, layout) {
  const [height, width] = sidesOf(x.shape, layout);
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
    })
    ?.cast('float32');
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

/**
 * Runs at the photo's own size, as far as the model allows. `settings` are those of the page's
 * fields, which give the other inputs. It reports `{ share }` as it goes.
 */
export async function runOnPhoto(model, { file, range, settings }, report) {
  const photo = await decodePhoto(file);
  const input = pictureInputOf(model);
  const { layout, channels } = input;
  const declared = sidesOf(input.shape, layout);
  const scaling = RANGES[input.dtype === 'uint8' ? 'bytes' : range];
  if (scaling.mean?.length > channels) throw new Error("ImageNet's values are for colour models.");

  function run(picture, size, onProgress) {
    const options = { ...scaling, layout, size, antialias: true };
    const x = ck.fromPixels(picture, { ...options, channels: channels === 1 ? 'gray' : 'rgb' });
    const given = (input.dtype === 'uint8' ? ck.round(x) : x).cast(input.dtype);
    const inputs = { ...makeInputs(model.inputs, settings), [input.name]: given };
    const outputs = model.run(inputs, { onProgress });
    return { size, outputs, map: findMap(outputs, x, layout) };
  }

  /** The size in the page's field is known to suit the model, so a run at it shows how much it enlarges. */
  function growth() {
    const size = sidesOf(
      settings[model.inputs.findIndex((each) => each.name === input.name)].shape,
      layout,
    );
    const { map } = run(pixelsOf(photo, [1, 1]), size);
    return map ? Math.max((map.shape[1] * map.shape[2]) / (size[0] * size[1]), 1) : 1;
  }

  const isFixed = declared.every((side) => typeof side === 'number');
  const pixels = photo.width * photo.height * (isFixed ? 1 : ck.scope(growth));
  const scale = Math.min(Math.sqrt(MOST_PIXELS / pixels), 1);
  const picture = pixelsOf(photo, scaledSize(photo, scale));
  const sizes = SIDE_MULTIPLES.map((multiple) =>
    [picture.height, picture.width].map((side, axis) =>
      typeof declared[axis] === 'number' ? declared[axis] : multiple * Math.ceil(side / multiple),
    ),
  );
  const onProgress = ({ done, total, partial = 0 }) => report({ share: (done + partial) / total });

  const { drawn, ...result } = ck.scope(() => {
    const start = performance.now();
    const { size, outputs, map } = firstAccepted(sizes, (each) => run(picture, each, onProgress));
    const about = { size, isFixed, isShrunk: scale < 1, ms: performance.now() - start };
    if (!map) return { ...about, outputs: describe(outputs) };
    if (map.shape[3] === channels) {
      return { ...about, kind: 'picture', drawn: ck.toPixels(map, scaling) };
    }
    (map.shape[3] === 1 ? drawMask : drawClasses)(map, picture);
    return { ...about, kind: 'mask', drawn: picture };
  });
  return { ...result, png: drawn && (await toPng(drawn)) };
}

// Finds the input at which a model takes a picture, and feeds it a photo.
import * as ck from 'convkit';
import { guessSettings, makeInputs, USUAL_SIDES } from './inputs.js';

/** The page's choices of pixel values, as options of `fromPixels`. `toPixels` undoes them. */
const RANGES = {
  unit: {},
  signed: { mean: [0.5], std: [0.5] },
  imagenet: { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] },
  bytes: { std: [1 / 255] },
};
/** A network that halves its input several times needs sides that one of these divides. */
const SIDE_MULTIPLES = [1, 8, 32, 64, 128];
/** A tensor with a shorter side than this is taken for a list, such as a state, scores or boxes. */
export const SHORTEST_SIDE = 16;
/** A spectrogram has the shape of a grey picture, so only its names give it away. */
const SOUND = /audio|wav|mel|spec|mfcc|freq|time|sample/i;

const AXES = { channelsFirst: [1, 2, 3], channelsLast: [3, 1, 2] };
const isFixed = (size) => typeof size === 'number';

/** The picture that the model takes, if all its other inputs are small settings. */
export function pictureInputOf({ inputs }) {
  const [guess] = guessSettings(inputs);
  const [input, ...others] = inputs.filter((_, i) => guess[i].shape.length > 2 || !guess[i].values);
  if (others.length > 0 || input?.shape?.length !== 4 || input.shape[0] > 1) return undefined;
  for (const [layout, axes] of Object.entries(AXES)) {
    const [channels, ...sides] = axes.map((axis) => input.shape[axis]);
    if (sides.some((side) => isFixed(side) && side < SHORTEST_SIDE)) continue;
    if (channels === 3 || (channels === 1 && !SOUND.test([input.name, ...sides].join()))) {
      return { ...input, layout, channels, sides, isFixed: sides.some(isFixed) };
    }
  }
  return undefined;
}

/** The ways to give a picture to `model`. `settings` are those of the page's fields for the other inputs. */
export function feederOf(model, { range, settings }) {
  const input = pictureInputOf(model);
  const { layout, channels, sides } = input;
  const scaling = RANGES[input.dtype === 'uint8' ? 'bytes' : range];
  if (scaling.mean?.length > channels) throw new Error("ImageNet's values are for colour models.");
  const declaredOr = (size) => sides.map((side, axis) => (isFixed(side) ? side : size[axis]));
  return {
    ...input,
    scaling,

    /** The usual sizes that the model may take, the smallest first. */
    usualSizes: USUAL_SIDES.picture
      .toSorted((a, b) => a - b)
      .filter((side) => side >= 64)
      .map((side) => declaredOr([side, side])),

    /** The sizes that the model may take and that are nearest to the picture's proportions. */
    sizesFor({ height, width }) {
      const own = [height, width];
      const fixed = sides.findIndex(isFixed);
      const wanted = own.map((side) => (fixed < 0 ? side : (side * sides[fixed]) / own[fixed]));
      return SIDE_MULTIPLES.map((m) => declaredOr(wanted.map((side) => m * Math.ceil(side / m))));
    },

    /** The model's inputs, with the picture resized to `size`, and then extended to `whole`. */
    inputs(picture, size, whole = size) {
      const options = { ...scaling, layout, size, antialias: true };
      let x = ck.fromPixels(picture, { ...options, channels: channels === 1 ? 'gray' : 'rgb' });
      const padding = size.map((side, axis) => [0, whole[axis] - side]);
      if (padding.flat().some(Boolean)) x = ck.pad(x, { layout, padding, mode: 'replicate' });
      if (input.dtype !== 'float32')
        x = (input.dtype === 'uint8' ? ck.round(x) : x).cast(input.dtype);
      return { ...makeInputs(model.inputs, settings), [input.name]: x };
    },
  };
}

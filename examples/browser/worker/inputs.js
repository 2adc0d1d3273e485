// Makes up the inputs of a model that the page knows nothing about. A setting is an input's
// `{ shape, values }`. The values repeat to fill the tensor, and without any it is random.
import * as ck from 'convkit';

/** The usual sides of a signal, a picture and a volume, the likeliest first. */
export const USUAL_SIDES = {
  signal: [16_000, 512, 256, 1024, 2048, 4096, 44_100, 128, 64],
  picture: [256, 224, 320, 384, 512, 640, 128, 96, 64, 32, 28, 299, 257, 513, 572],
  volume: [64, 96, 128, 32],
};
/** A float input with more elements than this is taken for data, and not for a setting. */
const FEW_ELEMENTS = 8;

const isDynamic = (size) => typeof size !== 'number';
const shapeOf = (input) => input.shape ?? [1, 3, '?', '?'];
const sizeOf = (shape) => shape.reduce((product, size) => product * size, 1);

function guessShape(input, side, batchName) {
  const shape = shapeOf(input);
  return shape.map((size, axis) => {
    if (!isDynamic(size)) return size;
    if (axis === 0 || size === batchName || /batch/i.test(size)) return 1;
    return axis === 1 && shape.length === 4 && isDynamic(shape[3]) ? 3 : side;
  });
}

/** Undefined for data, which is random and gets no field on the page. */
function guessValues({ name, dtype }, shape, mainShape) {
  if (dtype.includes('float') && sizeOf(shape) > FEW_ELEMENTS) return undefined;
  if (dtype === 'uint8' && shape.length > 2) return undefined;
  if (/^sr$|sampl\w*rate/i.test(name)) return [16_000];
  if (/size|shape/i.test(name)) return mainShape.slice(-sizeOf(shape));
  if (/len/i.test(name)) return mainShape.slice(-1);
  return dtype.includes('float') && !/scale/i.test(name) ? [] : [1];
}

/** The settings to try, the likeliest first. The input with the most axes sets the kind of size. */
export function guessSettings(inputs) {
  const rank = Math.max(...inputs.map((input) => shapeOf(input).length));
  const sides = USUAL_SIDES[rank > 4 ? 'volume' : rank === 4 ? 'picture' : 'signal'];
  const main = inputs.findIndex((input) => rank < 4 || shapeOf(input).length === rank);
  const batchName = inputs[main]?.shape?.[0] === '?' ? undefined : inputs[main]?.shape?.[0];
  // A dynamic axis of another input either follows the main one's, or is a batch, as in a state.
  const guesses = sides.flatMap((side) =>
    [side, 1].map((otherSide) => {
      const shapes = inputs.map((each, i) =>
        guessShape(each, i === main ? side : otherSide, batchName),
      );
      return shapes.map((shape, i) => ({
        shape,
        values: guessValues(inputs[i], shape, shapes[main]),
      }));
    }),
  );
  return [...new Map(guesses.map((guess) => [JSON.stringify(guess), guess])).values()];
}

/** Tensors by name, for each of `inputs` that has a setting. */
export function makeInputs(inputs, settings) {
  const make = ({ dtype }, seed) => {
    const { shape, values } = settings[seed];
    if (!values?.length) {
      return ck.randomUniform(shape, { seed, high: dtype === 'uint8' ? 256 : 1 }).cast(dtype);
    }
    const repeats = ck.ones([sizeOf(shape) / values.length, 1], 'float64');
    return ck
      .mul(repeats, ck.tensor(Float64Array.from(values)))
      .reshape(shape)
      .cast(dtype);
  };
  const made = inputs.map((input, i) => settings[i] && [input.name, make(input, i)]);
  return Object.fromEntries(made.filter(Boolean));
}

/** Gives `attempt`'s result for the first candidate that the model takes, or throws the first refusal. */
export function firstAccepted(candidates, attempt) {
  let refusal;
  for (const candidate of candidates) {
    try {
      return ck.scope(() => attempt(candidate));
    } catch (error) {
      if (error.code !== 'invalid-argument') throw refusal ?? error;
      refusal ??= error;
    }
  }
  throw refusal;
}

// Quantises a model on a photo, and compares it with what it was.
import * as ck from 'convkit';
import { firstAccepted } from './inputs.js';
import { decodePhoto, pixelsOf, scaledSize } from './photo.js';
import { feederOf } from './picture-input.js';
import { bestTimes } from './timing.js';

/** A model that takes any size gets the photo with no longer a side than this. */
const LONGEST_SIDE = 512;

/** The worst output's root mean square error, as a share of its own. NaN if none can be compared. */
function errorOf(before, after) {
  const errors = Object.entries(before)
    .filter(([name, y]) => y.dtype.includes('float') && `${y.shape}` === `${after[name].shape}`)
    .map(([name, y]) => {
      const [wanted, got] = [y, after[name]].map((each) => each.cast('float64'));
      const [error, size] = [ck.sub(got, wanted), wanted].map((each) => ck.norm(each).data()[0]);
      return error === 0 ? 0 : error / size;
    });
  return errors.length > 0 ? Math.max(...errors) : NaN;
}

/** Gives the `file`, its `error`, and the `bytes` and `ms` before and after. */
export async function quantizeOnPhoto(model, request) {
  const photo = await decodePhoto(request.file);
  const feeder = feederOf(model, request);
  const scale = feeder.isFixed
    ? 1
    : Math.min(LONGEST_SIDE / Math.max(photo.width, photo.height), 1);
  const picture = pixelsOf(photo, scaledSize(photo, scale));
  return ck.scope(() => {
    const sizes = [...feeder.sizesFor(picture), ...feeder.usualSizes];
    const { size, inputs, outputs } = firstAccepted(sizes, (size) => {
      const inputs = feeder.inputs(picture, size);
      return { size, inputs, outputs: model.run(inputs) };
    });
    const quantized = model.quantize([inputs]);
    const file = new Blob([quantized.save()]);
    return {
      file,
      size,
      error: errorOf(outputs, quantized.run(inputs)),
      bytes: [model.save().length, file.size],
      ms: [model, quantized].map((each) => bestTimes(each, inputs).ms),
    };
  });
}

// The jobs of the model panel. A worker opens one model, and then does one of the others.
import * as ck from 'convkit';
import { download } from '../download.js';
import { firstAccepted, guessSettings, makeInputs } from './inputs.js';
import { pictureInputOf } from './picture-input.js';
import { runOnPhoto } from './picture-model.js';
import { quantizeOnPhoto } from './quantize.js';
import { bestTimes } from './timing.js';

let model;

/** The path of the external data whose absence `error` reports, if it does. */
const missingPath = ({ code, message }) =>
  code === 'load-failed' ? /in the file '(.*)': pass/s.exec(message)?.[1] : undefined;

/**
 * Loads `file`, or the sample at `url`. Gives `{ missing }`, a path, if the model needs external data
 * that is not among `others`. A browser hides a file's folder, so those match by name alone.
 */
export async function openModel({ file, url, others = [] }) {
  const source = file ?? (await download(url, 'the model'));
  const externalData = Object.fromEntries(others.map((other) => [other.name, other]));
  const unused = new Set(others);
  for (;;) {
    try {
      model = await ck.loadModel(source, { externalData });
      const { inputs } = model;
      return { inputs, guess: guessSettings(inputs)[0], picture: pictureInputOf(model)?.name };
    } catch (error) {
      const missing = missingPath(error);
      if (!missing) throw error;
      const match = [...unused].find(({ name }) => name === missing.split('/').at(-1));
      if (!match) return { missing };
      externalData[missing] = match;
      unused.delete(match);
    }
  }
}

export function timeModel(settings) {
  return ck.scope(() => ({ settings, ...bestTimes(model, makeInputs(model.inputs, settings)) }));
}

export function timeModelAtUsualSizes() {
  return firstAccepted(guessSettings(model.inputs), timeModel);
}

export function runModelOnPhoto(request, report) {
  return runOnPhoto(model, request, report);
}

export function quantizeModel(request) {
  return quantizeOnPhoto(model, request);
}

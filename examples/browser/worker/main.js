// Runs the page's jobs. Each takes one argument, and a function to report its progress with.
import * as ck from 'convkit';
import { exportNetwork, readDrawing, stopTraining, train } from './digits.js';
import { filterPhoto, openPhoto } from './filter.js';
import {
  openModel,
  quantizeModel,
  runModelOnPhoto,
  timeModel,
  timeModelAtUsualSizes,
} from './model.js';

const JOBS = {
  info: ck.info,
  openPhoto,
  filterPhoto,
  train,
  stopTraining,
  readDrawing,
  exportNetwork,
  openModel,
  timeModel,
  timeModelAtUsualSizes,
  runModelOnPhoto,
  quantizeModel,
};

/** An error's message for a visitor, who has called no function and asked for no bytes. */
function explain({ name, code, message }) {
  if (code === 'out-of-memory' || name === 'RangeError') {
    return 'That needs more memory than this browser gives. Try something smaller.';
  }
  if (name !== 'ConvkitError') return message;
  const cause = message.replace(/^\w+: /, '');
  const lead = code === 'invalid-argument' ? 'The model does not take that input.\nDetails: ' : '';
  return `${lead}${cause[0].toUpperCase()}${cause.slice(1)}.`;
}

self.onmessage = async ({ data: { id, job, argument } }) => {
  try {
    await ck.init();
    const result = await JOBS[job](argument, (progress) => self.postMessage({ id, progress }));
    self.postMessage({ id, result });
  } catch (error) {
    const { name, code } = error;
    self.postMessage({ id, error: { name, code, message: explain(error) } });
  }
};

// Runs the page's jobs. Each takes one argument, and a function to report its progress with.
import * as ck from 'convkit';
import { exportNetwork, readDrawing, stopTraining, train } from './digits.js';
import { filterPhoto, openPhoto } from './filter.js';
import { openModel, runModelOnPhoto, timeModel, timeModelAtUsualSizes } from './model.js';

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
};

self.onmessage = async ({ data: { id, job, argument } }) => {
  try {
    await ck.init();
    const result = await JOBS[job](argument, (progress) => self.postMessage({ id, progress }));
    self.postMessage({ id, result });
  } catch ({ message, code }) {
    self.postMessage({ id, error: { message, code } });
  }
};

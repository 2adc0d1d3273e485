// onnxruntime-node on a whole network. It must not share a process with ONNX Runtime Web.
import * as ort from 'onnxruntime-node';
import { prepareSession } from './ort-session.js';

let intraOpNumThreads;

export function start(threads) {
  intraOpNumThreads = threads;
  return ort.env.versions.node;
}

export const prepare = (layer) =>
  prepareSession(ort, layer, { executionProviders: ['cpu'], intraOpNumThreads });

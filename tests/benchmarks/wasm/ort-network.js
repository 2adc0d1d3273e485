// ONNX Runtime Web on a whole network.
import * as ort from 'onnxruntime-web';
import { prepareSession } from './ort-session.js';

export { start } from './ort.js';

export const prepare = (layer) => prepareSession(ort, layer, { executionProviders: ['wasm'] });

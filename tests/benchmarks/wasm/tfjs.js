// TF.js as a contender: its wasm back end, channels last, with the weights kept as tensors.
import { SEED, isPool, steps, unsupported, values } from '../lib/layers.js';

const PACKAGES = new URL('../node_modules/@tensorflow/', import.meta.url);
let tf;

function loadScript(path) {
  return new Promise((onload, onerror) => {
    document.head.append(
      Object.assign(document.createElement('script'), { src: PACKAGES + path, onload, onerror }),
    );
  });
}

export async function start(threads) {
  await loadScript('tfjs-core/dist/tf-core.min.js');
  await loadScript('tfjs-backend-wasm/dist/tf-backend-wasm.js');
  tf = globalThis.tf;
  tf.enableProdMode();
  tf.wasm.setWasmPaths(`${PACKAGES}tfjs-backend-wasm/dist/`);
  tf.env().set('WASM_HAS_MULTITHREAD_SUPPORT', threads > 1);
  tf.wasm.setThreadsCount(threads);
  if (!(await tf.setBackend('wasm'))) throw new Error('the wasm back end did not start');
  return tf.version_core;
}

/** A 1D layer runs as a 2D one of height 1, as `tf.conv1d` does. */
function lifted(layer) {
  const flat = layer.kernel.length === 1;
  const sizes = (list, at = 0) => (flat ? list.toSpliced(at, 0, 1) : list);
  const each = (number) => sizes(layer.kernel.map(() => number));
  const { input, output, kernel, stride, dilation } = layer;
  return {
    sizes,
    input: sizes(input, 1),
    output: sizes(output, 1),
    kernel: sizes(kernel),
    strides: each(stride),
    dilations: each(dilation),
  };
}

function operatorOf(step, weights) {
  const { op, groups, weight, seed } = step;
  const { sizes, output, kernel, strides, dilations } = lifted(step);
  const volume = kernel.length === 3;
  if (isPool(step)) return (x) => tf[volume ? `${op}3d` : op](x, kernel, strides, 'same');
  const depthwise = op === 'depthwiseConv';
  if (depthwise ? volume : groups > 1) throw unsupported('no grouped or 3D depthwise convolution');
  const shape = depthwise ? [...kernel, groups, weight.at(-1) / groups] : sizes(weight);
  const w = tf.tensor(values(weight, seed), shape);
  weights.push(w);
  if (op === 'convTranspose') {
    return (x) => tf[volume ? 'conv3dTranspose' : 'conv2dTranspose'](x, w, output, strides, 'same');
  }
  if (volume) return (x) => tf.conv3d(x, w, strides, 'same', 'NDHWC', dilations);
  return (x) =>
    tf[depthwise ? 'depthwiseConv2d' : 'conv2d'](x, w, strides, 'same', 'NHWC', dilations);
}

export function prepare(layer) {
  const weights = [];
  const operators = steps(layer).map((step) => operatorOf(step, weights));
  const data = values(layer.input, SEED.input);
  const { input } = lifted(layer);
  const compute = () => operators.reduce((x, operator) => operator(x), tf.tensor(data, input));
  return {
    run() {
      // `tidy` searches what it is given back for tensors, element by element: keep the array out.
      const y = tf.tidy(compute);
      const result = y.dataSync();
      y.dispose();
      return result;
    },
    results: (last) => [last],
    dispose: () => tf.dispose(weights),
  };
}

// Who races in each suite, and the targets.
import { isBackward, isPool } from './layers.js';

const forward = (layer) => !isBackward(layer);
const volume = (layer) => layer.kernel.length === 3;
const layouts = (...names) => names.map((layout) => ({ layout }));

/**
 * A variant of convkit has `algorithm`, `layout` (`channelsFirst`), `oneShot` (no prepared operator
 * and no `out`) and, in JavaScript, `copy`: `into` writes a typed array to the input and reads the
 * result into another, `fresh` reads it into a new one, and without it tensors stay in the heap.
 */
const ours = (label, variant, races) => ({
  label,
  library: 'convkit',
  variants: () => [variant],
  races,
});

/** A peer with several variants is credited with the fastest. */
const peer = (label, library, races, more) => ({
  label,
  library,
  races,
  peer: true,
  variants: () => [{}],
  ...more,
});

const onnx = async (layer) => (await import('../models/onnx.js')).onnxModel(layer);
const tflite = async (layer) => (await import('../models/tflite.js')).tfliteModel(layer);

const pytorch = peer('PyTorch', 'pytorch', isBackward, {
  variants: () => layouts('channelsLast', 'channelsFirst'),
});
const ort = peer('ONNX Runtime Web', 'ort', forward, { model: onnx });

function convkit(base) {
  return {
    convkit: ours('convkit', base),
    direct: ours("'direct'", { ...base, algorithm: 'direct' }),
    winograd: ours("'winograd'", { ...base, algorithm: 'winograd' }),
    oneShot: ours('one-shot', { ...base, oneShot: true }, forward),
    channelsFirst: ours('channels-first', { ...base, layout: 'channelsFirst' }),
  };
}

const javascript = {
  ...convkit({ copy: 'fresh' }),
  // The JavaScript peers return a new array. PyTorch copies nothing, and reuses its memory.
  convkit: {
    ...ours('convkit'),
    variants: (layer) => [{ copy: forward(layer) ? 'fresh' : 'into' }],
  },
  reused: ours('into a reused array', { copy: 'into' }, forward),
  resident: ours('no copies', {}),
};

export const CONTENDERS = {
  native: {
    ...convkit({}),
    xnnpack: ours("'xnnpack'", { algorithm: 'xnnpack' }),
    // oneDNN chooses a convolution's formats, but a pool takes the one that it is given.
    onednn: peer('oneDNN', 'onednn', forward, {
      variants: (layer) => (isPool(layer) ? layouts('channelsLast', 'blocked') : [{}]),
    }),
    libxnnpack: peer('XNNPACK', 'xnnpack', forward),
    pytorch,
  },
  chromium: {
    ...javascript,
    ort,
    litert: peer('LiteRT.js', 'litert', forward, { model: tflite, mayTakeSeconds: volume }),
    tfjs: peer('TF.js', 'tfjs', forward, { mayTakeSeconds: volume }),
    pytorch: { ...pytorch, label: 'native PyTorch' },
  },
  node: { ...javascript, ort },
};

/** The least geometric mean of (fastest peer's time / convkit's) on one thread. */
export const TARGETS = {
  native: { '2d': 1.25, '1d': 1, '3d': 1.4, pool: 1.1, backward: 1.5, worst: 0.95 },
  chromium: { '2d': 1.9, '1d': 2, '3d': 3.8, pool: 1.6, backward: 1 / 1.5, worst: 1.2 },
  node: { '2d': 1, '1d': 1, '3d': 1, pool: 1 },
};

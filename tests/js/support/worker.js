// Models and a scenario for the tests of convkit/worker. Portable to a browser.
import { onnx } from './onnx.js';

/** A model whose every layer doubles a signal `x`, to give `y`. */
export function doubler(layers = 1) {
  const name = (i) => (i === 0 ? 'x' : i === layers ? 'y' : `t${i}`);
  return onnx({
    inputs: { x: [1, 1, 'length'] },
    outputs: { y: [1, 1, 'length'] },
    weights: { w: { shape: [1, 1, 3], data: [0, 2, 0] } },
    nodes: Array.from({ length: layers }, (_, i) => [
      'Conv',
      `${name(i)} w`,
      name(i + 1),
      { pads: [1, 1] },
    ]),
  });
}

/** A model that gives `x` back as `y`, and takes many minutes for half a million samples. */
export function slowIdentity() {
  const [taps, layers] = [2 ** 12 + 1, 3000];
  const name = (i) => (i === 0 ? 'x' : i === layers ? 'y' : `t${i}`);
  const data = Array.from({ length: taps }, (_, i) => Number(2 * i + 1 === taps));
  return onnx({
    inputs: { x: [1, 1, 'length'] },
    outputs: { y: null },
    weights: { w: { shape: [1, 1, taps], data } },
    nodes: Array.from({ length: layers }, (_, i) => [
      'Conv',
      `${name(i)} w`,
      name(i + 1),
      { auto_pad: 'SAME_UPPER' },
    ]),
  });
}

/**
 * Aborts a run before it is sent, one that waits, and one that has begun. The last two would each
 * take many minutes, so the run after them ends in time only if they were really stopped.
 */
export async function abortScenario(spawnModel, options) {
  const model = await spawnModel(slowIdentity(), options);
  const long = { x: { data: new Float32Array(2 ** 19), shape: [1, 1, 2 ** 19] } };
  const [begun, waiting] = [new AbortController(), new AbortController()];
  const runs = [
    model.run(long, { signal: AbortSignal.abort() }),
    model.run(long, { signal: begun.signal, onProgress: () => begun.abort() }),
    model.run(long, { signal: waiting.signal }),
  ].map((run) => run.catch((error) => error.code));
  waiting.abort();
  const next = model.run({ x: { data: [2], shape: [1, 1, 1] } });
  const giveUp = setTimeout(() => model.dispose(), 60_000);
  try {
    return { codes: await Promise.all(runs), next: [...(await next).y.data] };
  } finally {
    clearTimeout(giveUp);
    model.dispose();
  }
}

// Trains a keyword spotter on whistles that it makes itself, saves it as ONNX, and streams new sound
// through that file. The network is two convolutions and a GRU.
//
//   npm run keywords [-- --out out/keywords.onnx]
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { parseArgs } from 'node:util';
import * as ck from 'convkit';
import { runExample, showProgress } from './lib/terminal.js';
import { FRAME, RATE, whistles, WORDS } from './lib/whistles.js';

const [FILTERS, CHANNELS, HIDDEN] = [16, 24, 32];
const [STEPS, BATCH, CLIP_SECONDS] = [400, 16, 2];
const BLOCK = 256;

function createParameters() {
  const gates = (inputs, seed) => ck.randomNormal([3 * HIDDEN, inputs], { seed, std: 0.15 });
  return {
    filters: ck.heNormal([48, 1, FILTERS], { seed: 1 }),
    frames: ck.heNormal([10, FILTERS, CHANNELS], { seed: 2 }),
    weightIh: gates(CHANNELS, 3),
    weightHh: gates(HIDDEN, 4),
    biasIh: ck.zeros([3 * HIDDEN]),
    head: ck.heNormal([HIDDEN, WORDS.length + 1], { seed: 5 }),
    bias: ck.zeros([WORDS.length + 1]),
  };
}

/** From `[batch, samples, 1]` to each frame's scores: first that of no word, and then the words'. */
function forward({ filters, frames, head, bias, ...gates }, sound) {
  const bands = ck.abs(ck.conv(sound, filters, { stride: FRAME / 10, padding: 'causal' }));
  const features = ck.conv(bands, frames, { stride: 10, padding: 'causal', activation: 'relu' });
  return ck.add(ck.matmul(ck.gru(features, gates).output, head), bias);
}

function train(parameters) {
  const optimizer = ck.adam(parameters);
  for (let step = 1; step <= STEPS; step++) {
    const { sound, labels } = whistles(BATCH, CLIP_SECONDS, step);
    optimizer.learningRate = 0.02 * (1 - (step - 1) / STEPS);
    ck.scope(() => {
      const [x, y] = [ck.tensor(sound).reshape([BATCH, -1, 1]), ck.tensor(labels)];
      const loss = () => ck.crossEntropy(forward(parameters, x).reshape([labels.length, -1]), y);
      const { value, grads } = ck.valueAndGrad(loss, parameters);
      optimizer.step(grads);
      showProgress(step / STEPS, `loss ${value.data()[0].toFixed(4)}`);
    });
  }
}

/** The words that the model hears. One counts when it has been the likeliest for three frames. */
function listen(model, sound) {
  const stream = model.stream({ axis: 1, maxBlock: BLOCK });
  const heard = [];
  let [last, held] = [0, 0];
  for (let start = 0; start < sound.length; start += BLOCK) {
    const block = sound.subarray(start, start + BLOCK);
    const push = () => stream.push({ sound: ck.tensor(block, [1, block.length, 1]) }).scores;
    for (const label of ck.scope(() => ck.argmax(push()).cast('int32').data())) {
      [last, held] = [label, label === last ? held + 1 : 1];
      if (label > 0 && held === 3) heard.push(WORDS[label - 1]);
    }
  }
  stream.dispose();
  return heard;
}

await runExample('keywords', async () => {
  const options = { out: { type: 'string', default: 'out/keywords.onnx' } };
  const { out } = parseArgs({ options }).values;
  await ck.init();
  const parameters = createParameters();
  train(parameters);

  const traced = ck.trace(
    ({ sound }) => ({ scores: forward(parameters, sound) }),
    { sound: ck.zeros([1, RATE, 1]) },
    { parameters, inputShapes: { sound: [1, 'samples', 1] } },
  );
  await mkdir(dirname(out), { recursive: true });
  await writeFile(out, traced.save());
  console.log(`wrote ${out}`);

  const [model, seconds] = [await ck.loadModel(out), 10];
  const { sound, words } = whistles(1, seconds, 0);
  const start = performance.now();
  const heard = listen(model, sound);
  const speed = (1000 * seconds) / (performance.now() - start);
  console.log(`whistled: ${words.join(' ')}\nheard:    ${heard.join(' ')}`);
  console.log(`${speed.toFixed(0)} times real time, in blocks of ${BLOCK} samples`);
});

// Filters a WAV file block by block through a stream, as an audio callback would.
//
//   npm run filter-wav -- sound.wav [--model model.onnx] [--out out/filtered.wav]
//
// The model takes and gives [1, 1, samples], and each channel gets a stream of its own. Without a
// model, the filter is a low-pass at 1 kHz.
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { parseArgs } from 'node:util';
import * as ck from 'convkit';
import wavefile from 'wavefile';
import { runExample } from './lib/terminal.js';

const BLOCK = 128;
const TAPS = 255;
const CUTOFF_HZ = 1000;

/** A sinc under a Hann window, as a model for signals of any length. */
function lowPass(rate) {
  const taps = Array.from({ length: TAPS }, (_, i) => {
    const t = i - (TAPS - 1) / 2;
    const sinc =
      t === 0
        ? (2 * CUTOFF_HZ) / rate
        : Math.sin((2 * Math.PI * CUTOFF_HZ * t) / rate) / (Math.PI * t);
    return sinc * Math.cos((Math.PI * t) / TAPS) ** 2;
  });
  const kernel = ck.tensor(taps, [1, 1, TAPS]);
  return ck.trace(
    ({ x }) => ({ y: ck.conv(x, kernel, { layout: 'channelsFirst', padding: 'same' }) }),
    { x: ck.zeros([1, 1, BLOCK]) },
    { inputShapes: { x: [1, 1, 'samples'] } },
  );
}

function filter(model, samples) {
  const [[{ name: input }], [{ name: output }]] = [model.inputs, model.outputs];
  const stream = model.stream({ axis: 2 });
  const parts = [];
  for (let start = 0; start < samples.length; start += BLOCK) {
    const block = samples.subarray(start, start + BLOCK);
    // The first blocks give fewer samples, by the stream's delay, and `flush` gives those back.
    parts.push(
      ck.scope(() =>
        stream.push({ [input]: ck.tensor(block, [1, 1, block.length]) })[output].data(),
      ),
    );
  }
  parts.push(ck.scope(() => stream.flush()[output].data()));
  const { delay } = stream;
  stream.dispose();
  return { delay, filtered: parts.flatMap((part) => [...part]) };
}

await runExample('filter-wav', async () => {
  const options = {
    model: { type: 'string' },
    out: { type: 'string', default: 'out/filtered.wav' },
  };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  if (positionals.length !== 1) throw new Error('name one WAV file');
  const wav = new wavefile.WaveFile(await readFile(positionals[0]));
  wav.toBitDepth('32f');
  const { numChannels, sampleRate } = wav.fmt;
  const samples = wav.getSamples(false, Float32Array);
  const channels = numChannels === 1 ? [samples] : samples;

  await ck.init({ threads: 1 });
  const model = values.model ? await ck.loadModel(values.model) : lowPass(sampleRate);
  const start = performance.now();
  const results = channels.map((channel) => filter(model, channel));
  const speed = (1000 * channels[0].length) / sampleRate / (performance.now() - start);
  console.log(`${speed.toFixed(0)} times real time, with a delay of ${results[0].delay} samples`);

  wav.fromScratch(
    numChannels,
    sampleRate,
    '32f',
    results.map(({ filtered }) => filtered),
  );
  await mkdir(dirname(values.out), { recursive: true });
  await writeFile(values.out, wav.toBuffer());
  console.log(`wrote ${values.out}`);
});

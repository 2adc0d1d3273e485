// Segments a head scan with a 3D network, such as brainchop's MeshNet, and draws slices of it.
//
//   npm run segment -- model.onnx scan.nii.gz [--size 256] [--patch 96] [--out out/segments.png]
//
// The network takes [1, 1, depth, height, width] with values from 0 to 1, and gives a score for each
// class and voxel. The head is sampled at --size voxels a side, whatever size the file declares. A
// network that needs much memory runs band by band, by itself. One with statistics over its whole
// input cannot: --patch runs that on overlapping cubes of this side.
import { parseArgs } from 'node:util';
import { spawnModel } from 'convkit/worker';
import sharp from 'sharp';
import { savePng } from './lib/pictures.js';
import { runExample, showProgress } from './lib/terminal.js';
import { conform, readVolume } from './lib/volume.js';

const COLOURS = [
  [255, 225, 25],
  [230, 25, 75],
  [67, 99, 216],
  [60, 180, 75],
  [245, 130, 49],
  [145, 30, 180],
];
const SLICES = [0.35, 0.45, 0.55, 0.65];
const TILE = 256;

/** The class with the highest score at each voxel; a lone score is that of class 1 against 0.5. */
function labelsOf(scores, voxels) {
  const classes = scores.length / voxels;
  return new Uint16Array(voxels).map((_, i) => {
    if (classes === 1) return scores[i] > 0.5;
    let best = 0;
    for (let c = 1; c < classes; c++)
      if (scores[c * voxels + i] > scores[best * voxels + i]) best = c;
    return best;
  });
}

/** A row of slices across each axis: the scan in grey, under the colours of its labels. */
function drawSlices(cube, labels, shape) {
  const raw = { width: SLICES.length * TILE, height: 3 * TILE, channels: 3 };
  const pixels = new Uint8Array(raw.width * raw.height * 3);
  for (let pixel = 0; pixel < raw.width * raw.height; pixel++) {
    const [x, y] = [pixel % raw.width, Math.floor(pixel / raw.width)];
    const [u, v, depth] = [(x % TILE) / TILE, (y % TILE) / TILE, SLICES[Math.floor(x / TILE)]];
    const views = [
      [depth, v, u],
      [1 - v - 1 / TILE, depth, u],
      [u, v, depth],
    ];
    const at = views[Math.floor(y / TILE)].reduce(
      (index, f, axis) => index * shape[axis] + Math.floor(f * shape[axis]),
      0,
    );
    const grey = 255 * Math.sqrt(cube[at]);
    const colour = labels[at] > 0 ? COLOURS[(labels[at] - 1) % COLOURS.length] : [grey, grey, grey];
    pixels.set(
      colour.map((tint) => (tint + grey) / 2),
      3 * pixel,
    );
  }
  return sharp(pixels, { raw });
}

async function main() {
  const options = {
    size: { type: 'string', default: '256' },
    patch: { type: 'string' },
    out: { type: 'string', default: 'out/segments.png' },
  };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  if (positionals.length !== 2) throw new Error('name an ONNX model and a NIfTI scan');
  for (const flag of ['size', 'patch']) {
    if (/^[1-9]\d{0,2}$/.test(values[flag] ?? '1')) continue;
    throw new Error(`--${flag} must be from 1 to 999, got ${values[flag]}`);
  }
  const shape = Array(3).fill(Number(values.size));
  const cube = conform(await readVolume(positionals[1]), shape);

  // The model runs in a worker, so this thread is free to draw the progress bar.
  const declared = await spawnModel(positionals[0], { threads: 1 });
  const [{ name }] = declared.inputs;
  declared.dispose();
  const model = await spawnModel(positionals[0], {
    inputShapes: { [name]: [1, 1, 'd', 'h', 'w'] },
  });
  const inputs = { [name]: { data: cube, shape: [1, 1, ...shape] } };
  const onProgress = ({ done, total, partial = 0 }) =>
    showProgress((done + partial) / total, `layer ${done} of ${total}`);

  const start = performance.now();
  const outputs = await (values.patch
    ? model.runPatches(inputs, { size: Number(values.patch), onProgress })
    : model.run(inputs, { onProgress }));
  const seconds = (performance.now() - start) / 1000;
  model.dispose();

  const scores = outputs[model.outputs[0].name];
  if (String(scores.shape.slice(2)) !== String(shape))
    throw new Error(`the model gave [${scores.shape}], not scores for each voxel`);
  const labels = labelsOf(scores.data, cube.length);
  const counts = Array(Math.max(2, scores.shape[1])).fill(0);
  for (const label of labels) counts[label]++;
  console.log(
    `${shape.join('×')} voxels in ${seconds.toFixed(1)} s; voxels of each class: ${counts.join(', ')}`,
  );
  await savePng(drawSlices(cube, labels, shape), values.out);
}

await runExample('segment', main);

// Enlarges a photo of any size with a super-resolution network, such as Real-ESRGAN's compact one.
//
//   npm run upscale -- model.onnx photo.jpg [--out out/upscaled.png]
//
// The network takes RGB from 0 to 1 as [1, 3, height, width]. The photo streams through it a few
// rows at a time, so there are no tiles and no seams, and the engine never holds the whole picture.
import { parseArgs } from 'node:util';
import { spawnModel } from 'convkit/worker';
import sharp from 'sharp';
import { savePng } from './lib/pictures.js';
import { runExample, showProgress } from './lib/terminal.js';

/** About this many pixels go in at once. */
const PIECE = 30_000;

await runExample('upscale', async () => {
  const options = { out: { type: 'string', default: 'out/upscaled.png' } };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  if (positionals.length !== 2) throw new Error('name an ONNX model and a PNG or JPEG');
  const photo = sharp(positionals[1], { autoOrient: true }).flatten({ background: 'white' });
  const { data, info } = await photo
    .toColourspace('srgb')
    .raw()
    .toBuffer({ resolveWithObject: true });
  const { width, height } = info;

  // The worker converts the pixels too, so this thread only draws the progress bar.
  const model = await spawnModel(positionals[0]);
  const [[{ name: input }], [{ name: output }]] = [model.inputs, model.outputs];
  const stream = await model.stream({ axis: 2, length: height });
  const fromPixels = { [input]: { layout: 'channelsFirst' } };
  const toPixels = { [output]: { layout: 'channelsFirst', order: 'rgb' } };

  const start = performance.now();
  const rows = Math.ceil(PIECE / width);
  const parts = [];
  for (let top = 0; top < height; top += rows) {
    const count = Math.min(rows, height - top);
    const piece = {
      data: data.subarray(3 * width * top, 3 * width * (top + count)),
      width,
      height: count,
    };
    parts.push((await stream.push({ [input]: piece }, { fromPixels, toPixels }))[output]);
    showProgress((top + count) / height, `row ${top + count} of ${height}`);
  }
  parts.push((await stream.flush({ toPixels }))[output]);
  model.dispose();

  const raw = {
    width: parts[0].width,
    height: parts.reduce((sum, part) => sum + part.height, 0),
    channels: 3,
  };
  const seconds = ((performance.now() - start) / 1000).toFixed(1);
  console.log(`${width}×${height} to ${raw.width}×${raw.height} in ${seconds} s`);
  const pixels = Buffer.concat(parts.splice(0).map((part) => new Uint8Array(part.data.buffer)));
  await savePng(sharp(pixels, { raw, limitInputPixels: false }), values.out);
});

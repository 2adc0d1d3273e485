// Segments 256³ voxels with a MeshNet of 30 channels, by a plain run.
import { join } from 'node:path';
import { ZOO } from '../../onnx/exports.js';
import { bestTimes, ck, heap, timeOf } from './common.js';

const inputShapes = { input: [1, 1, 'd', 'h', 'w'] };
const model = await ck.loadModel(join(ZOO, 'meshnet30/model.onnx'), { inputShapes });
const run = (side) => model.run({ input: ck.randomUniform([1, 1, side, side, side], { seed: 1 }) });
const ms = timeOf(() => run(256));
const used = heap();
const [whole] = bestTimes([() => run(128)], 8000);
console.log(
  `head: ${(ms / 1000).toFixed(0)} s and ${used}, ${(ms / 8 / whole).toFixed(2)} times the time for a voxel of 128³`,
);

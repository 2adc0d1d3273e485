// Labels a 512×512×200 scan with a small 3D U-Net that has instance norm and 14 classes.
import { ck, heap, timeOf } from './common.js';

const SIDE = 96;
const layout = 'channelsFirst';
const weights = new Map();
function conv(x, name, outputs, taps, stride = 1) {
  const shape = [outputs, x.shape[1], taps, taps, taps];
  if (!weights.has(name))
    weights.set(name, ck.keep(ck.heNormal(shape, { seed: weights.size, layout })));
  return ck.conv(x, weights.get(name), { layout, stride, padding: taps >> 1 });
}
const block = (x, name, outputs, stride) =>
  ck.leakyRelu(ck.groupNorm(conv(x, name, outputs, 3, stride), { groups: outputs, layout }));
const up = (low, skip, name) =>
  block(
    ck.concat([ck.upsample(low, { scale: [2, 2, 2], layout }), skip], { axis: 1 }),
    name,
    skip.shape[1],
  );
function forward({ x }) {
  const fine = block(x, 'fine', 16);
  const middle = block(fine, 'middle', 32, 2);
  const coarse = block(middle, 'coarse', 64, 2);
  return { y: conv(up(up(coarse, middle, 'up1'), fine, 'up2'), 'head', 14, 1) };
}
const traced = ck.trace(
  forward,
  { x: ck.zeros([1, 1, 8, 8, 8]) },
  { inputShapes: { x: [1, 1, 'd', 'h', 'w'] } },
);
const model = await ck.loadModel(traced.save());

const x = ck.randomUniform([1, 1, 512, 512, 200], { seed: 1 });
const patch = { x: ck.randomUniform([1, 1, SIDE, SIDE, SIDE], { seed: 2 }) };
const layers = ck.scope(() => model.profile(patch).layers.length);

// A patch is blended, and the next one cut, in the step that runs its last layer. So only the time
// between the reports of the other layers counts as inside the model.
let [patches, inside, reported] = [0, 0, undefined];
function onProgress({ done, total, partial }) {
  const now = performance.now();
  const layer = partial === undefined ? done : done + 1;
  if (reported !== undefined && layer % layers !== 0) inside += now - reported;
  reported = now;
  patches = total / layers;
}
const ms = timeOf(() => model.runPatches({ x }, { size: SIDE, argmax: true, onProgress }));
const outside = Math.ceil(100 * (1 - inside / ms));
console.log(
  `patches: ${patches} in ${(ms / 1000).toFixed(0)} s and ${heap()}, at most ${outside}% of it outside the model`,
);

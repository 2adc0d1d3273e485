// A causal network of 12 dilated layers, on blocks of 128 samples and on one long signal.
import { bestTimes, ck } from './common.js';

const BLOCK = 128;
const BLOCKS = 375;

function network(channels) {
  const options = (dilation) => ({ layout: 'channelsFirst', padding: 'causal', dilation });
  const weight = (shape, seed) => ck.heNormal(shape, { seed, layout: 'channelsFirst' });
  const [first, last] = [weight([channels, 1, 1], 1), weight([1, channels, 1], 2)];
  const kernels = Array.from({ length: 12 }, (_, i) => weight([channels, channels, 3], 3 + i));
  const forward = ({ x }) => {
    const layer = (h, kernel, i) => ck.add(h, ck.tanh(ck.conv(h, kernel, options(2 ** (i % 10)))));
    return { y: ck.conv(kernels.reduce(layer, ck.conv(x, first, options(1))), last, options(1)) };
  };
  return ck.trace(forward, { x: ck.zeros([1, 1, BLOCK]) }, { inputShapes: { x: [1, 1, 'time'] } });
}

for (const channels of [16, 20]) {
  const model = await ck.loadModel(network(channels).save());
  const stream = model.stream({ axis: 2 });
  const whole = { x: ck.randomNormal([1, 1, BLOCK * BLOCKS], { seed: 1 }) };
  const block = { x: ck.randomNormal([1, 1, BLOCK], { seed: 2 }) };
  const options = { out: { y: ck.zeros([1, 1, BLOCK]) } };
  const pushAll = () => Array.from({ length: BLOCKS }, () => stream.push(block, options)).length;
  const [run, pushes] = bestTimes([() => model.run(whole), pushAll]);
  const micros = ((1000 * pushes) / BLOCKS).toFixed(0);
  console.log(
    `causal, ${channels} channels: ${micros} µs a block, ${(pushes / run).toFixed(2)} times a whole run's cost`,
  );
}

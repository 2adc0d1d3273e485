// convkit as a contender, through the built package. lib/contenders.js describes the variants.
import {
  SEED,
  count,
  isBackward,
  isPool,
  permute,
  steps,
  toChannelsFirst,
  toChannelsLast,
  values,
} from '../lib/layers.js';

const inNode = typeof process === 'object';
const ck = await import(inNode ? '../../../dist/node/index.js' : '../../../dist/index.js');

export async function start(threads) {
  await ck.init(inNode ? { threads, simd: 'simd128' } : { threads });
  const info = ck.info();
  if (info.threads !== threads) throw new Error(`${info.threads} threads run: ${info.note}`);
  return info.simd;
}

function weightsOf(layer) {
  if (isPool(layer)) return [];
  return steps(layer).map(({ op, kernel, groups, weight, seed }) => {
    const shape = op === 'depthwiseConv' ? [...kernel, groups, weight.at(-1) / groups] : weight;
    return ck.tensor(values(weight, seed), shape);
  });
}

function optionsOf(layer, { algorithm = 'auto', layout = 'channelsLast' }) {
  const { op, stride, dilation, groups, kernel } = layer;
  const options = { layout, stride, padding: 'same', dilation, algorithm };
  if (isPool(layer)) return { ...options, window: kernel };
  if (op === 'conv' || op === 'convTranspose') options.groups = groups;
  return { ...options, weightLayout: op === 'convTranspose' ? 'hwoi' : 'hwio' };
}

export function prepare(layer, variant) {
  const { op } = layer;
  const { copy, oneShot } = variant;
  const first = variant.layout === 'channelsFirst';
  const shapeOf = (shape) => (first ? toChannelsFirst(layer).map((axis) => shape[axis]) : shape);
  const image = (data, shape) => {
    const array = first ? permute(data, shape, toChannelsFirst(layer)) : data;
    return { array, tensor: ck.tensor(array, shapeOf(shape)) };
  };
  const backward = isBackward(layer);
  const x = image(values(layer.input, SEED.input), layer.input);
  const y = image(
    backward
      ? values(layer.output, SEED.gradient)
      : new Float32Array(count(layer.output)).fill(NaN),
    layer.output,
  );
  const weights = weightsOf(layer);
  const options = optionsOf(layer, variant);
  const owned = [x.tensor, y.tensor, ...weights];

  // `compute` gives the result tensors. Those that it makes live until the next call.
  let compute;
  let note;
  let made = [];
  const remake = (call) => () => {
    for (const tensor of made) tensor.dispose();
    return (made = call());
  };
  const outputs = [y.tensor];
  if (backward) {
    compute = remake(() => {
      const gradients = ck[`${op}Backward`](y.tensor, x.tensor, ...weights, options);
      return isPool(layer) ? [gradients] : [gradients.input, gradients.weight];
    });
  } else if (oneShot) {
    compute = remake(() => [ck[op](x.tensor, ...weights, options)]);
  } else if (isPool(layer)) {
    const withOut = { ...options, out: y.tensor };
    compute = () => [ck[op](x.tensor, withOut)];
  } else {
    const operator = ck[`prepare${op[0].toUpperCase()}${op.slice(1)}`](...weights, options);
    owned.push(operator);
    note = operator.algorithmFor(x.tensor.shape);
    compute = () => {
      operator.run(x.tensor, y.tensor);
      return outputs;
    };
  }

  let arrays = [];
  function throughArrays() {
    x.tensor.write(x.array);
    if (backward) y.tensor.write(y.array);
    return (arrays = compute().map((tensor, i) =>
      copy === 'into' && arrays[i] ? tensor.data(arrays[i]) : tensor.data(),
    ));
  }

  return {
    note,
    run: copy ? throughArrays : compute,
    results(last) {
      const [result, ...rest] = copy ? last : last.map((tensor) => tensor.data());
      const shape = shapeOf(backward ? layer.input : layer.output);
      return [first ? permute(result, shape, toChannelsLast(layer)) : result, ...rest];
    },
    dispose: () => [...owned, ...made].forEach((it) => it.dispose()),
  };
}

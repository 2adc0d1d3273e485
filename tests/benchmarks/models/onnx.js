// A layer as an ONNX model, with input `x`, output `y` and its weights as initializers.
import proto from 'onnx-proto';
import { isPool, permute, steps, toChannelsFirst, values } from '../lib/layers.js';

const { AttributeProto, ModelProto, TensorProto } = proto.onnx;
const { INT, INTS } = AttributeProto.AttributeType;
const { FLOAT } = TensorProto.DataType;

const OPERATORS = {
  conv: 'Conv',
  depthwiseConv: 'Conv',
  convTranspose: 'ConvTranspose',
  maxPool: 'MaxPool',
  avgPool: 'AveragePool',
};

function image(name, layer, shape) {
  const dim = toChannelsFirst(layer).map((axis) => ({ dimValue: shape[axis] }));
  return { name, type: { tensorType: { elemType: FLOAT, shape: { dim } } } };
}

function initializer(name, { kernel, weight, seed }) {
  const axes = [kernel.length + 1, kernel.length, ...kernel.keys()];
  const rawData = new Uint8Array(permute(values(weight, seed), weight, axes).buffer);
  return { name, dataType: FLOAT, dims: axes.map((axis) => weight[axis]), rawData };
}

function attributes(step) {
  const { op, kernel, stride, dilation, before, after, groups } = step;
  const fields = {
    kernel_shape: kernel,
    strides: kernel.map(() => stride),
    pads: [...before, ...after.map((size) => Math.max(size, 0))],
  };
  if (dilation > 1) fields.dilations = kernel.map(() => dilation);
  if (!isPool(step)) fields.group = groups;
  if (op === 'convTranspose') fields.output_padding = after.map((size) => Math.max(-size, 0));
  return Object.entries(fields).map(([name, value]) =>
    Array.isArray(value) ? { name, type: INTS, ints: value } : { name, type: INT, i: value },
  );
}

export function onnxModel(layer) {
  const parts = steps(layer);
  const names = parts.length === 1 ? ['x', 'y'] : ['x', 'middle', 'y'];
  const graph = {
    name: layer.name,
    input: [image('x', layer, layer.input)],
    output: [image('y', layer, layer.output)],
    initializer: isPool(layer) ? [] : parts.map((step, i) => initializer(`w${i}`, step)),
    node: parts.map((step, i) => ({
      opType: OPERATORS[step.op],
      input: isPool(layer) ? [names[i]] : [names[i], `w${i}`],
      output: [names[i + 1]],
      attribute: attributes(step),
    })),
  };
  // From opset 19 on, ONNX Runtime gives AveragePool to a slower kernel that can dilate.
  return ModelProto.encode({ irVersion: 8, opsetImport: [{ version: 17 }], graph }).finish();
}

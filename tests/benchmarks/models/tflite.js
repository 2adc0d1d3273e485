// A layer as a TFLite model. A 1D layer becomes a 2D one of height 1, as the converter makes it.
// Tables are written field by field, in the order of TensorFlow Lite's schema.fbs.
import { Builder } from 'flatbuffers';
import { isPool, permute, steps, unsupported, values } from '../lib/layers.js';

const [FLOAT32, INT32] = [0, 2];
const SAME = { byte: 0 };
const NO_ACTIVATION = { byte: 0 };
const SCHEMA_VERSION = 3;
/** A code that needs more than the schema's older, one-byte field. */
const GREATER_CODE = 127;

/** Writes a table of fields: a number (int32), `{ byte }`, `{ offset }`, or nothing. */
function table(builder, fields) {
  builder.startObject(fields.length);
  fields.forEach((field, slot) => {
    if (typeof field === 'number') builder.addFieldInt32(slot, field, null);
    else if (field?.offset) builder.addFieldOffset(slot, field.offset, 0);
    else if (field) builder.addFieldInt8(slot, field.byte, null);
  });
  return { offset: builder.endObject() };
}

/** Writes a vector of numbers (int32) or of `{ offset }`. */
function vector(builder, items) {
  builder.startVector(4, items.length, 4);
  for (const item of items.toReversed()) {
    if (typeof item === 'number') builder.addInt32(item);
    else builder.addOffset(item.offset);
  }
  return { offset: builder.endVector() };
}

function bytes(builder, array) {
  const data = new Uint8Array(array.buffer);
  builder.startVector(1, data.length, 16);
  for (let i = data.length - 1; i >= 0; i--) builder.writeInt8(data[i]);
  return { offset: builder.endVector() };
}

/**
 * A step's BuiltinOperator `code`, its BuiltinOptions `kind` and fields, and the `axes` that turn
 * its weight into the operator's order.
 */
function describe(step) {
  const { op, kernel, stride: s, dilation: d, groups } = step;
  if (kernel.length === 3) {
    if (isPool(step) || groups > 1) throw unsupported('no 3D pool and no 3D groups');
    const options = [SAME, s, s, s, NO_ACTIVATION, d, d, d];
    return { code: op === 'conv' ? 132 : 141, kind: 106, options, axes: [0, 1, 2, 3, 4] };
  }
  const [sh, dh] = kernel.length === 1 ? [1, 1] : [s, d];
  if (isPool(step)) {
    const options = [SAME, s, sh, kernel.at(-1), kernel.at(-2) ?? 1];
    return { code: op === 'maxPool' ? 17 : 1, kind: 5, options };
  }
  if (op === 'convTranspose')
    return { code: 67, kind: 49, options: [SAME, s, sh], axes: [2, 0, 1, 3] };
  if (op === 'conv')
    return { code: 3, kind: 1, options: [SAME, s, sh, NO_ACTIVATION, d, dh], axes: [3, 0, 1, 2] };
  const options = [SAME, s, sh, step.outputs / groups, NO_ACTIVATION, d, dh];
  return { code: 4, kind: 2, options, axes: [2, 0, 1, 3] };
}

export function tfliteModel(layer) {
  const builder = new Builder();
  const lift = (shape, at) => (layer.kernel.length === 1 ? shape.toSpliced(at, 0, 1) : shape);
  const buffers = [table(builder, [])];
  const tensors = [];
  const addTensor = (shape, data) => {
    const buffer = data ? buffers.push(table(builder, [bytes(builder, data)])) - 1 : 0;
    const type = { byte: data instanceof Int32Array ? INT32 : FLOAT32 };
    const name = { offset: builder.createString(`t${tensors.length}`) };
    return tensors.push(table(builder, [vector(builder, shape), type, buffer, name])) - 1;
  };

  const input = addTensor(lift(layer.input, 1));
  let last = input;
  const codes = [];
  const operators = steps(layer).map((step, index) => {
    const { code, kind, options, axes } = describe(step);
    const output = lift(step.output, 1);
    let inputs = [last];
    if (axes) {
      const shape = lift(step.weight, 0);
      const weight = addTensor(
        axes.map((axis) => shape[axis]),
        permute(values(shape, step.seed), shape, axes),
      );
      // The 2D convolutions require a bias.
      if (step.op === 'convTranspose')
        inputs = [addTensor([output.length], Int32Array.from(output)), weight, last];
      else inputs = [last, weight, addTensor([step.outputs], new Float32Array(step.outputs))];
    }
    last = addTensor(output);
    codes.push(table(builder, [{ byte: Math.min(code, GREATER_CODE) }, undefined, 1, code]));
    return table(builder, [
      index,
      vector(builder, inputs),
      vector(builder, [last]),
      { byte: kind },
      table(builder, options),
    ]);
  });

  const lists = (...items) => items.map((list) => vector(builder, list));
  const graph = table(builder, lists(tensors, [input], [last], operators));
  const model = table(builder, [
    SCHEMA_VERSION,
    ...lists(codes, [graph]),
    undefined,
    ...lists(buffers),
  ]);
  builder.finish(model.offset, 'TFL3');
  return builder.asUint8Array();
}

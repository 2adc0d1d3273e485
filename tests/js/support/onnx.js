// Writes small ONNX files for tests. It imports nothing, so pages can use it too.
//
//   onnx({
//     inputs: { x: ['n', 3, 8, 8] },   // or { dtype, shape }
//     outputs: { y: null },
//     weights: { w: { shape: [4, 3, 3, 3], data } },   // or { shape, location, offset }
//     nodes: [['Conv', 'x w', 'c', { pads: [1, 1, 1, 1] }], ['Relu', 'c', 'y']],
//   })

const TYPES = { float32: 1, uint8: 2, int32: 6, int64: 7, bool: 9, float16: 10, float64: 11 };
// The elements of a float16 weight are given as their bits.
const ARRAYS = {
  float16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
  int32: Int32Array,
  uint8: Uint8Array,
};

function varint(number) {
  const bytes = [];
  let rest = BigInt.asUintN(64, BigInt(number));
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return [...bytes, Number(rest)];
}

/** A protobuf field that holds a number, a string, or bytes in arrays of any depth. */
function field(tag, value) {
  if (typeof value === 'number') return [...varint(tag * 8), ...varint(value)];
  const bytes = typeof value === 'string' ? [...new TextEncoder().encode(value)] : value.flat(9);
  return [...varint(tag * 8 + 2), ...varint(bytes.length)].concat(bytes);
}

function raw(data, dtype = 'float32') {
  const array = dtype === 'int64' ? BigInt64Array.from(data, BigInt) : ARRAYS[dtype].from(data);
  return Array.from(new Uint8Array(array.buffer));
}

function valueInfo([name, about]) {
  const { dtype = 'float32', shape } = Array.isArray(about) ? { shape: about } : (about ?? {});
  const axes = shape?.map((size) => field(1, field(typeof size === 'string' ? 2 : 1, size)));
  const type = [field(1, TYPES[dtype]), axes ? field(2, axes) : []];
  return [field(1, name), field(2, field(1, type))];
}

function tensor([name, { shape, dtype = 'float32', data, location, offset = 0 }]) {
  const entry = (key, value) => field(13, [field(1, key), field(2, String(value))]);
  const elements = data
    ? field(9, raw(data, dtype))
    : [entry('location', location), entry('offset', offset), field(14, 1)];
  return [shape.map((size) => field(1, size)), field(2, TYPES[dtype]), field(8, name), elements];
}

/** Whole numbers are integers; write `{ float: 1 }` for a whole float, and `{ floats }` for a list. */
function attribute([name, value]) {
  if (typeof value === 'string') return [field(1, name), field(4, value), field(20, 3)];
  if (value.floats)
    return [field(1, name), value.floats.map((x) => [7 * 8 + 5, raw([x])]), field(20, 6)];
  if (Array.isArray(value)) return [field(1, name), value.map((n) => field(8, n)), field(20, 7)];
  if (Number.isInteger(value)) return [field(1, name), field(3, value), field(20, 2)];
  return [field(1, name), 2 * 8 + 5, raw([value.float ?? value]), field(20, 1)];
}

function node([op, inputs, outputs, attributes = {}]) {
  const names = (tag, list) => (list ? list.split(' ').map((name) => field(tag, name)) : []);
  const listed = Object.entries(attributes).map((each) => field(5, attribute(each)));
  const [, domain, type] = op.match(/^(?:(.*)\.)?(.*)$/);
  return [
    names(1, inputs),
    names(2, outputs),
    field(4, type),
    domain ? field(7, domain) : [],
    listed,
  ];
}

export function onnx({
  inputs = {},
  outputs,
  weights = {},
  nodes = [],
  opset = 21,
  metadata = {},
}) {
  const graph = [
    nodes.map((each) => field(1, node(each))),
    Object.entries(weights).map((each) => field(5, tensor(each))),
    Object.entries(inputs).map((each) => field(11, valueInfo(each))),
    Object.entries(outputs).map((each) => field(12, valueInfo(each))),
  ];
  const entries = Object.entries(metadata).flatMap(([key, value]) =>
    field(14, [field(1, key), field(2, value)]),
  );
  return Uint8Array.from([field(1, 8), field(7, graph), field(8, field(2, opset)), entries].flat());
}

/** A weight whose elements vary, the same on every call. */
export function weight(...shape) {
  const length = shape.reduce((product, size) => product * size, 1);
  return { shape, data: Array.from({ length }, (_, i) => Math.sin(i * i + 1) / 4) };
}

// Reads NumPy's .npy files.
import { readFileSync } from 'node:fs';
import * as ck from '../index.js';
import { fromFloat16Bits } from '../ort/float16.js';

const TYPES = {
  f2: [Uint16Array, 'float16'],
  f4: [Float32Array, 'float32'],
  f8: [Float64Array, 'float64'],
  i1: [Int8Array, 'int8'],
  u1: [Uint8Array, 'uint8'],
  i2: [Int16Array, 'int16'],
  u2: [Uint16Array, 'uint16'],
  i4: [Int32Array, 'int32'],
  i8: [BigInt64Array, 'int64'],
  b1: [Uint8Array, 'bool'],
} as const;

export function readNpy(path: string): ck.Tensor {
  const bytes = readFileSync(path);
  if (bytes.length < 12 || bytes.toString('latin1', 0, 6) !== '\x93NUMPY') {
    throw new Error('it is not a .npy file');
  }
  const start = bytes[6] === 1 ? 10 + bytes.readUInt16LE(8) : 12 + bytes.readUInt32LE(8);
  const header = bytes.toString('latin1', 0, start);
  const code = /'descr': *'([^']*)'/.exec(header)?.[1];
  const entry = Object.entries(TYPES).find(([key]) => code === `<${key}` || code === `|${key}`);
  if (!entry) throw new Error(`it must hold little-endian numbers, but holds ${code ?? 'records'}`);
  const [Elements, dtype] = entry[1];
  const shape = (/'shape': *\(([^)]*)/.exec(header)?.[1].match(/\d+/g) ?? []).map(Number);
  const length = shape.reduce((count, size) => count * size, Elements.BYTES_PER_ELEMENT);
  if (bytes.length - start < length) throw new Error('it is cut short');
  const elements = new Elements(Uint8Array.from(bytes.subarray(start, start + length)).buffer);
  const data = dtype === 'float16' ? fromFloat16Bits(elements as Uint16Array) : elements;
  if (!/'fortran_order': *True/.test(header)) return ck.tensor(data, shape, dtype);
  const reversed = ck.tensor(data, [...shape].reverse(), dtype);
  return reversed.permute(shape.map((_, axis) => shape.length - 1 - axis));
}

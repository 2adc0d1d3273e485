// How JavaScript's arrays correspond to element types.
import type { DType, ElementArray, NestedArray, TensorData } from '../dtype.js';
import { ConvkitError } from '../error.js';
import { describe, mismatch } from './messages.js';

export interface DataClass {
  new (length: number): TensorData;
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): TensorData;
  readonly name: string;
}

/** The class of each type's data, in the order of C++'s `DType`. */
export const DATA_CLASSES: Record<DType, DataClass> = {
  float32: Float32Array,
  float64: Float64Array,
  float16: Float32Array,
  bfloat16: Float32Array,
  uint8: Uint8Array,
  int32: Int32Array,
  int64: BigInt64Array,
  bool: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  uint16: Uint16Array,
};

export function isHalf(dtype: DType): boolean {
  return dtype === 'float16' || dtype === 'bfloat16';
}

/** For each kind of array, a type that holds all its values, and its own type if it has one. */
const ARRAY_TYPES: Record<string, [holder: DType, own?: DType] | undefined> = {
  Float32Array: ['float32', 'float32'],
  Float64Array: ['float64', 'float64'],
  Float16Array: ['float32', 'float16'],
  Uint8Array: ['uint8', 'uint8'],
  Uint8ClampedArray: ['uint8', 'uint8'],
  Int32Array: ['int32', 'int32'],
  BigInt64Array: ['int64', 'int64'],
  Int8Array: ['int8', 'int8'],
  Int16Array: ['int16', 'int16'],
  Uint16Array: ['uint16', 'uint16'],
  Uint32Array: ['float64'],
  BigUint64Array: ['int64'],
};

/** A typed array's class, else undefined. Unlike `instanceof`, it holds across realms. */
export function classOf(value: unknown): string | undefined {
  return ArrayBuffer.isView(value) ? (value as Uint8Array)[Symbol.toStringTag] : undefined;
}

export interface Elements {
  /** Ready for `set` on an array of type `holder`. */
  values: ArrayLike<unknown>;
  /** A type into which JavaScript can copy the values; where it is not `dtype`, C++ converts. */
  holder: DType;
  dtype: DType;
}

function saturate(value: bigint): bigint {
  const limit = 1n << 63n;
  return value >= limit ? limit - 1n : value < -limit ? -limit : value;
}

/** Whether a flat array holds bigints; it is an error if it holds anything but one or the other. */
function holdsBigints(call: string, array: unknown[]): boolean {
  const big = typeof array[0] === 'bigint';
  for (let i = 0; i < array.length; i++) {
    const type = typeof array[i];
    if (big ? type !== 'bigint' : type !== 'number' && type !== 'boolean') {
      const mend =
        Array.isArray(array[i]) && call === 'write' ? '; flatten it with .flat(Infinity)' : '';
      const expected = big ? 'a bigint like the first' : 'a number';
      const message = `${call}: element ${i} must be ${expected}, got ${describe(array[i])}${mend}`;
      throw new ConvkitError('invalid-argument', message);
    }
  }
  return big;
}

const isList = (value: unknown): value is NestedArray[] =>
  Array.isArray(value) || classOf(value) !== undefined;

/** The elements of nested arrays in row-major order, and their shape. */
export function flattened(data: NestedArray): [ElementArray, number[]] {
  const shape: number[] = [];
  for (let first: unknown = data; isList(first) && shape.length <= 8; first = first[0])
    shape.push(first.length);
  if (shape.length < 2 || shape.length > 8) return [data as ElementArray, shape];
  const flat: unknown[] = [];
  const add = (list: unknown, path: number[]): void => {
    const length = shape[path.length];
    if (!isList(list) || list.length !== length) {
      throw mismatch(
        'tensor',
        `data[${path.join('][')}]`,
        `an array of ${length} like the first`,
        list,
      );
    }
    for (let i = 0; i < length; i++) {
      if (path.length + 1 < shape.length) add(list[i], [...path, i]);
      else flat.push(list[i]);
    }
  };
  add(data, []);
  return [flat as ElementArray, shape];
}

/** Checks an array for `call`, which wants it as `wanted`, or as its own type. */
export function elementsOf(
  call: string,
  name: string,
  data: ElementArray,
  wanted?: DType,
): Elements {
  const kind = classOf(data);
  let types = ARRAY_TYPES[kind ?? ''];
  if (Array.isArray(data)) types = [holdsBigints(call, data) ? 'int64' : 'float64', 'float32'];
  if (!types) throw mismatch(call, name, 'a typed array or an array of numbers', data);

  const dtype = wanted ?? types[1];
  if (!dtype) {
    const message = `${call}: ${describe(data)} has no tensor type; pass a dtype such as 'float32'`;
    throw new ConvkitError('invalid-argument', message);
  }
  if (kind === 'Uint16Array' && isHalf(dtype)) {
    const message = `${call}: a Uint16Array may hold the bits of ${dtype}; pass the values in a Float32Array`;
    throw new ConvkitError('invalid-argument', message);
  }
  if (types[0] === 'int64') {
    const values =
      kind === 'BigInt64Array' ? data : Array.from(data as ArrayLike<bigint>, saturate);
    return { values, holder: 'int64', dtype };
  }
  // JavaScript rounds to these two as C++ does.
  const holder = dtype === 'float32' || dtype === 'float64' ? dtype : types[0];
  return { values: data, holder, dtype };
}

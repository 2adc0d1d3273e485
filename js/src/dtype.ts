/**
 * An element type. Operators compute on the four float types, the 16-bit ones in float32; the
 * others hold images, sound, labels, indices and masks.
 */
export type DType =
  | 'float32'
  | 'float64'
  | 'float16'
  | 'bfloat16'
  | 'uint8'
  | 'int32'
  | 'int64'
  | 'bool'
  | 'int8'
  | 'int16'
  | 'uint16';

/** A tensor's elements: `Float32Array` also for the 16-bit floats, `Uint8Array` also for `bool`. */
export type TensorData =
  | Float32Array
  | Float64Array
  | Uint8Array
  | Int8Array
  | Int16Array
  | Uint16Array
  | Int32Array
  | BigInt64Array;

/** Elements to copy in, row-major: any typed array, or a flat array. */
export type ElementArray = ArrayLike<number> | ArrayLike<bigint> | readonly boolean[];

/** Elements in a flat array, or in arrays within arrays that have equal lengths at each depth. */
export type NestedArray = ElementArray | readonly NestedArray[];

// ONNX Runtime's tensor: a typed array with a shape. It holds no memory of the engine.
import { classOf } from '../runtime/arrays.js';
import { describe } from '../runtime/messages.js';
import { Float16Array } from './float16.js';

interface DataOfType {
  float32: Float32Array;
  float64: Float64Array;
  /** A `Float16Array` where the host has that class, and otherwise the bits. */
  float16: Uint16Array;
  int8: Int8Array;
  uint8: Uint8Array;
  int16: Int16Array;
  uint16: Uint16Array;
  int32: Int32Array;
  uint32: Uint32Array;
  int64: BigInt64Array;
  uint64: BigUint64Array;
  bool: Uint8Array;
  string: string[];
}

type TensorType = keyof DataOfType;
type Data = DataOfType[TensorType];
type Dims = readonly number[];

/** The type that an array gives a tensor if none is named. */
type TypeOfData<Given> = {
  [Type in Exclude<TensorType, 'float16' | 'bool'>]: Given extends DataOfType[Type] ? Type : never;
}[Exclude<TensorType, 'float16' | 'bool'>];

/** A tensor of a known element type. It is a plain JavaScript object, which needs no freeing. */
export interface TypedTensor<Type extends TensorType> {
  /** The type of the elements. */
  readonly type: Type;
  /** The size of each axis. */
  readonly dims: Dims;
  /** The number of elements. */
  readonly size: number;
  /** The elements, row-major. It is the array that the tensor was made from, not a copy. */
  readonly data: DataOfType[Type];
  /** `'cpu'`, or `'none'` after `dispose`. */
  readonly location: 'cpu' | 'none';
  /** Resolves to `data`. The argument has no effect. */
  getData(releaseData?: boolean): Promise<DataOfType[Type]>;
  /** A tensor that shares the elements. */
  reshape(dims: Dims): TypedTensor<Type>;
  /** Drops the elements. Calling it is optional, since the garbage collector frees them too. */
  dispose(): void;
}

/** Makes a tensor from its elements and `dims`. Without a type, the class of the array decides it. */
export interface TensorConstructor {
  new <Type extends TensorType>(
    type: Type,
    data: DataOfType[Type] | Uint8ClampedArray | readonly (number | bigint | boolean)[],
    dims?: Dims,
  ): TypedTensor<Type>;
  new (data: readonly boolean[], dims?: Dims): TypedTensor<'bool'>;
  new (data: Uint8ClampedArray, dims?: Dims): TypedTensor<'uint8'>;
  new <Given extends Data>(data: Given, dims?: Dims): TypedTensor<TypeOfData<Given>>;
}

interface ArrayClass {
  readonly name: string;
  from(values: ArrayLike<unknown>, map?: typeof BigInt): Data;
}

/** An array without a named type takes the first type that has its class. */
const CLASSES = new Map<unknown, ArrayClass>(
  Object.entries({
    float32: Float32Array,
    float64: Float64Array,
    int8: Int8Array,
    uint8: Uint8Array,
    int16: Int16Array,
    uint16: Uint16Array,
    int32: Int32Array,
    uint32: Uint32Array,
    int64: BigInt64Array,
    uint64: BigUint64Array,
    float16: Float16Array ?? Uint16Array,
    bool: Uint8Array,
  }) as [string, ArrayClass][],
);

function inferType(data: unknown): unknown {
  const first = Array.isArray(data) && typeof data[0];
  if (first === 'string') return 'string';
  if (first === 'boolean') return 'bool';
  const given = classOf(data)?.replace('Clamped', '');
  for (const [type, { name }] of CLASSES) if (name === given) return type;
  throw new TypeError(`Tensor: ${describe(data)} has no type of its own; name one first`);
}

/** Returns `data` itself if its class suits the type, and a converted copy if it is a plain array. */
function dataOfType(type: unknown, data: unknown): Data {
  if (type === 'string' && Array.isArray(data)) return data as string[];
  const Class = CLASSES.get(type);
  const given = classOf(data);
  if (Class && given === Class.name) return data as Data;
  if (type === 'float16' && Float16Array && given === 'Uint16Array') {
    const { buffer, byteOffset, length } = data as Uint16Array;
    return new Float16Array(buffer, byteOffset, length);
  }
  const converts = Array.isArray(data)
    ? type !== 'float16' || Float16Array
    : type === 'uint8' && given === 'Uint8ClampedArray';
  if (Class && converts) {
    return Class.from(data as unknown[], Class.name.startsWith('Big') ? BigInt : undefined);
  }
  throw new TypeError(`Tensor: cannot make the type ${describe(type)} from ${describe(data)}`);
}

function sizeOf(dims: unknown): number {
  if (!Array.isArray(dims) || !dims.every(Number.isSafeInteger))
    throw new TypeError(`Tensor: dims must be an array of whole numbers, got ${describe(dims)}`);
  if (dims.some((size) => size < 0))
    throw new RangeError(`Tensor: dims must not be negative, got ${describe(dims)}`);
  return (dims as Dims).reduce((product, size) => product * size, 1);
}

class CpuTensor implements TypedTensor<TensorType> {
  // The field has ONNX Runtime's name, which programs read after a structured clone.
  private cpuData?: Data;
  readonly type: TensorType;
  readonly dims: Dims;
  readonly size: number;

  constructor(...given: unknown[]) {
    const [type, data, dims] =
      typeof given[0] === 'string' ? given : [inferType(given[0]), ...given];
    this.cpuData = dataOfType(type, data);
    const { length } = this.cpuData;
    this.type = type as TensorType;
    this.dims = dims === undefined ? [length] : (dims as Dims);
    this.size = sizeOf(this.dims);
    if (this.size !== length)
      throw new Error(`Tensor: dims ${describe(dims)} need ${this.size} elements, got ${length}`);
  }

  get data(): Data {
    if (!this.cpuData) throw new Error('Tensor: it has been disposed');
    return this.cpuData;
  }

  get location(): 'cpu' | 'none' {
    return this.cpuData ? 'cpu' : 'none';
  }

  getData(): Promise<Data> {
    return new Promise((resolve) => resolve(this.data));
  }

  reshape(dims: Dims): Tensor {
    return new Tensor(this.type, this.data, dims);
  }

  dispose(): void {
    this.cpuData = undefined;
  }
}

/** A tensor of any element type. */
export type Tensor = TypedTensor<TensorType>;
/** An input or output of a session, which is always a tensor. */
export type OnnxValue = Tensor;
/** The class of tensors, as in `new Tensor(type, data, dims)`. */
export const Tensor = CpuTensor as TensorConstructor;

// eslint-disable-next-line @typescript-eslint/no-namespace -- Programs name these types this way.
export declare namespace Tensor {
  /** The names of the element types. */
  type Type = TensorType;
  /** The arrays that can hold the elements. */
  type DataType = Data;
  /** The array of each element type. */
  type DataTypeMap = DataOfType;
}

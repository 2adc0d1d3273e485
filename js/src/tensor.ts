import type { DType, ElementArray, NestedArray, TensorData } from './dtype.js';
import { ConvkitError } from './error.js';
import {
  classOf,
  DATA_CLASSES,
  type DataClass,
  type Elements,
  elementsOf,
  flattened,
  isHalf,
} from './runtime/arrays.js';
import { call, checked, engine } from './runtime/engine.js';
import { Handle, type Resource } from './runtime/handle.js';
import { describe, mismatch, quote } from './runtime/messages.js';
import { currentScope } from './scope.js';

/** The most elements that a tensor prints. */
const PRINTED = 12;

/** An array of rank 0 to 8 in the engine's heap, made by `tensor`, `zeros` or an operator. */
export class Tensor extends Handle {
  /** The size of each axis. */
  readonly shape: readonly number[];
  /** The type of the elements. */
  readonly dtype: DType;
  /** The number of elements. */
  readonly size: number;

  /** @internal */
  constructor(resource: Resource, dtype: DType, shape: number[]) {
    super(resource, currentScope());
    this.size = shape.reduce((size, length) => size * length, 1);
    this.shape = Object.freeze(shape);
    this.dtype = dtype;
  }

  /**
   * A row-major copy of the elements, valid for ever. Its class follows `dtype`; to tell TypeScript
   * which, write `data<Float32Array>()`.
   */
  data<Data extends TensorData = TensorData>(): Data;
  /** Copies the elements, row-major, into an array of this tensor's type and size. */
  data<Into extends TensorData | Uint8ClampedArray>(into: Into): Into;
  data(into?: TensorData | Uint8ClampedArray): TensorData | Uint8ClampedArray {
    const resource = liveResource('data', this);
    const Data = DATA_CLASSES[this.dtype];
    if (into === undefined) into = newArray(Data, this.size);
    else checkInto(into, this);
    if (!isHalf(this.dtype) && checked(engine('data').read(resource, Data, this.size, into)))
      return into;
    const dense = isHalf(this.dtype) ? this.cast('float32') : this.clone();
    try {
      return dense.data(into as TensorData);
    } finally {
      dense.dispose();
    }
  }

  /**
   * Overwrites the elements, from a row-major array or from a tensor of the same shape, which may
   * overlap this one. Converts the type as `cast` does.
   */
  write(source: ElementArray | Tensor): void {
    if (isTensor(source)) return call('Tensor.write', this, source);
    const elements = elementsOf('write', 'source', source, this.dtype);
    if (elements.holder === this.dtype && source.length === this.size) {
      const resource = liveResource('write', this);
      const Data = DATA_CLASSES[this.dtype];
      if (checked(engine('write').write(resource, Data, this.size, elements.values))) return;
    }
    const staged = stage('stage.write', elements, this.shape);
    try {
      call('Tensor.write', this, staged);
    } finally {
      staged.dispose();
    }
  }

  /** In place, `this += scale * other`, for float tensors of one shape and type. */
  addScaled(other: Tensor, scale: number): void {
    call('Tensor.addScaled', this, other, scale);
  }

  /** A view where the strides allow one, else a copy. One size may be -1. */
  reshape(shape: readonly number[]): Tensor {
    return call('Tensor.reshape', this, shape);
  }

  /** A view whose axis `i` is this tensor's `axes[i]`. */
  permute(axes: readonly number[]): Tensor {
    return call('Tensor.permute', this, axes);
  }

  /** A view, as NumPy's `start:stop:step` on `axis`, with a positive step. `stop` defaults to the end. */
  slice(axis: number, start: number, stop?: number, step?: number): Tensor {
    return call('Tensor.slice', this, axis, start, stop, step);
  }

  /** A row-major copy. */
  clone(): Tensor {
    return call('Tensor.clone', this);
  }

  /** A copy of another type. A cast to an integer type truncates and saturates. */
  cast(dtype: DType, options?: { out?: Tensor }): Tensor {
    return call('Tensor.cast', this, dtype, options);
  }

  /** Shares the elements if they are row-major without gaps, else copies them. */
  contiguous(): Tensor {
    return call('Tensor.contiguous', this);
  }

  /** Its type, its shape and its first values. Node's `console.log` shows the same. */
  override toString(): string {
    const about = `Tensor ${this.dtype} [${this.shape.join(', ')}]`;
    if (!Handle.resourceOf(this)?.address) return `${about} (disposed)`;
    const head = call<Tensor>('Tensor.head', this, PRINTED);
    const shown = [...head.data().slice(0, PRINTED)].map((value) =>
      this.dtype === 'bool'
        ? value !== 0
        : this.dtype.includes('float')
          ? Number(Number(value).toPrecision(6))
          : value,
    );
    head.dispose();
    return `${about}: ${[...shown, ...(this.size > PRINTED ? ['…'] : [])].join(', ')}`;
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return this.toString();
  }

  /** The name of the class, as `Object.prototype.toString` shows it. */
  get [Symbol.toStringTag](): string {
    return 'Tensor';
  }
}

// This is outside the class, because the bundler renames a class that refers to itself.
function isTensor(value: unknown): value is Tensor {
  return value instanceof Tensor;
}

function liveResource(name: string, tensor: Tensor): Resource {
  const resource = Handle.resourceOf(tensor);
  if (resource?.tag !== 'Tensor') throw mismatch(name, 'this', 'a Tensor', tensor);
  if (!resource.address)
    throw new ConvkitError(
      'disposed',
      `${name}: the tensor has been disposed, by dispose() or at the end of a scope`,
    );
  return resource;
}

function checkInto(into: TensorData | Uint8ClampedArray, { dtype, size }: Tensor): void {
  const { name } = DATA_CLASSES[dtype];
  const given = classOf(into);
  const fits = given === name || (given === 'Uint8ClampedArray' && name === 'Uint8Array');
  if (fits && into.length === size) return;
  const got = `${describe(into)}${given ? ` of ${into.length}` : ''}`;
  const message = `data: into must be a ${name} of ${size} elements, got ${got}`;
  throw new ConvkitError('invalid-argument', message);
}

function newArray(Data: DataClass, size: number): TensorData {
  try {
    return new Data(size);
  } catch (cause) {
    const message = `data: the host has no room for an array of ${size} elements`;
    throw new ConvkitError('out-of-memory', message, { cause });
  }
}

/** Copies the elements into a new tensor of the type `holder`. */
function stage(binding: string, { values, holder }: Elements, shape: readonly number[]): Tensor {
  const staged = call<Tensor>(binding, values.length, shape, holder);
  staged.write(values as ElementArray);
  return staged;
}

/**
 * Copies a row-major array, or nested arrays, whose lengths are the default shape. Without `dtype`, a typed array gives its own type and a plain array
 * `float32`; a typed array with no tensor type, such as `Uint32Array`, needs one.
 */
export function tensor(data: NestedArray, shape?: readonly number[], dtype?: DType): Tensor {
  if (dtype !== undefined && (typeof dtype !== 'string' || !Object.hasOwn(DATA_CLASSES, dtype))) {
    throw mismatch('tensor', 'dtype', quote(Object.keys(DATA_CLASSES)), dtype);
  }
  const [flat, lengths] = flattened(data);
  const elements = elementsOf('tensor', 'data', flat, dtype);
  const staged = stage('stage.tensor', elements, shape ?? lengths);
  if (elements.holder === elements.dtype) return staged;
  try {
    return staged.cast(elements.dtype);
  } finally {
    staged.dispose();
  }
}

/** A tensor of zeros, `float32` by default. */
export function zeros(shape: readonly number[], dtype?: DType): Tensor {
  return call('zeros', shape, dtype);
}

// Pictures as bytes, and the way from a tensor to one.
import { ConvkitError } from './error.js';
import type * as Generated from './generated/types.js';
import { classOf } from './runtime/arrays.js';
import { call } from './runtime/engine.js';
import { mismatch, tagOf } from './runtime/messages.js';
import { scope } from './scope.js';
import { tensor, Tensor } from './tensor.js';

type Bytes = Uint8Array | Uint8ClampedArray;

/** A picture as `ImageData` holds it: rows of 4 bytes a pixel, or of 3 or 1, without gaps. */
export interface Pixels<Data extends Bytes = Bytes> {
  /** The bytes, row by row. */
  readonly data: Data;
  /** The pixels in a row. */
  readonly width: number;
  /** The number of rows. */
  readonly height: number;
}

/** The options of `toPixels`. */
export interface ToPixelsOptions extends Omit<Generated.ToPixelsOptions, 'background' | 'into'> {
  /**
   * A picture of the result's shape, over which the tensor is drawn by its alpha channel. The result
   * keeps this picture's own alpha. It may be `into`.
   */
  background?: Pixels | Tensor;
  /** Receives the picture: an array, an `ImageData` or a `uint8` tensor, which may be a view. */
  into?: Bytes | Pixels | Tensor;
}

/** @internal */
export const isBytes = (value: unknown): value is Bytes =>
  /^Uint8(Clamped)?Array$/.test(classOf(value) ?? '');

/** @internal A picture's height, width and channels. */
export function shapeOf(call: string, name: string, image: Pixels): number[] {
  const { data, width, height } = Object(image) as Pixels;
  if (!isBytes(data) || ![width, height].every((side) => Number.isInteger(side) && side >= 0)) {
    throw mismatch(call, name, '{ data, width, height } with bytes, or a uint8 Tensor', image);
  }
  const channels = [4, 3, 1].find((count) => count * width * height === data.length);
  if (channels) return [height, width, channels];
  const message = `${call}: ${name} is ${width} × ${height} pixels, but has ${data.length} bytes`;
  throw new ConvkitError('invalid-argument', message);
}

function inHeap(call: string, name: string, image: Pixels | Tensor): Tensor {
  if (image instanceof Tensor) return image;
  const shape = shapeOf(call, name, image);
  return tensor(image.data, shape);
}

/** Writes a picture into a `uint8` tensor `[H, W, C]`, and returns that. */
export function toPixels(x: Tensor, options: ToPixelsOptions & { into: Tensor }): Tensor;
/** Writes a picture into the caller's array. */
export function toPixels<Data extends Bytes>(
  x: Tensor,
  options: ToPixelsOptions & { into: Data | Pixels<Data> },
): Pixels<Data>;
/**
 * Makes a picture, by default in RGBA, from a tensor of 1, 3 or 4 channels with a batch axis of one
 * or none: `(value * std + mean) * scale`, rounded and clamped.
 */
export function toPixels(
  x: Tensor,
  options?: ToPixelsOptions,
): Pixels<Uint8ClampedArray<ArrayBuffer>>;
export function toPixels(x: Tensor, options?: ToPixelsOptions): Pixels | Tensor {
  if (options != null && tagOf(options) !== 'Object') {
    throw mismatch('toPixels', 'options', 'a plain object', options);
  }
  return scope(() => {
    const { into, background, ...rest } = options ?? {};
    const under = background && inHeap('toPixels', 'background', background);
    let array = isBytes(into) ? into : undefined;
    let target: Tensor | undefined;
    if (into instanceof Tensor) {
      target = into;
    } else if (into && !isBytes(into)) {
      const shape = shapeOf('toPixels', 'into', into);
      array = into.data;
      target = into === background ? under : call('stage.tensor', array.length, shape, 'uint8');
    }
    const y = call<Tensor>('toPixels', x, { ...rest, background: under, into: target });
    if (into instanceof Tensor) return into;
    if (array && array.length !== y.size) {
      throw mismatch('toPixels', 'into', `an array of ${y.size} bytes`, array.length);
    }
    const [height, width] = y.shape;
    return { data: y.data(array ?? new Uint8ClampedArray(y.size)), width, height };
  });
}

// From pictures and video frames to tensors. Each call resizes, reorders and scales in one pass.
import { ConvkitError } from './error.js';
import type {
  Crop,
  CropTransform,
  Fit,
  FromPixelsOptions,
  PixelPlacement,
} from './generated/types.js';
import { isBytes, type Pixels, shapeOf } from './pixels.js';
import { call } from './runtime/engine.js';
import { messageOf, mismatch, tagOf } from './runtime/messages.js';
import { scope } from './scope.js';
import { tensor, Tensor } from './tensor.js';

/** A frame of luma and chroma, as a `VideoFrame` and its `copyTo` describe one. */
export interface YuvPixels extends Pixels {
  /** NV12 has U and V interleaved in one plane, and I420 has a plane for each. */
  readonly format: 'NV12' | 'I420';
  /** Where each plane lies in `data`. By default they follow each other without gaps. */
  readonly layout?: readonly {
    /** The place of the plane's first byte. */
    readonly offset: number;
    /** The bytes from one row to the next. */
    readonly stride: number;
  }[];
  /** How the planes stand for colours. */
  readonly colorSpace?: {
    /** `'bt709'` (default), `'bt470bg'`, `'smpte170m'` or `'bt2020-ncl'`. */
    readonly matrix?: string | null;
    /** Whether luma runs from 0 to 255, and not from 16 to 235. */
    readonly fullRange?: boolean | null;
  };
}

/** In a browser: a canvas, an `ImageBitmap`, an `<img>`, a `<video>` or a `VideoFrame`. */
export type Drawable = Readonly<Record<'width', number> | Record<'displayWidth', number>>;

const DRAWABLE = /^(HTML(Canvas|Image|Video)Element|OffscreenCanvas|ImageBitmap|VideoFrame)$/;
let canvas: OffscreenCanvasRenderingContext2D | undefined;

/** The rows that a crop can read of a picture so high, and the options for those rows alone. */
function rowsFor(
  height: number,
  options?: FromPixelsOptions,
): [number, number, FromPixelsOptions?] {
  const { center, size, angle = 0 } = options?.crop ?? ({} as Crop);
  const reach =
    (Math.abs(size?.[0] * Math.cos(angle)) + Math.abs(size?.[1] * Math.sin(angle))) / 2 + 2;
  if (!Number.isFinite(center?.[1] + reach) || center.length !== 2 || height < 1)
    return [0, height, options];
  const first = Math.min(Math.max(Math.floor(center[1] - reach), 0), height - 1);
  const count = Math.max(Math.min(Math.ceil(center[1] + reach), height) - first, 1);
  const crop = { ...options!.crop!, center: [center[0], center[1] - first] };
  return [first, count, { ...options, crop }];
}

function fromBytes(image: Pixels, given?: FromPixelsOptions): Tensor {
  const [height, width, channels] = shapeOf('fromPixels', 'image', image);
  const [first, count, options] = rowsFor(height, given);
  const rows = image.data.subarray(first * width * channels, (first + count) * width * channels);
  return call('fromPixels', tensor(rows, [count, width, channels]), options);
}

function fromYuv(image: YuvPixels, options?: FromPixelsOptions): Tensor {
  const { format, data, width, height, layout, colorSpace } = image;
  if (!isBytes(data)) throw mismatch('fromPixels', 'data', 'a Uint8Array', data);
  const places = layout && Array.from(layout, (plane) => [plane?.offset, plane?.stride]).flat();
  const matrix = colorSpace?.matrix === 'bt470bg' ? 'smpte170m' : (colorSpace?.matrix ?? 'bt709');
  const fullRange = colorSpace?.fullRange ?? false;
  return call(
    'frame.fromPixels',
    tensor(data),
    format,
    [height, width],
    places,
    matrix,
    fullRange,
    options,
  );
}

function fromDrawable(image: Drawable, given?: FromPixelsOptions): Tensor {
  const sizes = image as Partial<Record<string, number>>;
  const side = (name: string) =>
    sizes[`video${name}`] ??
    sizes[`display${name}`] ??
    sizes[`natural${name}`] ??
    sizes[name.toLowerCase()]!;
  const [width, height] = [side('Width'), side('Height')];
  const [first, count, options] = rowsFor(height, given);
  let data;
  try {
    if (!width || !height) throw new Error('it has no picture yet, or has been closed');
    canvas ??= new OffscreenCanvas(width, height).getContext('2d', { willReadFrequently: true })!;
    if (canvas.canvas.width !== width || canvas.canvas.height !== height)
      Object.assign(canvas.canvas, { width, height });
    canvas.globalCompositeOperation = 'copy';
    canvas.drawImage(image as CanvasImageSource, 0, 0, width, height);
    ({ data } = canvas.getImageData(0, first, width, count));
  } catch (cause) {
    canvas = undefined; // A picture from another origin spoils it.
    const message = `fromPixels: cannot read the ${tagOf(image)}: ${messageOf(cause)}`;
    throw new ConvkitError('invalid-argument', message, { cause });
  }
  return call('fromPixels', tensor(data, [count, width, 4]), options);
}

/**
 * Makes a `float32` tensor with a batch axis from a picture, or from a `uint8` tensor `[H, W, C]`:
 * `(pixel * scale - mean) / std`.
 */
export function fromPixels(
  image: Pixels | YuvPixels | Drawable | Tensor,
  options?: FromPixelsOptions,
): Tensor {
  return scope(() => {
    if (image instanceof Tensor) return call('fromPixels', image, options);
    if (DRAWABLE.test(tagOf(image))) return fromDrawable(image, options);
    // Image libraries name a file's format there, such as 'png'.
    const isFrame = /^(NV|I4)/.test(String((image as YuvPixels | null)?.format));
    return isFrame ? fromYuv(image as YuvPixels, options) : fromBytes(image as Pixels, options);
  });
}

/**
 * Where `fromPixels` puts a picture within its result, for mapping boxes back. Both sizes are a
 * height and a width.
 */
export function pixelPlacement(
  imageSize: readonly number[],
  size: readonly number[],
  fit: Fit = 'stretch',
): PixelPlacement {
  return call('pixelPlacement', imageSize, size, fit);
}

/** Maps the points of a `crop` that `fromPixels` has read at `size` back into the picture. */
export function cropTransform(
  crop: Crop,
  size: readonly number[],
  fit: Fit = 'stretch',
): CropTransform {
  return call('cropTransform', crop, size, fit);
}

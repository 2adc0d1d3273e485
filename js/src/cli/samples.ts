// Turns pictures and .npy files into a model's inputs.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import * as ck from '../index.js';
import { type Flags, parseNumbers } from './flags.js';
import { givenShapes } from './measure.js';
import { readNpy } from './npy.js';
import { list } from './print.js';

export type Sample = Record<string, ck.Tensor>;

const SAMPLE_FILE = /^[^.].*\.(npy|png|jpe?g|webp|avif|tiff?|gif)$/i;
/** A side that the model leaves open is that of the picture, shrunk to this and cut to a multiple. */
const LONGEST_SIDE = 640;
const SIDE_UNIT = 32;

async function decode(path: string): Promise<ck.Pixels> {
  const { default: sharp } = await import('sharp').catch(() => {
    throw new Error('reading pictures needs sharp: run npm install sharp, or give .npy files');
  });
  const { data, info } = await sharp(path, { autoOrient: true })
    .flatten({ background: 'white' })
    .toColourspace('srgb')
    .raw()
    .toBuffer({ resolveWithObject: true });
  return { data, width: info.width, height: info.height };
}

async function readPicture(path: string, input: ck.TensorInfo, flags: Flags, given?: number[]) {
  const shape = given ?? input.shape;
  const isColour = (size: unknown) => size === 1 || size === 3;
  if (shape?.length !== 4 || !(isColour(shape[1]) || isColour(shape[3]))) {
    throw new Error(`input '${input.name}' is ${list(shape)}, which is not a picture`);
  }
  const picture = await decode(path);
  const isFirst = isColour(shape[1]);
  const shrink = Math.min(1, LONGEST_SIDE / Math.max(picture.height, picture.width));
  const size = [picture.height, picture.width].map((own, axis) => {
    const side = shape[axis + (isFirst ? 2 : 1)];
    return typeof side === 'number' ? side : Math.ceil((own * shrink) / SIDE_UNIT) * SIDE_UNIT;
  });
  const colours = flags.bgr ? 'bgr' : 'rgb';
  return ck.scope(() =>
    ck
      .fromPixels(picture, {
        size,
        antialias: true,
        layout: isFirst ? 'channelsFirst' : 'channelsLast',
        channels: shape[isFirst ? 1 : 3] === 1 ? 'gray' : colours,
        scale:
          parseNumbers('--scale', flags.scale)?.[0] ?? (input.dtype === 'uint8' ? 1 : undefined),
        mean: parseNumbers('--mean', flags.mean),
        std: parseNumbers('--std', flags.std),
      })
      .cast(input.dtype),
  );
}

/** An array may lack the batch axis, and may have another type than the input. */
function readArray(path: string, input: ck.TensorInfo): ck.Tensor {
  return ck.scope(() => {
    const array = readNpy(path).cast(input.dtype);
    return array.shape.length + 1 === input.shape?.length
      ? array.reshape([1, ...array.shape])
      : array;
  });
}

function filesOf(path: string): string[] {
  if (!statSync(path).isDirectory()) return [path];
  const names = readdirSync(path).filter((name) => SAMPLE_FILE.test(name));
  if (names.length === 0) throw new Error(`${path} holds no pictures and no .npy files`);
  return names.sort().map((name) => join(path, name));
}

export async function readSamples(model: ck.Model, paths: string[], flags: Flags) {
  const shapes = givenShapes(model, flags);
  const read = async (path: string, input: ck.TensorInfo) => {
    try {
      if (/\.npy$/i.test(path)) return readArray(path, input);
      return await readPicture(path, input, flags, shapes.get(input.name));
    } catch (cause) {
      throw new Error(`${path}: ${(cause as Error).message}`, { cause });
    }
  };
  const samples: Sample[] = [];
  for (const path of model.inputs.length === 1 ? paths.flatMap(filesOf) : paths) {
    const entries: [string, ck.Tensor][] = [];
    for (const input of model.inputs) {
      // An input's name comes from the file, and so must not lead out of the folder.
      const own = join(path, `${input.name.replace(/[/\\:]/g, '_')}.npy`);
      entries.push([input.name, await read(model.inputs.length === 1 ? path : own, input)]);
    }
    samples.push(Object.fromEntries(entries));
  }
  return samples;
}

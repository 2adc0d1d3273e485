// What the examples share of reading and writing pictures.
import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import sharp from 'sharp';

/** A PNG or JPEG as a viewer shows it, upright and over white, shrunk to at most `side` pixels. */
export function openPhoto(path, side) {
  return sharp(path, { autoOrient: true })
    .resize(side, side, { fit: 'inside', withoutEnlargement: true })
    .flatten({ background: 'white' });
}

export async function savePng(image, path) {
  await mkdir(dirname(path), { recursive: true });
  await image.png().toFile(path);
  console.log(`wrote ${path}`);
}

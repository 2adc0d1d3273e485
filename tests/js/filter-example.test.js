import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import sharp from 'sharp';
import { runNode } from './support/process.js';

const folder = mkdtempSync(join(tmpdir(), 'convkit-'));
after(() => rmSync(folder, { recursive: true }));

async function filter(name, image) {
  const [input, output] = [join(folder, name), join(folder, `${name}.maps.png`)];
  await image.toFile(input);
  const { code, stdout, stderr } = await runNode([
    'examples/node/filter.js',
    input,
    '--out',
    output,
  ]);
  assert.equal(code, 0, stderr);
  assert.match(stdout, /\[1, 20, 31, 1\][^]* ms, .* GFLOP\/s, SIMD: \w+, threads: \d/);
  return sharp(output).raw().toBuffer();
}

test('a picture gives the same maps however it was saved', async () => {
  const pixels = Uint8Array.from({ length: 20 * 31 }, (_, i) => (i % 31 > 9 && i > 200 ? 255 : 0));
  const picture = () => sharp(pixels, { raw: { width: 31, height: 20, channels: 1 } });
  const plain = await filter('plain.png', picture());
  assert.ok(new Set(plain).size > 20);
  assert.deepEqual(await filter('deep.png', picture().ensureAlpha().toColourspace('rgb16')), plain);
  assert.deepEqual(
    await filter('turned.png', picture().rotate(270).withMetadata({ orientation: 6 })),
    plain,
  );
});

test('a file that is no image gets one line', async () => {
  const { code, stderr } = await runNode(['examples/node/filter.js', 'package.json']);
  assert.deepEqual([code, stderr], [1, 'filter: Input file contains unsupported image format\n']);
});

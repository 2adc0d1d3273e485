// The C++ example that finds landmarks in NV12 frames.
import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import sharp from 'sharp';
import { root, runNode, temporaryFolder } from '../js/support/process.js';

const landmarks = (...args) => runNode(['scripts/landmarks.js', ...args], { timeout: 0 });
const [photo, ...models] = [
  'inputs/astronaut.png',
  'models/yunet/model.onnx',
  'zoo/facemesh/model.onnx',
].map((path) => join(root, '../shared', path));

test('it follows a drawn face', async () => {
  const { code, stdout, stderr } = await landmarks();
  assert.equal(code, 0, stderr);
  assert.match(stdout, /found the mouth within/);
});

const skip = !existsSync(photo) && 'the published models are not here';
test('with published models, the nose turns with the photo', { skip }, async () => {
  const [side, angle] = [512, 20];
  const frameOf = async (degrees) => {
    const turned = await sharp(photo).resize(side, side).rotate(degrees).toBuffer();
    const edge = ((await sharp(turned).metadata()).width - side) >> 1;
    const middle = sharp(turned).extract({ left: edge, top: edge, width: side, height: side });
    const luma = await middle.greyscale().raw().toBuffer();
    return [luma, Buffer.alloc(luma.length / 2, 128)];
  };
  const path = join(temporaryFolder(), 'frames.nv12');
  writeFileSync(path, Buffer.concat([...(await frameOf(0)), ...(await frameOf(angle))]));
  const { stdout, stderr } = await landmarks(...models, path, side, side);
  const noses = [...stdout.matchAll(/468 landmarks, with the nose at (\d+), (\d+)/g)];
  assert.equal(noses.length, 2, stdout + stderr);
  const [[x, y], [u, v]] = noses.map(([, ...point]) => point.map((at) => at - side / 2));
  const [sin, cos] = [Math.sin, Math.cos].map((of) => of((angle * Math.PI) / 180));
  assert.ok(Math.hypot(x * cos - y * sin - u, x * sin + y * cos - v) < 5, stdout);
});

// The C++ training example, on Debian's dataset-fashion-mnist and on damaged files.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { createNetwork } from '../../examples/digits/network.js';
import { buildPreset } from '../../scripts/lib/native.js';
import { ck } from '../js/support/engine.js';
import { root, runProgram, temporaryFolder } from '../js/support/process.js';

buildPreset('release', ['--target', 'example_train']);
const folder = temporaryFolder();
const train = (...args) =>
  runProgram(join(root, 'build/release/examples/cpp/example_train'), args, { cwd: folder });

test('it learns the clothes, and saves the weights of the JavaScript network', async () => {
  const { code, stdout, stderr } = await train('/usr/share/datasets/fashion-mnist', '1');
  assert.equal(code, 0, stderr);
  assert.ok(Number(stdout.match(/accuracy (.*)%/)[1]) > 87, stdout);
  const shapes = (named) =>
    Object.fromEntries(Object.entries(named).map(([name, t]) => [name, t.shape]));
  const { parameters, buffers } = createNetwork();
  const saved = ck.loadTensors(readFileSync(join(folder, 'weights.safetensors')));
  assert.deepEqual(shapes(saved), shapes({ ...parameters, ...buffers }));
});

test('a missing, foreign or short file gets one line', async () => {
  const header = [0, 0, 8, 3, 255, 255, 255, 255, 0, 0, 0, 28, 0, 0, 0, 28];
  for (const [content, message] of [
    [null, /cannot open/],
    ['<!DOCTYPE html><title>404</title>', /holds no labels or 28x28 images/],
    [Uint8Array.from(header), /cut short/],
  ]) {
    if (content) writeFileSync(join(folder, 'train-images-idx3-ubyte'), content);
    const { code, stderr } = await train(folder);
    assert.equal(code, 1);
    assert.match(stderr, new RegExp(`^train: .*${message.source}.*\n$`));
  }
});

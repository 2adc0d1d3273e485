// MeshNet as it was published, on a whole head of 256³ voxels.
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { inflateRawSync } from 'node:zlib';
import { ck } from '../js/support/engine.js';
import { parseNpy } from '../js/support/networks.js';
import { exportWholeHead, PUBLISHED } from './exports.js';

const source = join(PUBLISHED, 'meshnet5');
const skip = !existsSync(source) && `there is no network at ${source}`;

/** The first array of a compressed .npz file. */
function parseNpz(zip) {
  return parseNpy(inflateRawSync(zip.subarray(30 + zip.readUInt16LE(26) + zip.readUInt16LE(28))));
}

test('a whole head is segmented within 1.1 GB, as ONNX Runtime labels it', { skip }, async (t) => {
  const folder = join(exportWholeHead(), 'whole-head');
  const volume = parseNpy(readFileSync(join(folder, 'input_0.npy')));
  const model = await ck.loadModel(join(source, 'original.onnx'));
  const { output } = model.run({ input: ck.tensor(volume, [1, 1, 256, 256, 256]) });
  const labels = ck.argmax(output, { axis: 1 }).data();
  const expected = parseNpz(readFileSync(join(source, 'volume_labels.npz')));
  const wrong = expected.reduce((sum, label, i) => sum + Number(label !== Number(labels[i])), 0);
  const { heapBytes } = ck.memory();
  t.diagnostic(`${wrong} of ${expected.length} labels differ; the heap has ${heapBytes} bytes`);
  assert.equal(labels.length, expected.length);
  assert.ok(wrong <= expected.length / 1000);
  assert.ok(heapBytes <= 1.1e9);
});

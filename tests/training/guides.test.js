// The guides from end to end, with their Python. `npm test -- training` runs this.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { blocksLabelled } from '../docs/blocks.js';
import { javascriptOf } from '../docs/samples.js';
import { maskOnPage } from '../docs/web-page.js';
import { exportersPython } from '../onnx/exports.js';
import { createProject, pack, succeed } from '../package/support/project.js';

const folder = await createProject(['--offline', await pack()]);
const python = (...code) => succeed(exportersPython(), ['-c', code.join('\n')], folder);

test("the web guide's page shows what its PyTorch network computes", async (t) => {
  const [width, height] = [7, 5];
  const data = Uint8Array.from({ length: 3 * width * height }, (_, i) => (i * i) % 256);
  const printed = await python(
    ...blocksLabelled('docs/guide-web.md', 'python'),
    `x = torch.tensor([${data}]).reshape(1, ${height}, ${width}, 3) / 255`,
    'x = (x - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])',
    'print((255 * network(x.permute(0, 3, 1, 2))).flatten().tolist())',
  );
  const expected = JSON.parse(printed.trim().split('\n').at(-1));
  const model = readFileSync(join(folder, 'model.onnx'));
  const shown = await maskOnPage(t, model, { data, width, height });
  assert.equal(shown.length, expected.length);
  shown.forEach((byte, i) => assert.ok(Math.abs(byte - expected[i]) < 0.51, `pixel ${i}`));
});

test('ONNX Runtime runs the file that the training guide writes', async () => {
  writeFileSync(join(folder, 'guide.js'), javascriptOf('docs/guide-training.md'));
  await succeed(process.execPath, ['guide.js'], folder);
  const [code] = blocksLabelled('docs/guide-training.md', 'python');
  assert.equal((await python(code)).trim(), /# (.*)/.exec(code)[1]);
});

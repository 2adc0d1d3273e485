// @gutenye/ocr-node, unchanged: on onnxruntime-node, and through the docs' alias on convkit.
import assert from 'node:assert/strict';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { readPage } from '../../docs/samples.js';
import { temporaryFolder } from '../../js/support/process.js';
import { pictureOf } from '../../ort/support/picture.js';
import { pack, runScript, succeed } from '../support/project.js';

const LINES = ['Invoice number 20418', 'Twelve boxes of paper', 'Total due in March'];
const picture = join(temporaryFolder(), 'text.png');
await pictureOf(LINES, 416, 160).toFile(picture);

const PROGRAM = `import Ocr from '@gutenye/ocr-node';
  const ocr = await Ocr.create();
  console.log(JSON.stringify(await ocr.detect(${JSON.stringify(picture)})));`;

/** Installs the client in `folder` with these additions to package.json, and reads the picture. */
async function read(folder, { dependencies, overrides }) {
  const manifest = {
    type: 'module',
    dependencies: { '@gutenye/ocr-node': '1.4.8', ...dependencies },
    overrides,
  };
  writeFileSync(join(folder, 'package.json'), JSON.stringify(manifest));
  const install = ['install', '--ignore-scripts', '--no-audit', '--no-fund'];
  await succeed('npm', install, folder, { timeout: 600_000 });
  return runScript(folder, 'read.js', PROGRAM);
}

test('ocr-node reads the same text as on onnxruntime-node', async () => {
  const page = readPage('docs/onnxruntime.md');
  const [alias, additions] = [...page.matchAll(/```json\n([^]*?)```/g)].map(([, text]) => text);
  const folder = temporaryFolder();
  mkdirSync(join(folder, 'ort-alias'));
  writeFileSync(join(folder, 'ort-alias/package.json'), alias);
  writeFileSync(join(folder, 'ort-alias/index.js'), page.match(/\/\/ ort-alias\/index.js[^`]*/)[0]);
  const { dependencies, overrides } = JSON.parse(additions);
  const ours = await read(folder, {
    dependencies: { ...dependencies, convkit: await pack() },
    overrides,
  });
  assert.ok(!existsSync(join(folder, 'node_modules/onnxruntime-node/bin')));

  const theirs = await read(temporaryFolder(), {});
  const found = (lines) => lines.map(({ text, box }) => ({ text, box }));
  assert.deepEqual(found(ours), found(theirs));
  // The network drops some spaces, on both engines.
  const letters = (text) => text.replaceAll(' ', '');
  assert.deepEqual(
    ours.map(({ text }) => letters(text)),
    LINES.map(letters),
  );
  ours.forEach(({ mean }, i) => assert.ok(Math.abs(mean - theirs[i].mean) < 1e-4));
});

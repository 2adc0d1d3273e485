// @gutenye/ocr-node, unchanged: on onnxruntime-node, and through the docs' alias on convkit.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { temporaryFolder } from '../../js/support/process.js';
import { pictureOf } from '../../ort/support/picture.js';
import { aliasedProject, clientProject } from '../support/alias.js';
import { runScript } from '../support/project.js';

const LINES = ['Invoice number 20418', 'Twelve boxes of paper', 'Total due in March'];
const picture = join(temporaryFolder(), 'text.png');
await pictureOf(LINES, 416, 160).toFile(picture);

const PROGRAM = `import Ocr from '@gutenye/ocr-node';
  const ocr = await Ocr.create();
  console.log(JSON.stringify(await ocr.detect(${JSON.stringify(picture)})));`;

const CLIENT = { '@gutenye/ocr-node': '1.4.8' };

test('ocr-node reads the same text as on onnxruntime-node', async () => {
  const folder = await aliasedProject(CLIENT);
  const ours = await runScript(folder, 'read.js', PROGRAM);
  assert.ok(!existsSync(join(folder, 'node_modules/onnxruntime-node/bin')));

  const theirs = await runScript(await clientProject(CLIENT), 'read.js', PROGRAM);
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

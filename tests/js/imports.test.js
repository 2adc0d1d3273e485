// The modules of js/src import one way, also where they import only types, and so do the engine's
// folders.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { test } from 'node:test';
import ts from 'typescript';
import { root } from './support/process.js';

const sources = join(root, 'js/src');

function importsOf(file) {
  const { importedFiles } = ts.preProcessFile(readFileSync(join(sources, file), 'utf8'));
  return importedFiles.flatMap(({ fileName }) => {
    if (fileName === '#host') return ['host/node.ts', 'host/web.ts'];
    if (!fileName.startsWith('.')) return [];
    return posix.join(posix.dirname(file), fileName.replace(/\.js$/, '.ts'));
  });
}

test('no module imports itself by way of others', () => {
  const checked = new Set();
  const visit = (file, path) => {
    assert.ok(!path.includes(file), [...path.slice(path.indexOf(file)), file].join(' → '));
    if (checked.has(file)) return;
    for (const imported of importsOf(file)) visit(imported, [...path, file]);
    checked.add(file);
  };
  const files = readdirSync(sources, { recursive: true }).filter((file) => file.endsWith('.ts'));
  for (const file of files) visit(file, []);
  assert.ok(importsOf('conv.ts').includes('generated/types.ts'));
});

/** A folder may include itself, the public headers and the folders of earlier rows. */
const LAYERS = [
  ['kernels'],
  ['core'],
  ['window'],
  ['conv'],
  ['math'],
  ['primitives'],
  ['graph'],
  ['autodiff'],
  ['model'],
  ['onnx', 'train'],
  ['api'],
];

test("the engine's folders include one way", () => {
  const engine = join(root, 'engine/src');
  assert.deepEqual(readdirSync(engine).sort(), LAYERS.flat().sort());
  const rowOf = (folder) => LAYERS.findIndex((row) => row.includes(folder));
  let count = 0;
  for (const folder of LAYERS.flat()) {
    const files = readdirSync(join(engine, folder), { recursive: true });
    for (const file of files.filter((each) => /\.(cc|h)$/.test(each))) {
      const text = readFileSync(join(engine, folder, file), 'utf8');
      for (const [line, other] of text.matchAll(/^#include "([^/"]+)\/.*/gm)) {
        if (other === folder || other === 'convkit') continue;
        const isBelow = rowOf(other) >= 0 && rowOf(other) < rowOf(folder);
        assert.ok(isBelow, `${folder}/${file}: ${line}`);
        count++;
      }
    }
  }
  assert.ok(count > 0);
});

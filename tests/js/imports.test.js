// The modules of js/src import one way, also where they import only types.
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

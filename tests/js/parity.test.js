// Holds what is written by hand in both languages against the public C++ headers. The options and
// most enums need no such test, since they are generated.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import * as ck from 'convkit';
import ts from 'typescript';
import { readDeclarations } from '../../scripts/lib/declarations/generate.js';
import { camelCase, choiceName, isShared } from '../../scripts/lib/declarations/names.js';
import { root } from './support/process.js';

/** These functions have no meaning in the other language. */
const ONLY_CPP = ['defaultContext', 'toString'];
const ONLY_JS = ['init', 'keep', 'scope'];

const declarations = readDeclarations();
const functions = declarations.filter(({ kind }) => kind === 'function');
const valuesOf = (name) =>
  declarations.find((each) => each.name === name).values.map((value) => value.name);

/** The strings of the union type `name`, which `file` of js/src declares. */
function unionIn(file, name) {
  const text = readFileSync(join(root, 'js/src', file), 'utf8');
  const { statements } = ts.createSourceFile(file, text, ts.ScriptTarget.Latest);
  const alias = statements.find((statement) => statement.name?.text === name);
  return alias.type.types.map(({ literal }) => literal.text).sort();
}

test('both languages have the same functions', () => {
  const cpp = new Set(functions.filter(isShared).map(({ name }) => camelCase(name)));
  for (const name of ONLY_CPP) assert.ok(cpp.delete(name), name);
  const isFunction = (name) => name[0] === name[0].toLowerCase();
  const js = Object.keys(ck).filter((name) => isFunction(name) && !ONLY_JS.includes(name));
  assert.deepEqual(js.sort(), [...cpp].sort());
});

test('both languages have the same element types and error codes', () => {
  assert.deepEqual(unionIn('dtype.ts', 'DType'), valuesOf('DType').map(choiceName).sort());
  const codes = valuesOf('ErrorCode').map((name) => name.replaceAll('_', '-'));
  assert.deepEqual(unionIn('error.ts', 'ErrorCode'), codes.sort());
});

test('convkit.h includes every header that declares a function', () => {
  const text = readFileSync(join(root, 'engine/include/convkit/convkit.h'), 'utf8');
  const missing = functions.filter(({ header }) => !text.includes(`"convkit/${header}"`));
  assert.deepEqual([...new Set(missing.map(({ header }) => header))], []);
});

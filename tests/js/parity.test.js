// Holds the public C++ headers, the bindings and the TypeScript types against each other.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import * as ck from 'convkit';
import ts from 'typescript';
import { root } from './support/process.js';

/** What has no meaning in the other language. */
const ONLY_CPP = ['defaultContext', 'toString'];
const ONLY_JS = ['init', 'keep', 'scope'];
const ONLY_CPP_OPTIONS = ['ContextOptions'];
/** No other JavaScript runs during a call, so nothing could set this flag. */
const ONLY_CPP_FIELDS = ['RunOptions.cancel'];

const camel = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
const matches = (text, pattern) => [...text.matchAll(pattern)];

function readCpp(folder) {
  const texts = readdirSync(join(root, folder)).map((file) =>
    readFileSync(join(root, folder, file), 'utf8'),
  );
  return texts.join('\n').replace(/\/\/.*/g, '');
}

const headers = readCpp('engine/include/convkit').replace(
  /^namespace detail \{[^]*?^\}(?= *$)/gm,
  '',
);
const bindings = readCpp('wasm/bindings');

/** The names of each C++ struct's fields, in order; also under each of its aliases. */
const structs = new Map(
  matches(headers, /^struct (\w+) \{([^]*?)^\};/gm).map(([, name, body]) => [
    name,
    matches(body, /(\w+)(?: = [^;]*)?;/g).map(([, field]) => field),
  ]),
);
for (const [, alias, name] of matches(headers, /^using (\w+) = (\w+);/gm)) {
  if (structs.has(name)) structs.set(alias, structs.get(name));
}

const entry = join(root, 'js/src/index.ts');
const program = ts.createProgram([entry], {
  strict: true,
  module: ts.ModuleKind.NodeNext,
  types: [],
  lib: ['lib.es2022.d.ts'],
});
const checker = program.getTypeChecker();
const exported = checker.getExportsOfModule(
  checker.getSymbolAtLocation(program.getSourceFile(entry)),
);

function declaredType(name) {
  const symbol = exported.find((each) => each.name === name);
  assert.ok(symbol, `TypeScript has no ${name}`);
  return checker.getDeclaredTypeOfSymbol(symbol);
}

test('both languages have the same functions', () => {
  const declared = matches(headers, /^(?:CONVKIT_API|inline) [^(;{]*?(\w+)\(/gm);
  const cpp = new Set(
    declared.map(([, name]) => camel(name)).filter((name) => !ONLY_CPP.includes(name)),
  );
  const js = Object.keys(ck).filter((name) => /^[a-z]/.test(name) && !ONLY_JS.includes(name));
  assert.ok(cpp.has('convTransposeBackward'));
  assert.deepEqual(js.sort(), [...cpp].sort());
});

test('the bindings list the fields of each struct by name and in order', () => {
  const bound = matches(bindings, /^CONVKIT_STRUCT\(\s*(\w+),([^)]*)\)/gm).filter(([, name]) =>
    structs.has(name),
  );
  assert.ok(bound.length >= 20);
  for (const [, name, fields] of bound)
    assert.deepEqual(fields.match(/\w+/g), structs.get(name), name);
});

test('TypeScript has each option of C++, no other, and documents it', () => {
  const names = [...structs.keys()].filter(
    (name) => /Options$/.test(name) && !ONLY_CPP_OPTIONS.includes(name),
  );
  assert.ok(names.length >= 20);
  for (const name of names) {
    const fields = structs
      .get(name)
      .filter((field) => !ONLY_CPP_FIELDS.includes(`${name}.${field}`));
    const properties = declaredType(name).getProperties();
    assert.deepEqual(properties.map((each) => each.name).sort(), fields.map(camel).sort(), name);
    const bare = properties.filter((each) => each.getDocumentationComment(checker).length === 0);
    assert.deepEqual(
      bare.map((each) => `${name}.${each.name}`),
      [],
    );
  }
});

test('named choices are spelled alike, and bound in order', () => {
  const RESPELLED = { automatic: 'auto', boolean: 'bool' };
  const bound = matches(bindings, /^CONVKIT_ENUM\(\s*(\w+),\s*"([^"]*)"/gm);
  assert.ok(bound.length >= 8);
  for (const [, name, list] of bound) {
    const choices = list.split(/,\s*/).map(camel);
    const [, body] = headers.match(RegExp(`enum class ${name}\\b[^{]*\\{([^}]*)`));
    const cpp = body.match(/\w+/g).map((each, i) => choices[i] && (RESPELLED[each] ?? camel(each)));
    assert.deepEqual(choices, cpp, name);
    // JavaScript runs only two of the instruction sets, and types `wrt` for each operator.
    if (name === 'Simd' || !exported.some((each) => each.name === name)) continue;
    const typed = declaredType(name).types.filter((each) => each.isStringLiteral());
    assert.deepEqual(typed.map((each) => each.value).sort(), choices.filter(Boolean).sort(), name);
  }
});

// The build's rearrangement of the binaries. All the other tests run on what it gives.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { readModule, writeModule } from '../../scripts/lib/compressible/binary.js';
import { root } from './support/process.js';

const bytes = readFileSync(join(root, 'dist/simd128.wasm'));

test('a module stays valid with its functions in another order, and comes back whole', () => {
  const reversed = (binary) => {
    const module = readModule(binary);
    return writeModule({ ...module, functions: module.functions.reverse() });
  };
  const once = reversed(bytes);
  assert.ok(WebAssembly.validate(once));
  assert.ok(!once.equals(bytes));
  assert.ok(reversed(once).equals(writeModule(readModule(bytes))));
});

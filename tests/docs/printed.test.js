// The comparison of printed values must be able to fail.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runNode } from '../js/support/process.js';
import { assertPrinted, withMarks } from './printed.js';

async function check(source) {
  assertPrinted(source, (await runNode(['-e', withMarks(source)])).stdout);
}

test('a comment must show what its line prints', async () => {
  await check(`console.log(Int8Array.of(1, 2), { a: 'b', c: 3 }); // [1, 2] { a: "b", … }
    console.log(4); // This is prose.`);
  await assert.rejects(check('console.log([1, 25]); // [1, 2]'), /shows \[1, 2\], but prints/);
  await assert.rejects(check('if (false)\n  console.log(1); // 1'), /never ran/);
});

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { CASE_FILES, parseCases, runCases } from './support/cases.js';
import { assertNoLeak, ck } from './support/engine.js';

const read = (file) =>
  parseCases(readFileSync(new URL(`../cases/${file}`, import.meta.url), 'utf8'));

for (const file of CASE_FILES) {
  test(`the cases of ${file}`, () => {
    const cases = read(file);
    assertNoLeak(() => {
      const { runs, failures } = runCases(ck, cases);
      assert.deepEqual(failures, []);
      assert.ok(runs.float32 >= cases.length && runs.float64 >= cases.length);
      assert.ok(runs.float16 > 0 && runs.bfloat16 > 0);
    });
  });
}

test('the runner notices a wrong value, a wrong shape and a missing error', () => {
  const [right] = read('edges.jsonl');
  const { shape, data } = right.expected;
  for (const expected of [
    { shape, data: data.map((value) => value * 1.02) },
    { shape: [data.length], data },
    { error: 'invalid-argument' },
  ]) {
    assert.deepEqual(runCases(ck, [{ ...right, expected }]).runs, {});
  }
});

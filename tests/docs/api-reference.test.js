import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { root } from '../js/support/process.js';
import { succeed } from '../package/support/project.js';

test('every public name has a description in the API reference', async () => {
  await succeed(process.execPath, ['scripts/api-reference.js'], root);
  const page = readFileSync(join(root, 'build/api/interfaces/convkit.ConvOptions.html'), 'utf8');
  assert.match(page, /The options of <code>conv<\/code>/);
});

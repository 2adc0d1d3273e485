// Installs the last commit from a git URL, for which npm builds it in a clone of its own.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { root } from '../../js/support/process.js';
import {
  assertCommandWorks,
  createProject,
  expected,
  IMPORTING,
  runScript,
} from '../support/project.js';

test('the package installs from a git URL, and works', async () => {
  const folder = await createProject([`git+${pathToFileURL(root)}`], { timeout: 30 * 60_000 });
  assert.deepEqual(await runScript(folder, 'import.js', IMPORTING), expected(2, 'native'));
  await assertCommandWorks(folder);
});

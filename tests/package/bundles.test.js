// Bundles for other targets than a page's modules: a classic script, Electron's renderer and Node.
import assert from 'node:assert/strict';
import { cpSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { build } from 'esbuild';
import { openPage } from '../browser/support/chromium.js';
import { ISOLATED, serve } from '../browser/support/server.js';
import { buildWithWebpack } from './support/bundlers.js';
import { createProject, expected, pack, succeed } from './support/project.js';

const folder = await createProject(['--offline', await pack()]);
const installed = join(folder, 'node_modules/convkit');

/** Opens an isolated page whose one script is `script`, and gives its outcome or its error. */
async function outcomeOf(t, script) {
  writeFileSync(
    join(folder, 'index.html'),
    `<link rel="icon" href="data:,"><script src="${script}"></script>`,
  );
  const page = await openPage(t, `${await serve(t, folder, { headers: ISOLATED })}/`);
  const settled = () =>
    globalThis.outcome.then(JSON.stringify, (error) =>
      JSON.stringify(`${error.code}: ${error.message}`),
    );
  return JSON.parse(await page.evaluate(settled));
}

test("esbuild's classic script finds the package's files beside itself, or says what to do", async (t) => {
  const entry = "import './main.js'; outcome.catch(() => undefined);";
  await build({
    stdin: { contents: entry, resolveDir: folder },
    bundle: true,
    format: 'iife',
    outfile: join(folder, 'iife/bundle.js'),
    logLevel: 'error',
  });
  assert.match(
    await outcomeOf(t, 'iife/bundle.js'),
    /^load-failed: init: cannot load .*\/iife\/relaxed\.wasm: .*404; pass .* as wasmUrl$/,
  );
  cpSync(join(installed, 'dist'), join(folder, 'iife'), { recursive: true });
  assert.deepEqual(await outcomeOf(t, 'iife/bundle.js'), expected(2));
});

test("webpack gives Electron's renderer the build for browsers, which runs in Chromium", async (t) => {
  const output = { path: join(folder, 'renderer'), globalObject: 'globalThis' };
  await buildWithWebpack(folder, 'renderer', { target: 'electron-renderer', output });
  assert.deepEqual(await outcomeOf(t, 'renderer/main.js'), expected(2));
});

test('webpack for Node runs the installed addon, and without it WebAssembly on threads', async () => {
  // A thread that fails to start says so only after some time.
  const report = `import * as ck from 'convkit'; import './main.js';
    outcome.then((all) => setTimeout(() => console.log(JSON.stringify({ ...all, threads: ck.info().threads })), 1000));`;
  writeFileSync(join(folder, 'report.js'), report);
  await buildWithWebpack(folder, 'server', { target: 'node', entry: './report.js' });
  writeFileSync(join(folder, 'server/package.json'), '{ "type": "commonjs" }');
  const run = async () => JSON.parse(await succeed(process.execPath, ['server/main.js'], folder));
  assert.deepEqual(await run(), expected(2, 'native'));
  renameSync(installed, `${installed}-away`);
  const { note, ...outcome } = await run();
  assert.deepEqual(outcome, expected(2));
  assert.match(note, /^the package has no native addon/);
});

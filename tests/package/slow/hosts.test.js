// The installed package in Deno, Bun, Jest and workerd, which ../hosts installs.
import assert from 'node:assert/strict';
import { readdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { test } from 'node:test';
import { build } from 'esbuild';
import { root } from '../../js/support/process.js';
import { createProject, expected, pack, succeed } from '../support/project.js';

const hosts = join(root, 'tests/package/hosts');
const folder = await createProject(['--offline', await pack()]);
// No install script has run, and Bun's command is a stub without its own.
const bun = join('@oven', readdirSync(join(hosts, 'node_modules/@oven'))[0], 'bin/bun');
const program = (name) => join(hosts, 'node_modules', name === 'bun' ? bun : `.bin/${name}`);
const env = {
  ...process.env,
  DENO_NO_UPDATE_CHECK: '1',
  DO_NOT_TRACK: '1',
  NODE_TEST_CONTEXT: undefined,
};

// A thread that fails to start says so only after some time.
writeFileSync(
  join(folder, 'report.js'),
  `import * as ck from 'convkit'; import * as worker from 'convkit/worker';
  import { scenario } from './scenario.js';
  const outcome = await scenario(ck, worker, { backend: process.argv[2] });
  await new Promise((resolve) => setTimeout(resolve, 1000));
  console.log(JSON.stringify({ ...outcome, threads: ck.info().threads, note: ck.info().note }));`,
);
const report = async (name, flags, backend) =>
  JSON.parse(
    await succeed(program(name), ['run', ...flags, 'report.js', backend], folder, { env }),
  );

for (const backend of ['native', 'wasm']) {
  test(`Deno runs the ${backend} back end on threads`, async () => {
    assert.deepEqual(
      await report('deno', ['--allow-read', '--allow-ffi'], backend),
      expected(2, backend),
    );
  });
  test(`Bun runs the ${backend} back end on threads`, async () => {
    assert.deepEqual(await report('bun', [], backend), expected(2, backend));
  });
}

test('Deno without the permission for an addon runs WebAssembly, and says why', async () => {
  const { note, ...outcome } = await report('deno', ['--allow-read', '--no-prompt'], 'auto');
  assert.deepEqual(outcome, expected(2));
  assert.match(note, /the native addon did not load: .*--allow-ffi/);
});

test('Jest requires the package, with and without jsdom, and gives each file its own engine', async () => {
  // Jest runs no ES module, so the scenario is converted. It imports nothing of convkit.
  await build({
    entryPoints: [join(folder, 'scenario.js')],
    bundle: true,
    format: 'cjs',
    outfile: join(folder, 'scenario.cjs'),
  });
  const jsdom = createRequire(`${hosts}/`).resolve('jest-environment-jsdom');
  for (const environment of ['node', jsdom]) {
    for (const backend of ['native', 'wasm']) {
      const source = `/** @jest-environment ${environment} */
        const ck = require('convkit');
        test('convkit', async () => {
          // Only the scenario's writer of ONNX files needs this, and only meanwhile.
          const own = globalThis.TextEncoder;
          globalThis.TextEncoder = require('node:util').TextEncoder;
          const outcome = await require('./scenario.cjs').scenario(ck, require('convkit/worker'), { backend: '${backend}' });
          globalThis.TextEncoder = own;
          expect(outcome).toEqual(${JSON.stringify(expected(2, backend))});
          const x = ck.tensor([1, 2], [2]);
          expect([x.shape, x.data()]).toStrictEqual([[2], Float32Array.of(1, 2)]);
          expect(ck.saveTensors({ x })).toBeInstanceOf(Uint8Array);
          expect(typeof require('convkit/ort').InferenceSession.create).toBe('function');
        }, 60000);`;
      writeFileSync(
        join(folder, `${environment === jsdom ? 'jsdom' : 'node'}-${backend}.test.cjs`),
        source,
      );
    }
  }
  const args = ['--runInBand', '--json', '--testMatch=**/*.test.cjs', '--no-watchman'];
  const { numPassedTests } = JSON.parse(await succeed(program('jest'), args, folder, { env }));
  assert.equal(numPassedTests, 4);
});

/** Bundles the scenario as Wrangler does, under `conditions`, and runs it as a test of workerd's. */
async function inWorkerd(name, conditions, imports, options, compatibilityDate) {
  const contents = `import * as ck from 'convkit'; import { scenario } from './scenario.js'; ${imports}
    const noWorker = { spawnModel: () => Promise.reject(new Error('none')) };
    export default { async test() {
      const outcome = await scenario(ck, noWorker, ${options}).catch((error) => error.code + ': ' + error.message);
      console.log(JSON.stringify(outcome));
    } };`;
  const { metafile } = await build({
    stdin: { contents, resolveDir: folder },
    absWorkingDir: folder,
    outfile: `${name}/worker.js`,
    bundle: true,
    format: 'esm',
    conditions,
    loader: { '.wasm': 'copy' },
    metafile: true,
  });
  const files = Object.keys(metafile.outputs).map((path) => path.slice(name.length + 1));
  const modules = [
    '(name = "worker.js", esModule = embed "worker.js")',
    ...files
      .filter((file) => file.endsWith('.wasm'))
      .map((file) => `(name = "${file}", wasm = embed "${file}")`),
  ];
  writeFileSync(
    join(folder, name, 'config.capnp'),
    `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (services = [(name = "main", worker = (
      modules = [${modules.join(', ')}], compatibilityDate = "${compatibilityDate}", globalOutbound = "main"))]);`,
  );
  const printed = await succeed(program('workerd'), ['test', `${name}/config.capnp`], folder);
  return JSON.parse(printed.match(/^["{].*/m)[0]);
}

test("workerd runs the package's binary, or one that the program imports", async () => {
  const { threads, backend, best, values } = expected(1);
  const note = 'this host cannot start workers';
  const working = { threads, backend, best, values, note, worker: 'false: none' };
  assert.deepEqual(
    await inWorkerd('own', ['workerd', 'worker', 'browser'], '', '{}', '2025-09-01'),
    working,
  );
  const imports = "import wasm from 'convkit/relaxed.wasm';";
  assert.deepEqual(await inWorkerd('given', [], imports, '{ wasm }', '2024-01-01'), working);
  assert.match(
    await inWorkerd('none', [], '', '{}', '2025-09-01'),
    /^load-failed: init: cannot find the binary: .*; pass .* as wasm,/,
  );
});

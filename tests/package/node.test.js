// The tarball, installed in an empty folder and used from Node.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { recentNode } from '../../scripts/lib/toolchain.js';
import { root } from '../js/support/process.js';
import {
  assertCommandWorks,
  createProject,
  expected,
  IMPORTING,
  pack,
  runScript,
  succeed,
} from './support/project.js';

const tarball = await pack();
const folder = await createProject(['--offline', tarball]);
const tool = (name, args) => succeed(join(root, 'node_modules/.bin', name), args, folder);

test('it brings no dependency and no install script', () => {
  const installed = readdirSync(join(folder, 'node_modules')).filter((name) => name[0] !== '.');
  assert.deepEqual(installed, ['convkit']);
  assert.doesNotMatch(readFileSync(join(folder, 'package-lock.json'), 'utf8'), /hasInstallScript/);
});

test('it has its docs and its notices, and no `any` in its types', () => {
  const read = (file) => readFileSync(join(folder, 'node_modules/convkit', file), 'utf8');
  assert.match(read('docs/operators.md'), /convTranspose/);
  assert.match(read('dist/NOTICES.txt'), /Emscripten authors[^]*Mapbox/);
  const types = readdirSync(join(folder, 'node_modules/convkit/dist/types'), { recursive: true });
  for (const file of types.filter((each) => each.endsWith('.ts'))) {
    assert.doesNotMatch(read(`dist/types/${file}`).replace(/\/\*[^]*?\*\//g, ''), /\bany\b/, file);
  }
});

test(
  'its addon needs only the C library, and exports only its entry points',
  { skip: process.platform !== 'linux' },
  async () => {
    const addon = `node_modules/convkit/dist/native/linux-${process.arch}.node`;
    const needed = (await succeed('readelf', ['-d', addon], folder)).matchAll(/NEEDED.*\[(.*)\]/g);
    assert.deepEqual(
      [...needed]
        .map(([, name]) => name)
        .filter((name) => !/^(ld-linux|lib(c|m|dl|pthread)\.)/.test(name)),
      [],
    );
    const exported = await succeed('nm', ['-D', '--defined-only', '-j', addon], folder);
    assert.deepEqual(exported.trim().split('\n'), [
      'napi_register_module_v1',
      'node_api_module_get_api_version_v1',
    ]);
  },
);

test('import', async () => {
  assert.deepEqual(await runScript(folder, 'import.js', IMPORTING), expected(2, 'native'));
});

test('require, also in a Node that cannot require an ES module', async () => {
  const source = `import('./scenario.js')
    .then(({ scenario }) => scenario(require('convkit'), require('convkit/worker')))
    .then((outcome) => console.log(JSON.stringify(outcome)));`;
  assert.deepEqual(
    await runScript(folder, 'require.cjs', source, recentNode()),
    expected(2, 'native'),
  );
  const early = await succeed(
    recentNode(),
    ['--no-experimental-require-module', 'require.cjs'],
    folder,
  );
  assert.deepEqual(JSON.parse(early), expected(2, 'native'));
});

test('worker_threads', async () => {
  writeFileSync(join(folder, 'inner.js'), IMPORTING);
  const source = `import { Worker } from 'node:worker_threads'; new Worker('./inner.js');`;
  assert.deepEqual(await runScript(folder, 'outer.js', source), expected(2, 'native'));
});

test('convkit/ort serves import and require, with types', async () => {
  const sources = {
    'feeds.cts': `import ort = require('convkit/ort');
      export const feeds: ort.InferenceSession.FeedsType = {
        x: new ort.Tensor('float32', [21], [1, 1, 1]),
      };`,
    'session.mts': `import ort, { InferenceSession, Tensor, type TypedTensor } from 'convkit/ort';
      import { feeds } from './feeds.cjs';
      // @ts-expect-error
      import { doubler } from './worker.js';
      ort.env.wasm.numThreads = 1;
      const options: InferenceSession.SessionOptions = { executionProviders: [{ name: 'wasm' }] };
      const session: InferenceSession = await InferenceSession.create(doubler(), options);
      const y: Tensor = (await session.run(feeds, ['y'])).y;
      export const typed: TypedTensor<'int64'> = new Tensor(BigInt64Array.of(1n));
      // @ts-expect-error
      export const wrong = () => new Tensor('float32', new Int32Array(1));
      console.log([(y.data as Float32Array)[0], feeds.x instanceof Tensor].join());`,
  };
  for (const [file, source] of Object.entries(sources)) writeFileSync(join(folder, file), source);
  await tool('tsc', ['--strict', '--module', 'node16', '--target', 'es2022', 'session.mts']);
  assert.equal(await succeed(recentNode(), ['session.mjs'], folder), '42,true\n');
});

test('the main entry does not load convkit/ort', () => {
  const dist = join(folder, 'node_modules/convkit/dist');
  const holders = readdirSync(dist)
    .filter((file) => file.endsWith('.js'))
    .filter((file) => /InferenceSession|ort\.js"/.test(readFileSync(join(dist, file), 'utf8')));
  assert.deepEqual(holders, ['ort.js']);
});

test('npx convkit', () => assertCommandWorks(folder));

test('publint finds nothing', () => tool('publint', ['--strict', tarball]));

test('arethetypeswrong finds nothing', () => tool('attw', [tarball]));

test('CommonJS and ES modules share their types and their engine', async () => {
  const sources = {
    'make.cts': `import ck = require('convkit');
      export const make = (): ck.Tensor => ck.tensor([-2, 3], [2]);`,
    'use.mts': `import * as ck from 'convkit'; import { make } from './make.cjs';
      await ck.init();
      console.log(ck.relu(make()).data().join());`,
  };
  for (const [file, source] of Object.entries(sources)) writeFileSync(join(folder, file), source);
  await tool('tsc', ['--strict', '--module', 'node16', '--target', 'es2022', 'use.mts']);
  assert.equal(await succeed(recentNode(), ['use.mjs'], folder), '0,3\n');
});

test('strict TypeScript accepts right calls and refuses wrong ones, and `using` frees', async () => {
  const source = `import * as ck from 'convkit';
    import { spawnModel, type WorkerModel } from 'convkit/worker';
    export const spawn = (): Promise<WorkerModel> => spawnModel('model.onnx', { threads: 1 });
    export function mistakes(x: ck.Tensor) {
      // @ts-expect-error
      ck.conv(x, x, { strides: 2 });
      // @ts-expect-error
      ck.convBackward(x, x, x, { activation: 'relu' });
    }
    interface Weights { w: ck.Tensor }
    export const train = (weights: Weights) => [ck.adam(weights), ck.saveTensors(weights)];
    export const first = (x: ck.Tensor): number => x.data<Float32Array>()[0];
    // @ts-expect-error
    export const made = () => new ck.Model();
    await ck.init();
    {
      using x = ck.zeros([1, 4, 1]);
      using y = ck.maxPool(x, { window: [2], padding: [[0, 1]] });
      const into: Float32Array = y.data(new Float32Array(2));
      console.log([into.length, ck.memory().tensors].join());
    }
    console.log(ck.memory().tensors);`;
  writeFileSync(join(folder, 'typed.ts'), source);
  await tool('tsc', ['--strict', '--module', 'nodenext', '--target', 'es2022', 'typed.ts']);
  assert.equal(await succeed(process.execPath, ['typed.js'], folder), '2,2\n0\n');
  const types = readFileSync(
    join(folder, 'node_modules/convkit/dist/types/generated/types.d.ts'),
    'utf8',
  );
  assert.match(types, /\/\*\* Rounds the output size up.*\n *ceilMode/);
});

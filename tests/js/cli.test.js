import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { onnx, weight } from './support/onnx.js';
import { root, runNode, temporaryFolder } from './support/process.js';

const folder = temporaryFolder();
const convkit = (...args) => runNode(['dist/node/cli.js', ...args]);

function save(input, shape) {
  const path = join(folder, 'model.onnx');
  const nodes = [
    ['Conv', `${input} w`, 'c'],
    ['Relu', 'c', 'y'],
  ];
  writeFileSync(
    path,
    onnx({
      inputs: { [input]: shape },
      outputs: { y: null },
      weights: { w: weight(4, 3, 3, 3) },
      nodes,
      metadata: { names: '\x1b[2Jcat' },
    }),
  );
  return path;
}

test('check lists inputs, outputs, layers and memory', async () => {
  const { code, stdout } = await convkit('check', save('x', ['n', 3, 8, 8]));
  assert.equal(code, 0);
  assert.match(stdout, /^inputs:\n {2}x {2}float32 {2}\[n, 3, 8, 8\]\noutputs:\n {2}y /);
  assert.match(stdout, /\nmetadata:\n {2}names {2}\?\[2Jcat\n/);
  assert.match(stdout, /\d\.\d{3} +[\d.]+% {2}Conv\+Relu/);
  assert.match(stdout, /y {2}float32 {2}\[1, 4, 6, 6\]\ntime: .* ms.*\npeak memory: [\d.]+ MB/);
});

test('--shape gives the dynamic sizes, and is asked for where it is needed', async () => {
  const path = save('a=b', [1, 3, 'h', 'w']);
  assert.match((await convkit('check', path, '--shape', 'a=b=1,3,5,9')).stdout, /\[1, 4, 3, 7\]/);
  for (const [flags, message] of [
    [[], /give its size, as in --shape a=b=1,3,64,64/],
    [['--shape', 'x=1,3,5,9'], /no input 'x', only a=b/],
    [['--shape', '1x3'], /must be like name=1,3,224,224/],
    [['--shape', 'a=b=1,2,5,9'], /the model expects/],
  ]) {
    const { code, stderr } = await convkit('check', path, ...flags);
    assert.equal(code, 1);
    assert.match(stderr, message);
  }
});

test('--values lists what --output takes, and --input-shape replaces a fixed size', async () => {
  const path = save('x', [1, 3, 8, 8]);
  assert.equal((await convkit('check', path, '--values')).stdout, 'c\ny\n');
  const { stdout } = await convkit('check', path, '--output', 'c', '--input-shape', 'x=2,3,5,9');
  assert.match(stdout, /% {2}Conv /);
  assert.match(stdout, /results:\n {2}c {2}float32 {2}\[2, 4, 3, 7\]\ntime/);
  assert.match((await convkit('check', path, '--output', 'z')).stderr, /'z'.*no such value/);
  assert.match((await convkit('check', path, '--input-shape', 'x')).stderr, /must be like/);
});

test("each layer's time is its best, whichever run that came from", async () => {
  // Every run holds up one of two layers, so no single run has both best times.
  const unevenRuns = join(folder, 'uneven.mjs');
  writeFileSync(
    unevenRuns,
    `import { Model } from '${pathToFileURL(join(root, 'dist/node/index.js'))}';
    let runs = 0;
    performance.now = () => runs;
    Model.prototype.profile = () => {
      const times = runs++ % 2 ? [1, 90] : [80, 3];
      const layers = times.map((ms, i) => ({ name: 'layer' + i, op: 'Conv', algorithm: 'direct', dtype: 'float32', shape: [], ms, flops: 0 }));
      return { layers, outputs: {}, arenaBytes: 0 };
    };`,
  );
  const command = ['dist/node/cli.js', 'check', save('x', [1, 3, 8, 8])];
  const { stdout } = await runNode(['--import', pathToFileURL(unevenRuns).href, ...command]);
  assert.match(stdout, / 1\.000 +25\.0% .*layer0\n +3\.000 +75\.0% .*layer1\n/);
});

test("a file's names cannot drive the terminal", async () => {
  const { stdout } = await convkit('check', save('\x1b[2Jx', [1, 3, 4, 4]));
  assert.match(stdout, /\?\[2Jx/);
  assert.ok(!stdout.includes('\x1b'));
});

test('a bad file or command gets a message and a failing exit code', async () => {
  for (const [args, exitCode, message] of [
    [['check', 'absent.onnx'], 1, /^convkit: loadModel: cannot read absent.onnx.*\n$/],
    [['check', 'package.json'], 1, /^convkit: loadModel: .*\n$/],
    [['check', '--size'], 1, /Unknown option '--size'/],
    [['check', 'a.onnx', '--threads', 'all'], 1, /--threads must be a whole number, got 'all'/],
    [[], 2, /^usage: convkit check/],
  ]) {
    const { code, stderr } = await convkit(...args);
    assert.equal(code, exitCode);
    assert.match(stderr, message);
  }
});

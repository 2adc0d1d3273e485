// Files that convkit and Python's packages exchange. `npm test -- training` runs this.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { ck, values } from '../js/support/engine.js';
import { parseNpy } from '../js/support/networks.js';
import { runProgram, temporaryFolder } from '../js/support/process.js';
import { createUNet } from '../js/support/unet.js';
import { exportersPython, PUBLISHED } from '../onnx/exports.js';

const PYTHON = exportersPython();
const folder = temporaryFolder();
const write = (name, tensors) =>
  writeFileSync(join(folder, `${name}.safetensors`), ck.saveTensors(tensors));
const read = (name) => ck.loadTensors(readFileSync(join(folder, `${name}.safetensors`)));

async function python(command) {
  const { code, stderr } = await runProgram(PYTHON, ['tests/training/peers.py', command, folder]);
  assert.equal(code, 0, stderr);
}

function assertClose(actual, expected, name) {
  assert.deepEqual(actual.shape, expected.shape, name);
  const largest = (x) => ck.max(ck.abs(x)).data()[0];
  const error = largest(ck.sub(actual, expected)) / largest(expected);
  assert.ok(error < 1e-3, `${name} is off by ${error}`);
}

/** Takes a step of training, and holds the saved model in onnxruntime against the live one. */
async function assertSavesAStep(model, inputs, options) {
  const squares = () => Object.values(model.run(inputs, options)).map((y) => ck.mean(ck.mul(y, y)));
  const loss = () => squares().reduce((a, b) => ck.add(a, b));
  const before = model.save();
  const { grads } = ck.valueAndGrad(loss, model.parameters);
  ck.adam(model.parameters, { learningRate: 1e-4 }).step(grads);
  assert.ok(Buffer.compare(model.save(), before) !== 0);
  writeFileSync(join(folder, 'saved.onnx'), model.save());
  write('inputs', inputs);
  await python('run');
  const expected = read('outputs');
  for (const [name, y] of Object.entries(model.run(inputs))) assertClose(y, expected[name], name);
  return grads;
}

test("safetensors go both ways with Python's package", async () => {
  const types = ['float32', 'float64', 'float16', 'bfloat16', 'uint8', 'int32', 'int64', 'bool'];
  const ours = Object.fromEntries(
    types.map((type) => [type, ck.tensor([0, 1.5, 2, 3, 4, 99], [2, 3], type).permute([1, 0])]),
  );
  Object.assign(ours, { 'é"😀': ck.tensor([7], []), empty: ck.zeros([0, 2]) });
  write('ours', ours);
  await python('reverse');
  const theirs = read('theirs');
  assert.deepEqual(Object.keys(theirs), Object.keys(ours).sort());
  for (const [name, tensor] of Object.entries(ours)) {
    assert.deepEqual([theirs[name].dtype, theirs[name].shape], [tensor.dtype, tensor.shape]);
    assert.deepEqual(values(theirs[name]), values(tensor).reverse());
  }
});

test("a network from each of PyTorch's exporters trains as in PyTorch, and onnxruntime runs the result", async () => {
  await python('export');
  const { x, ...figures } = read('figures');
  for (const exporter of ['torchscript', 'dynamo']) {
    const model = await ck.loadModel(join(folder, `${exporter}.onnx`), { trainable: true });
    const grads = await assertSavesAStep(model, { x }, { training: true });
    const named = Object.entries(grads).map(([name, grad]) => [`grad.${name}`, grad]);
    const ours = { ...model.buffers, ...Object.fromEntries(named) };
    assert.deepEqual(Object.keys(ours).sort(), Object.keys(figures).sort());
    for (const [name, tensor] of Object.entries(figures)) assertClose(ours[name], tensor, name);
  }
});

test('onnxruntime runs a traced U-Net, at a size other than the example', async () => {
  const { parameters, forward } = createUNet(ck);
  const inputShapes = { x: ['n', 'h', 'w', 2] };
  const model = ck.trace(forward, { x: ck.zeros([1, 8, 8, 2]) }, { parameters, inputShapes });
  await assertSavesAStep(model, { x: ck.randomNormal([3, 10, 16, 2], { seed: 1 }) });
});

test("lstm and gru have PyTorch's results and gradients, and its exports train", async () => {
  await python('recurrent');
  for (const kind of ['gru', 'lstm']) {
    const given = read(`${kind}-given`);
    const { x, hidden, cell, ...weights } = given;
    const options = { direction: 'bidirectional', lengths: ck.tensor([4, 6, 1], [3], 'int64') };
    const layer = () => ck[kind](x, weights, { ...options, hidden, ...(cell && { cell }) });
    const sums = () => Object.values(layer()).map((y) => ck.sum(ck.exp(y)));
    const { grads } = ck.valueAndGrad(() => sums().reduce((a, b) => ck.add(a, b)), given);
    for (const [part, ours] of Object.entries({ results: layer(), grads })) {
      const theirs = read(`${kind}-${part}`);
      assert.deepEqual(Object.keys(ours).sort(), Object.keys(theirs));
      for (const name of Object.keys(ours)) assertClose(ours[name], theirs[name], name);
    }
    const loaded = await ck.loadModel(join(folder, `${kind}.onnx`), { trainable: true });
    await assertSavesAStep(loaded, { x });
    const forward = (inputs) => ck[kind](inputs.x, weights, options);
    await assertSavesAStep(ck.trace(forward, { x }, { parameters: weights }), { x });
  }
});

test("fromPixels is torchvision's Resize with antialias, and plain interpolation without", async () => {
  const x = ck.randomUniform([90, 200, 3], { seed: 1, high: 256 }).cast('uint8');
  write('picture', { x });
  await python('pixels');
  const { smooth, plain } = read('resized');
  const options = { size: [23, 31], layout: 'channelsFirst' };
  assertClose(ck.fromPixels(x, { ...options, antialias: true }), smooth, 'smooth');
  assertClose(ck.fromPixels(x, options), plain, 'plain');
});

const names = existsSync(PUBLISHED) ? readdirSync(PUBLISHED) : [];
if (names.length === 0) test('published networks', { skip: `there are none at ${PUBLISHED}` });
for (const name of names.filter((each) => existsSync(join(PUBLISHED, each, 'about.json')))) {
  test(`onnxruntime runs ${name} after a step of fine-tuning`, async () => {
    const file = (part) => readFileSync(join(PUBLISHED, name, part));
    const model = await ck.loadModel(file('model.onnx'), { trainable: true });
    const inputs = JSON.parse(file('about.json')).inputs.map((input) => [
      input.name,
      ck.tensor(parseNpy(file(input.file)), input.shape),
    ]);
    await assertSavesAStep(model, Object.fromEntries(inputs));
    model.dispose();
  });
}

// The demo's panel for ONNX models.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import sharp from 'sharp';
import { pictureInputOf } from '../../examples/browser/worker/picture-input.js';
import { bestTimes } from '../../examples/browser/worker/timing.js';
import { assertNear, ck } from '../js/support/engine.js';
import { onnx, weight } from '../js/support/onnx.js';
import {
  assertInView,
  downloadFrom,
  drop,
  file,
  MARKUP,
  openDemo,
  openModel,
  openPhoto,
  PHONE,
  png,
  shows,
  valuesOf,
} from './support/demo.js';

test("it times a model's layers, with its external data in a subfolder", async (t) => {
  const page = await openDemo(t, PHONE);
  const model = onnx({
    inputs: { [MARKUP.replaceAll(' ', '/')]: ['n', 3, 'height', 'width'] },
    outputs: { y: null },
    weights: { w: { shape: [4, 3, 3, 3], location: 'weights/net.data' } },
    nodes: [
      ['Conv', `${MARKUP.replaceAll(' ', '/')} w`, 'c'],
      ['MaxPool', 'c', 'y', { kernel_shape: [2, 2], strides: [2, 2] }],
    ],
  });
  await page.setInputFiles('#model-files', file('cut.onnx', model.subarray(0, 40)));
  await shows(page, '#model-status.failed', 'Cannot use “cut.onnx”');
  await drop(page, '#model', `${MARKUP}.onnx`, model);
  await shows(page, '#model-status.failed', /weights\/net.data[^]*Drop or open that file too/);
  // Another model, even without the usual ending, is not taken for the missing data.
  await page.setInputFiles('#model-files', file('other.bin', model.subarray(0, 40)));
  await shows(page, '#model-status.failed', 'Cannot use “other.bin”');
  await page.setInputFiles('#model-files', file('net.data', 'too short'));
  await shows(page, '#model-status.failed', `Cannot use “${MARKUP}.onnx”`);
  const weights = Float32Array.from(weight(4, 3, 3, 3).data);
  await page.setInputFiles('#model-files', file('net.data', weights.buffer));
  await shows(page, '#model-status', 'the best of');
  assert.match(await page.textContent('#layers'), /Conv.*MaxPool.*127 × 127/);
  assert.equal(await page.locator('img[src=x]').count(), 0);

  const timeAt = async (shape) => {
    await page.fill('[name=shape]', shape);
    await page.tap('#time');
  };
  await timeAt('1, 3, -8, 8');
  await shows(page, '#model-status.failed', 'must be whole numbers');
  await timeAt('2, 3, 20, 40');
  await shows(page, '#layers', '9 × 19');
  assert.equal(await page.textContent('#timed-at'), '2 × 3 × 20 × 40');
});

test("each layer's time is its best, whichever run that came from", () => {
  let runs = 0;
  const profile = () => ({
    layers: (runs++ % 2 ? [1, 90] : [80, 3]).map((ms, i) => ({ name: `layer ${i}`, ms })),
  });
  assert.deepEqual(
    bestTimes({ profile }, {}).layers.map(({ ms }) => ms),
    [1, 3],
  );
});

test('it tries the usual sizes, takes values for small inputs, and warns of training', async (t) => {
  const page = await openDemo(t);
  const needing = (side) => ({
    inputs: {
      x: ['n', 1, 'h', 'w'],
      sr: { dtype: 'int64', shape: [] },
      sizes: { dtype: 'int64', shape: [2] },
    },
    outputs: { y: null, filled: null, rate: null },
    weights: { row: weight(side) },
    nodes: [
      ['Add', 'x row', 'y'],
      ['Cast', 'sr', 'rate', { to: 1 }],
      ['Expand', 'rate sizes', 'spread'],
      ['Relu', 'spread', 'filled'],
    ],
  });
  await openModel(page, 'usual.onnx', needing(224));
  await shows(page, '#model-status', 'is a guess');
  const shown = await valuesOf(page, '#model-inputs input');
  assert.deepEqual(shown, ['1, 1, 224, 224', '16000', '2', '224, 224']);

  await page.getByLabel('sizes holds').fill('5, 6, 7');
  await page.click('#time');
  await shows(page, '#model-status.failed', '3 values cannot fill');
  await page.getByLabel('sizes holds').fill('5, 7');
  await page.click('#time');
  await shows(page, '#layers', '5 × 7');

  await openModel(page, 'odd.onnx', needing(77));
  await shows(page, '#model-status.failed', 'takes none of the usual sizes');
  await page.locator('[name=shape]').first().fill('1, 1, 77, 77');
  await page.evaluate(() => ['train', 'time'].forEach((id) => document.getElementById(id).click()));
  await shows(page, '#model-status', 'Training ran at the same time');
});

test("a picture model runs on the visitor's photo at full size, and shows its result", async (t) => {
  const page = await openDemo(t);
  await openPhoto(
    page,
    'mine.png',
    await png(2101, 50, (x) => (x < 1000 ? [200, 0, 40] : [0, 100, 0])),
  );
  async function run(name, description, says) {
    await openModel(page, name, {
      inputs: { x: [1, 3, 'h', 'w'] },
      outputs: { y: null },
      ...description,
    });
    await page.getByRole('button', { name: 'Run on mine.png' }).click();
    await shows(page, '#model-status', says);
    assert.equal(await page.$eval('#progress', ({ value }) => value), 1);
    if (await page.isHidden('#result')) return undefined;
    const image = sharp(await downloadFrom(page, '#result a')).removeAlpha();
    const { data, info } = await image.raw().toBuffer({ resolveWithObject: true });
    return {
      size: [info.width, info.height],
      first: [...data.subarray(0, 3)],
      last: [...data.subarray(-3)],
    };
  }

  const doubling = {
    weights: { scales: { shape: [4], data: [1, 1, 2, 2] } },
    nodes: [['Resize', 'x  scales', 'y']],
  };
  assert.deepEqual(await run('double.onnx', doubling, /at 2101 × 50 in .* is a picture/), {
    size: [4202, 100],
    first: [200, 0, 40],
    last: [0, 100, 0],
  });

  const fixed = { ...doubling, inputs: { x: [1, 3, 64, 64] } };
  const rounded = {
    weights: doubling.weights,
    nodes: [
      ['SpaceToDepth', 'x', 'blocks', { blocksize: 8 }],
      ['DepthToSpace', 'blocks', 'same', { blocksize: 8 }],
      ['Resize', 'same  scales', 'y'],
    ],
  };
  for (const [name, description, says] of [
    ['fixed.onnx', fixed, 'in patches of 64 × 64'],
    ['rounded.onnx', rounded, 'is a picture'],
  ]) {
    const whole = { size: [4202, 100], first: [200, 0, 40], last: [0, 100, 0] };
    assert.deepEqual(await run(name, description, says), whole);
  }

  // It marks what is red, and its skip connection needs even sides.
  const masking = {
    weights: {
      w: { shape: [1, 3, 1, 1], data: [100, -100, 0] },
      scales: { shape: [4], data: [1, 1, 2, 2] },
    },
    nodes: [
      ['Conv', 'x w', 'red'],
      ['MaxPool', 'red', 'small', { kernel_shape: [2, 2], strides: [2, 2] }],
      ['Resize', 'small  scales', 'large'],
      ['Add', 'red large', 'y'],
    ],
  };
  assert.deepEqual(await run('mask.onnx', masking, /at 2101 × 50 in .* is a mask/), {
    size: [2101, 50],
    first: [80, 132, 94],
    last: [0, 100, 0],
  });

  const twoClasses = {
    inputs: { x: [1, 3, 32, 32] },
    weights: { w: { shape: [2, 3, 1, 1], data: [1, 0, 0, 0, 1, 0] } },
    nodes: [['Conv', 'x w', 'y']],
  };
  const classes = await run(
    'classes.onnx',
    twoClasses,
    /at 32 × 32, the model's own size.* is a mask/,
  );
  assert.deepEqual(
    [classes.size, classes.first],
    [
      [2101, 50],
      [200, 0, 40],
    ],
  );
  assert.notDeepEqual(classes.last, [0, 100, 0]);

  const scoring = { nodes: [['GlobalAveragePool', 'x', 'y']] };
  assert.equal(await run('scores.onnx', scoring, 'y [1, 3, 1, 1], largest at index 0'), undefined);
});

test('a photo is offered only to a model that takes one picture', () => {
  const takes = (shapes) => {
    const inputs = Object.entries(shapes).map(([name, shape]) => ({
      name,
      shape,
      dtype: 'float32',
    }));
    return pictureInputOf({ inputs })?.layout;
  };
  assert.equal(takes({ image: ['n', 'h', 'w', 3], scale: [1, 2] }), 'channelsLast');
  assert.equal(takes({ digit: [1, 1, 28, 28] }), 'channelsFirst');
  assert.equal(takes({ image: [1, 3, 'h', 'w'], mask: [1, 1, 'h', 'w'] }), undefined);
  assert.equal(takes({ mix: [1, 257, 1, 2], cache: [2, 1, 33, 16] }), undefined);
  assert.equal(takes({ x: [1, 1, 80, 'time'] }), undefined);
});

test('layers that are shorter than a step of the clock get their true shares', (t) => {
  let [now, calls] = [0, 0];
  const clock = () => Math.floor(now / 0.1) * 0.1;
  t.mock.method(performance, 'now', () => ((now += 0.01 * Math.sin(calls++) ** 2), clock()));
  const timed = (ms, name) => {
    const start = clock();
    now += ms;
    return { name, ms: clock() - start };
  };
  const times = [0.013, 0.041, 0.17];
  const { layers } = bestTimes({ profile: () => ({ layers: times.map(timed) }) }, {});
  assertNear(
    layers.map(({ ms }) => ms),
    times,
    0.004,
  );
});

test('the sample runs whatever its fields hold, and no slip loses its result', async (t) => {
  const page = await openDemo(t, PHONE);
  await page.tap('#sample-model');
  await shows(page, '#model-status', 'the best of');
  await page.fill('[name=shape]', '1, 3, 100000, 100000');
  await page.tap('#time');
  await shows(page, '#model-status.failed', /^That needs more memory/);
  await page.tap('#run-photo');
  await page.fill('[name=shape]', '1, 3, x');
  await shows(page, '#model-status', 'is a mask');
  await assertInView(page, '#model-status');
  const result = await page.getAttribute('#result img', 'src');

  await page.setInputFiles('#model-photo', file('notes.png', 'no picture'));
  await shows(page, '#model-status.failed', 'cannot read “notes.png”');
  await page.setInputFiles('#model-files', file('notes.onnx', 'no model'));
  await shows(page, '#model-status.failed', 'Cannot use “notes.onnx”');
  await page.evaluate(() =>
    ['run-photo', 'cancel'].map((id) => document.getElementById(id).click()),
  );
  await shows(page, '#model-status', 'Cancelled');
  await page.selectOption('#pixel-range', 'unit');
  assert.ok(await page.isHidden('#result'));
  await page.selectOption('#pixel-range', 'imagenet');
  assert.ok((await page.isVisible('#result')) && (await page.isVisible('#layers')));
  assert.equal(await page.getAttribute('#result img', 'src'), result);
});

test("it quantises a model on the visitor's photo, and offers the file", async (t) => {
  const page = await openDemo(t);
  const pixels = (x, y) => [3 * x, 5 * y, (x * y) % 256];
  await openPhoto(page, 'mine.png', await png(60, 40, pixels));
  const description = {
    inputs: { x: [1, 3, 'h', 'w'] },
    outputs: { y: null },
    weights: { a: weight(64, 3, 3, 3), b: weight(64, 64, 3, 3) },
    nodes: [
      ['Conv', 'x a', 'c'],
      ['Relu', 'c', 'r'],
      ['Conv', 'r b', 'y'],
    ],
  };
  await openModel(page, 'net.onnx', description);
  await page.click('#quantize');
  await shows(page, '#model-status', 'Quantised on mine.png at 60 × 40');
  assert.match(await page.textContent('#quantized-time'), /^[\d.]+ ms → [\d.]+ ms$/);
  const bytes = await downloadFrom(page, '#quantized a');
  assert.ok(bytes.length < 45_000);
  assert.equal(
    await page.textContent('#quantized-size'),
    `155 KB → ${Math.ceil(bytes.length / 1000)} KB`,
  );

  const data = await sharp(await png(60, 40, pixels))
    .raw()
    .toBuffer();
  const x = ck.fromPixels({ data, width: 60, height: 40 }, { layout: 'channelsFirst' });
  const models = await Promise.all([onnx(description), bytes].map((each) => ck.loadModel(each)));
  const [before, after] = models.map((model) => model.run({ x }).y);
  const error = ck.div(ck.norm(ck.sub(after, before)), ck.norm(before)).data()[0];
  const shown = parseFloat((await page.textContent('#quantized-error')).split('→')[1]);
  assert.ok(error > 0 && error < 0.05 && Math.abs(shown - 100 * error) < 0.1, `${shown}, ${error}`);
});

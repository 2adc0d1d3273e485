// Drives examples/browser, served as `npm run demo` serves it.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, test } from 'node:test';
import sharp from 'sharp';
import { createServer } from 'vite';
import { onnx, weight } from '../js/support/onnx.js';
import { root } from '../js/support/process.js';
import { openPage } from './support/chromium.js';

const server = await createServer({ root: join(root, 'examples/browser'), logLevel: 'warn' });
await server.listen();
after(() => server.close());

const MARKUP = '<img src=x onerror=throw(1)>';
const file = (name, bytes) => ({ name, mimeType: '', buffer: Buffer.from(bytes) });
const shows = (page, selector, hasText) => page.locator(selector, { hasText }).waitFor();

async function openDemo(t, options) {
  const page = await openPage(t, server.resolvedUrls.local[0], options);
  await shows(page, '#filter-status', 'filtered in');
  return page;
}

async function drop(page, selector, name, bytes) {
  const dataTransfer = await page.evaluateHandle(
    ([name, bytes]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([Uint8Array.from(bytes)], name));
      return transfer;
    },
    [name, [...bytes]],
  );
  await page.dispatchEvent(selector, 'drop', { dataTransfer });
}

test('it is isolated, is served to this machine alone, and filters a photo', async (t) => {
  const page = await openDemo(t);
  assert.equal(server.httpServer.address().address, '127.0.0.1');
  assert.ok(await page.evaluate(() => crossOriginIsolated));
  assert.match(await page.innerText('header dl'), /SIMD\s+(relaxed|simd128)\s+Threads\s+\d/);
  const filtered = () =>
    page.$eval('#filtered', (canvas) => [...canvas.getContext('2d').getImageData(0, 0, 2, 1).data]);

  await page.getByRole('button', { name: 'Invert' }).click();
  const raw = { width: 2, height: 1, channels: 3 };
  const png = await sharp(Uint8Array.of(10, 20, 30, 50, 100, 200), { raw })
    .png()
    .toBuffer();
  await drop(page, '#filter', `${MARKUP}.png`, png);
  await shows(page, '#filter-status', `${MARKUP}.png, 2 × 1, filtered in`);
  assert.deepEqual(await filtered(), [245, 235, 225, 255, 205, 155, 55, 255]);

  await page.getByLabel('Row 2, column 3').fill('');
  await shows(page, '#filter-status.failed', 'Row 2, column 3 needs a number');
  await page.getByLabel('Row 2, column 3').fill('-0.2');
  await shows(page, '#filter-status', 'filtered in');
  assert.deepEqual(await filtered(), [235, 215, 185, 255, 195, 135, 15, 255]);

  await page.setInputFiles('#photo-file', file('notes.png', 'no picture'));
  await shows(page, '#filter-status.failed', 'cannot read “notes.png” as a picture');
});

test('it trains, and reads digits drawn anywhere and at any size', async (t) => {
  const page = await openDemo(t, { hasTouch: true });
  page.setDefaultTimeout(120_000);
  await page.click('#train');
  await page.waitForFunction(() => document.querySelector('#losses').points.length >= 50);
  await page.click('#train');
  await shows(page, '#digits-status', 'Stopped after');
  assert.ok(parseFloat(await page.textContent('#accuracy')) > 85);

  const drawings = [
    { digit: 7, at: [8, 8], scale: 5, strokes: [[0, 0, 7, 0, 2, 10]] },
    {
      digit: 4,
      at: [130, 130],
      scale: 5,
      strokes: [
        [1, 0, 0, 6, 7, 5],
        [6, 0, 5, 10],
      ],
    },
    { digit: 2, at: [20, 10], scale: 18, strokes: [[1, 2, 3, 0, 6, 1, 6, 4, 0, 10, 8, 10]] },
  ];
  const session = await page.context().newCDPSession(page);
  const touch = (type, ...touchPoints) =>
    session.send('Input.dispatchTouchEvent', { type, touchPoints });
  for (const { digit, at, scale, strokes } of drawings) {
    const pad = await page.locator('#pad').boundingBox();
    for (const stroke of strokes) {
      for (let i = 0; i < stroke.length; i += 2) {
        const [x, y] = [pad.x + at[0] + scale * stroke[i], pad.y + at[1] + scale * stroke[i + 1]];
        await touch(i === 0 ? 'touchStart' : 'touchMove', { x, y });
      }
      await touch('touchEnd');
    }
    await shows(page, '#digit', String(digit));
    await page.tap('#clear');
    await shows(page, '#digit', '?');
  }
  for (const key of ['Space', 'ArrowUp', 'ArrowUp']) await page.press('#pad', key);
  await shows(page, '#digit', '1');
  await page.keyboard.press('Delete');
  await shows(page, '#digit', '?');
});

test("it times a model's layers, and fits a phone", async (t) => {
  const page = await openDemo(t, { viewport: { width: 360, height: 740 }, hasTouch: true });
  const model = onnx({
    inputs: { [MARKUP.replaceAll(' ', '/')]: ['n', 3, 'height', 'width'] },
    outputs: { y: null },
    weights: { w: { shape: [4, 3, 3, 3], location: 'net.data' } },
    nodes: [
      ['Conv', `${MARKUP.replaceAll(' ', '/')} w`, 'c'],
      ['MaxPool', 'c', 'y', { kernel_shape: [2, 2], strides: [2, 2] }],
    ],
  });
  await page.setInputFiles('#model-files', file('cut.onnx', model.subarray(0, 40)));
  await shows(page, '#profile-status.failed', 'Cannot use “cut.onnx”');
  await drop(page, '#profile', `${MARKUP}.onnx`, model);
  await shows(page, '#profile-status.failed', /'net.data'[^]*Drop or open that file too/);
  const weights = Float32Array.from(weight(4, 3, 3, 3).data);
  await page.setInputFiles('#model-files', file('net.data', weights.buffer));
  await shows(page, '#profile-status', 'The fastest of');
  assert.match(await page.textContent('#layers'), /Conv.*MaxPool.*127 × 127/);
  assert.equal(await page.locator('main img').count(), 0);

  const timeAt = async (shape) => {
    await page.fill('#model-inputs input', shape);
    await page.tap('#time');
  };
  await timeAt('1, 3, -8, 8');
  await shows(page, '#profile-status.failed', 'must be whole numbers');
  await timeAt('2, 3, 20, 40');
  await shows(page, '#layers', '9 × 19');
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
});

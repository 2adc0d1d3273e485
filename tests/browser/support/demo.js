// Serves examples/browser as `npm run demo` does, and drives it.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after } from 'node:test';
import sharp from 'sharp';
import { createServer } from 'vite';
import { onnx } from '../../js/support/onnx.js';
import { root } from '../../js/support/process.js';
import { openPage } from './chromium.js';

const faults = new Map();

/** Until the test `t` ends, `answer` gets the response to each request whose address matches. */
export function sabotage(t, pattern, answer) {
  faults.set(pattern, answer);
  t.after(() => faults.delete(pattern));
}

function applyFaults(request, response, next) {
  const fault = [...faults].find(([pattern]) => pattern.test(request.url));
  return fault ? fault[1](response) : next();
}

export const server = await createServer({
  root: join(root, 'examples/browser'),
  logLevel: 'warn',
  plugins: [{ name: 'faults', configureServer: (vite) => void vite.middlewares.use(applyFaults) }],
});
await server.listen();
after(() => server.close());

export const DESKTOP = { viewport: { width: 1280, height: 800 } };
export const PHONE = { viewport: { width: 390, height: 720 }, hasTouch: true };
export const MARKUP = '<img src=x onerror=throw(1)>';

export const file = (name, bytes) => ({ name, mimeType: '', buffer: Buffer.from(bytes) });
export const shows = (page, selector, hasText) => page.locator(selector, { hasText }).waitFor();

export async function openDemo(t, options = DESKTOP) {
  const page = await openPage(t, server.resolvedUrls.local[0], options);
  page.setDefaultTimeout(60_000);
  await shows(page, '#filter-status', 'filtered in');
  return page;
}

export async function drop(page, selector, name, bytes) {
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

/** A PNG whose pixel at `x, y` has the bytes that `colourAt` gives. */
export function png(width, height, colourAt) {
  const channels = colourAt(0, 0).length;
  const bytes = new Uint8Array(width * height * channels);
  for (let i = 0; i < width * height; i++) {
    bytes.set(colourAt(i % width, Math.floor(i / width)), i * channels);
  }
  return sharp(bytes, { raw: { width, height, channels } }).png().toBuffer();
}

/** Fails unless all of the element is within the window. */
export async function assertInView(page, selector) {
  const { x, y, width, height } = await page.locator(selector).boundingBox();
  const window = page.viewportSize();
  const isInside = x >= 0 && y >= 0 && x + width <= window.width && y + height <= window.height;
  assert.ok(isInside, `${selector} is at ${[x, y, width, height]}`);
}

/** Clicks `selector`, and gives the bytes that the browser then saves. */
export async function downloadFrom(page, selector) {
  const [download] = await Promise.all([page.waitForEvent('download'), page.click(selector)]);
  return Buffer.concat(await (await download.createReadStream()).toArray());
}

export async function openPhoto(page, name, bytes) {
  await page.setInputFiles('#photo-file', file(name, bytes));
  await shows(page, '#filter-status', name);
}

export async function openModel(page, name, description) {
  await page.setInputFiles('#model-files', file(name, onnx(description)));
  await shows(page, '#model-name', name);
  await page.locator('#cancel').waitFor({ state: 'hidden' });
}

export const valuesOf = (page, selector) =>
  page.$$eval(selector, (all) => all.map(({ value }) => value));

// One headless Chromium for the tests of a file. CHROMIUM names it, if it is not on the PATH.
import assert from 'node:assert/strict';
import { after } from 'node:test';
import { chromium } from 'playwright-core';
import { which } from '../../../scripts/lib/shell.js';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];
const executablePath = process.env.CHROMIUM ?? NAMES.map((name) => which(name)).find(Boolean);
assert.ok(executablePath, 'install Chromium, or set CHROMIUM to its path');

export const browser = await chromium.launch({ executablePath, args: ['--disable-quic'] });
after(() => browser.close());

/** Opens `url` until the test `t` ends. An uncaught error on the page fails the test. */
export async function openPage(t, url, options) {
  const page = await browser.newPage(options);
  const errors = [];
  page.on('pageerror', (error) => errors.push(error.message));
  t.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(url);
  return page;
}

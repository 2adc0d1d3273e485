// The system's own Firefox, which Playwright cannot drive. FIREFOX names it, if it is not on the PATH.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import puppeteer from 'puppeteer-core';
import { which } from '../../../scripts/lib/shell.js';
import { serve } from '../../browser/support/server.js';
import { RENDERED, renderInWorklet } from '../../browser/support/worklet.js';
import { root } from '../../js/support/process.js';
import { testPages } from '../support/pages.js';

const executablePath = process.env.FIREFOX ?? which('firefox-esr') ?? which('firefox');
assert.ok(executablePath, 'install Firefox, or set FIREFOX to its path');
const browser = await puppeteer.launch({ browser: 'firefox', executablePath });
after(() => browser.close());

async function openPage(t, url) {
  // Each page has a cache of its own, since two servers may use one port with different headers.
  const context = await browser.createBrowserContext();
  t.after(() => context.close());
  const page = await context.newPage();
  await page.goto(url);
  return page;
}

await testPages(openPage);

test('a stream filters sound in an AudioWorklet', async (t) => {
  const page = await openPage(t, `${await serve(t, root)}/blank`);
  assert.deepEqual(await page.evaluate(renderInWorklet), RENDERED);
});

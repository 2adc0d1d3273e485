// Hosts in headless Chromium: a cross-origin isolated page each, in a process of its own.
import { chromium } from 'playwright-core';
import { root, which } from '../../../scripts/lib/shell.js';
import { ISOLATED, serve } from '../../browser/support/server.js';

export async function openBrowser() {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? which('chromium'),
    args: ['--disable-quic'],
    // Playwright's own handler closes the browser and lets the run go on without it.
    handleSIGTERM: false,
  });
  const lifetime = { after: (stop) => browser.on('disconnected', stop) };
  const origin = await serve(lifetime, root, { headers: ISOLATED });
  return {
    async connect(library) {
      const page = await browser.newPage();
      await page.goto(`${origin}/tests/benchmarks/wasm/page.html`);
      const answer = await page.evaluateHandle(
        async (name) => (await import('./host.js')).host(name),
        library,
      );
      return {
        send: (request) =>
          answer.evaluate((call, text) => call(text), JSON.stringify(request)).then(JSON.parse),
        close: () => page.close(),
      };
    },
    version: browser.version(),
    close: () => browser.close(),
  };
}

// Hosts in headless Chromium: a cross-origin isolated page each, in a process of its own.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { extname, join } from 'node:path';
import { chromium } from 'playwright-core';
import { root, which } from '../../../scripts/lib/shell.js';

const TYPES = { '.html': 'text/html', '.wasm': 'application/wasm' };

export async function openBrowser(v8Flags) {
  const server = createServer(async (request, response) => {
    const path = new URL(request.url, 'http://localhost').pathname;
    const body = await readFile(join(root, path)).catch(() => undefined);
    response.writeHead(body ? 200 : 404, {
      'content-type': TYPES[extname(path)] ?? 'text/javascript',
      'cross-origin-opener-policy': 'same-origin',
      'cross-origin-embedder-policy': 'require-corp',
    });
    response.end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const browser = await chromium.launch({
    executablePath: which('chromium'),
    args: [`--js-flags=${v8Flags}`],
  });
  return {
    async connect(library) {
      const page = await browser.newPage();
      await page.goto(`http://127.0.0.1:${server.address().port}/tests/benchmarks/wasm/page.html`);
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
    async close() {
      await browser.close();
      server.close();
    },
  };
}

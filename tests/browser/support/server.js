// A static server on the loopback address, for the browser tests.
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { extname, join } from 'node:path';

export const ISOLATED = {
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Embedder-Policy': 'require-corp',
};
export const STRICT_POLICY = { 'Content-Security-Policy': "script-src 'self' 'wasm-unsafe-eval'" };

const TYPES = {
  '.css': 'text/css',
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.mjs': 'text/javascript',
  '.wasm': 'application/wasm',
};

/**
 * Serves `folder` with `headers` until the test `t` ends, and gives the origin. `/blank` is an
 * empty page. `intercept(path, response, request)` returns true where it has taken the request.
 */
export async function serve(t, folder, { headers = {}, intercept } = {}) {
  const server = createServer(async (request, response) => {
    // `URL` has resolved each `..`, so the path stays within the folder.
    const path = new URL(request.url, 'http://localhost').pathname.replace(/\/$/, '/index.html');
    for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
    if (intercept?.(path, response, request)) return;
    if (path === '/blank') {
      response
        .writeHead(200, { 'Content-Type': 'text/html' })
        .end('<link rel="icon" href="data:,">');
      return;
    }
    const body = await readFile(join(folder, path)).catch(() => undefined);
    const type = TYPES[extname(path)] ?? 'application/octet-stream';
    response.writeHead(body ? 200 : 404, { 'Content-Type': type }).end(body);
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

// The installed package on a page, by each route that users take. No bundler has any configuration.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import * as vite from 'vite';
import { ISOLATED, serve, STRICT_POLICY } from '../../browser/support/server.js';
import { readPage } from '../../docs/samples.js';
import { buildWithWebpack } from './bundlers.js';
import { createProject, expected, pack } from './project.js';

const html = (script) =>
  `<link rel="icon" href="data:,"><script type="module" src="${script}"></script>`;

async function buildWithVite(root) {
  const warnings = [];
  const warn = (message) => warnings.push(message);
  const customLogger = { ...vite.createLogger('warn'), warn, warnOnce: warn };
  await vite.build({ root, customLogger, logLevel: 'warn', build: { outDir: 'vite' } });
  // On a busy machine Vite also remarks on its own speed.
  assert.deepEqual(
    warnings.filter((message) => !message.includes('PLUGIN_TIMINGS')),
    [],
  );
}

async function serveWithVite(t, root, headers) {
  const server = await vite.createServer({
    root,
    logLevel: 'warn',
    server: { host: '127.0.0.1', headers },
  });
  await server.listen();
  t.after(() => server.close());
  return server.resolvedUrls.local[0];
}

/** Defines the tests, for a browser whose `openPage(t, url)` gives a page with `evaluate`. */
export async function testPages(openPage) {
  const folder = await createProject(['--offline', await pack()]);
  writeFileSync(join(folder, 'index.html'), html('./main.js'));
  writeFileSync(join(folder, 'plain.html'), html('./plain.js'));
  await buildWithVite(folder);
  await buildWithWebpack(folder, 'webpack');
  writeFileSync(
    join(folder, 'webpack/index.html'),
    html('/main.js').replace('type="module"', 'defer'),
  );

  const outcomeAt = async (t, url) => {
    const page = await openPage(t, url);
    return JSON.parse(await page.evaluate(async () => JSON.stringify(await globalThis.outcome)));
  };
  // webpack's scripts are classic ones, which an isolated page takes only with this policy.
  const serveCdn = (t, bundle) =>
    serve(t, join(folder, bundle ?? ''), {
      headers: {
        'Access-Control-Allow-Origin': '*',
        ...(bundle === 'webpack' && { 'Cross-Origin-Resource-Policy': 'cross-origin' }),
      },
    });
  /** Serves a bundle's page from one origin, and its other files from a second. */
  const serveApart = async (t, headers, bundle) => {
    const page = readFileSync(join(folder, bundle, 'index.html'), 'utf8');
    const moved = page.replaceAll(/(src|href)="\//g, `$1="${await serveCdn(t, bundle)}/`);
    const intercept = (_, response) => response.setHeader('Content-Type', 'text/html').end(moved);
    return serve(t, folder, { headers, intercept });
  };
  const routes = {
    "Vite's build": (t, headers) => serve(t, join(folder, 'vite'), { headers }),
    "Vite's dev server": (t, headers) => serveWithVite(t, folder, headers),
    webpack: (t, headers) => serve(t, join(folder, 'webpack'), { headers }),
    'a plain module': async (t, headers) => `${await serve(t, folder, { headers })}/plain.html`,
    'a plain module from a second origin': async (t, headers) =>
      `${await serve(t, folder, { headers })}/plain.html?from=${await serveCdn(t)}`,
    "Vite's build from a second origin": (t, headers) => serveApart(t, headers, 'vite'),
    'webpack from a second origin': (t, headers) => serveApart(t, headers, 'webpack'),
  };

  for (const [route, start] of Object.entries(routes)) {
    // The strict policy shuts out a second origin altogether.
    const policy = route.endsWith('second origin') ? {} : STRICT_POLICY;
    test(`${route}, on an isolated page`, async (t) => {
      assert.deepEqual(await outcomeAt(t, await start(t, { ...ISOLATED, ...policy })), expected(2));
    });
    test(`${route}, on an ordinary page`, async (t) => {
      const { note, ...outcome } = await outcomeAt(t, await start(t, policy));
      assert.deepEqual(outcome, expected(1));
      assert.match(note, /not cross-origin isolated/);
    });
  }

  test('a second origin, under the policy that the docs give', async (t) => {
    const cdn = await serveCdn(t);
    const [, policy] = readPage('docs/browser.md').match(/^Content-Security-Policy: (.*)/m);
    const headers = {
      ...ISOLATED,
      'Content-Security-Policy': policy.replaceAll('https://cdn.example', cdn),
    };
    const url = `${await serve(t, folder, { headers })}/plain.html?from=${cdn}`;
    assert.deepEqual(await outcomeAt(t, url), expected(2));
  });

  test('a second origin, under a policy that forbids its workers', async (t) => {
    const cdn = await serveCdn(t);
    const headers = {
      ...ISOLATED,
      'Content-Security-Policy': `script-src 'self' ${cdn} 'wasm-unsafe-eval'`,
    };
    const { note, worker, ...outcome } = await outcomeAt(
      t,
      `${await serve(t, folder, { headers })}/plain.html?from=${cdn}`,
    );
    assert.deepEqual(outcome, {
      backend: 'wasm',
      threads: 1,
      best: true,
      values: expected(1).values,
    });
    assert.match(worker, /^load-failed: spawnModel: the worker failed/);
    assert.match(note, /a worker failed to start/);
  });
}

// Safari's engine, as WebKitGTK's MiniBrowser under Xvfb, driven through WebDriver.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ISOLATED, serve } from '../../browser/support/server.js';
import { RENDERED, renderInWorklet } from '../../browser/support/worklet.js';
import { root } from '../../js/support/process.js';
import { createProject, expected, pack } from '../support/project.js';

const folder = await createProject(['--offline', await pack()]);
writeFileSync(join(folder, 'index.html'), '<!doctype html>');

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Opens `url` in a browser of its own, and gives what the asynchronous `fn` returns there. */
async function evaluate(url, fn, variables = {}) {
  const port = await freePort();
  const env = { ...process.env, ...variables };
  const driver = spawn('xvfb-run', ['-a', 'WebKitWebDriver', `--port=${port}`], {
    env,
    detached: true,
    stdio: 'ignore',
  });
  const send = async (path, body) => {
    const request = body && { method: 'POST', body: JSON.stringify(body) };
    const response = await fetch(`http://127.0.0.1:${port}${path}`, request);
    const { value } = await response.json();
    assert.ok(response.ok, JSON.stringify(value));
    return value;
  };
  try {
    for (let tries = 0; !(await send('/status').catch(() => undefined)); tries++) {
      assert.ok(tries < 300, 'WebKitWebDriver did not start');
      await sleep(100);
    }
    const session = `/session/${(await send('/session', { capabilities: {} })).sessionId}`;
    await send(`${session}/url`, { url });
    const script = `(${fn})().then(JSON.stringify, (error) => JSON.stringify(String(error))).then(arguments[0]);`;
    return JSON.parse(await send(`${session}/execute/async`, { script, args: [] }));
  } finally {
    process.kill(-driver.pid);
  }
}

// Whether WebKit has relaxed SIMD depends on its version.
const outcome = async () => {
  await import('/plain.js');
  return { ...(await globalThis.outcome), best: true };
};

test('an isolated page runs on threads', async (t) => {
  const origin = await serve(t, folder, { headers: ISOLATED });
  assert.deepEqual(await evaluate(origin, outcome, { JSC_useSharedArrayBuffer: '1' }), expected(2));
});

test('without shared memory it runs on one thread, and says why', async (t) => {
  for (const [headers, reason] of [
    [ISOLATED, /^this browser cannot share memory with workers$/],
    [{}, /not cross-origin isolated/],
  ]) {
    const { note, ...rest } = await evaluate(await serve(t, folder, { headers }), outcome);
    assert.deepEqual(rest, expected(1));
    assert.match(note, reason);
  }
});

test('every conformance case passes, in a memory that is not shared', async (t) => {
  const runAllCases = async () => {
    const ck = await import('/dist/index.js');
    const { CASE_FILES, parseCases, runCases } = await import('/tests/js/support/cases.js');
    await ck.init();
    const read = async (file) => parseCases(await (await fetch(`/tests/cases/${file}`)).text());
    const { runs, failures } = runCases(ck, (await Promise.all(CASE_FILES.map(read))).flat());
    return { failures, complete: runs.float64 > 600 };
  };
  assert.deepEqual(await evaluate(`${await serve(t, root)}/blank`, runAllCases), {
    failures: [],
    complete: true,
  });
});

test('a stream filters sound in an AudioWorklet', async (t) => {
  assert.deepEqual(await evaluate(`${await serve(t, root)}/blank`, renderInWorklet), RENDERED);
});

// `npm run bench:startup`: times `init()` in a new Chromium with an empty cache, and in a new Node.
import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { buildPackage } from '../../scripts/lib/dist.js';
import { main, output, root, Stop, which } from '../../scripts/lib/shell.js';
import { ISOLATED, serve } from '../browser/support/server.js';
import { temporaryFolder } from '../js/support/process.js';

const STARTS = 11;
const THREADS = [1, 2, 8];
/** A new browser is busy with its own start for a while. */
const SETTLE_MS = 2000;
const FLAGS = ['--headless', '--no-sandbox', '--no-first-run', '--disable-background-networking'];

async function timeStart(url, threads) {
  const ck = await import(url);
  const start = performance.now();
  await ck.init({ backend: 'wasm', threads });
  const ms = performance.now() - start;
  return ck.info().threads === threads ? ms : NaN;
}

/** The page reports to its server, since Playwright's debugger would hold up each new worker. */
async function inChromium(threads) {
  const page = `<link rel="icon" href="data:,"><script type="module">
    await new Promise((resolve) => setTimeout(resolve, ${SETTLE_MS}));
    fetch('/ms/' + (await (${timeStart})('/dist/index.js', ${threads})));</script>`;
  const server = new EventEmitter();
  const intercept = (path, response) =>
    path === '/page'
      ? response.setHeader('Content-Type', 'text/html').end(page)
      : path.startsWith('/ms/') && server.emit('ms', Number(path.slice(4)));
  const lifetime = { after: (stop) => server.on('stop', stop) };
  const origin = await serve(lifetime, root, { headers: ISOLATED, intercept });
  const args = [...FLAGS, `--user-data-dir=${temporaryFolder()}`, `${origin}/page`];
  const browser = spawn(process.env.CHROMIUM ?? which('chromium'), args, { stdio: 'ignore' });
  const ended = once(browser, 'exit');
  try {
    return (await once(server, 'ms', { signal: AbortSignal.timeout(60_000) }))[0];
  } finally {
    browser.kill();
    server.emit('stop');
    await ended;
  }
}

function inNode(threads) {
  const script = `console.log(await (${timeStart})('convkit', ${threads}))`;
  return Number(output(process.execPath, ['--input-type=module', '-e', script]));
}

await main(async () => {
  await buildPackage();
  process.setMaxListeners(0); // Each temporary folder listens for the exit.
  console.log('| host | threads | median, ms | slowest, ms |\n| --- | ---: | ---: | ---: |');
  for (const [host, start] of Object.entries({ Chromium: inChromium, Node: inNode })) {
    for (const threads of THREADS) {
      const times = [];
      while (times.length < STARTS) times.push(await start(threads));
      if (times.some(Number.isNaN)) throw new Stop(`${host} did not start ${threads} threads`);
      times.sort((a, b) => a - b);
      const cells = [times[(STARTS - 1) / 2], times.at(-1)].map((ms) => ms.toFixed(0));
      console.log(`| ${host} | ${threads} | ${cells.join(' | ')} |`);
    }
  }
});

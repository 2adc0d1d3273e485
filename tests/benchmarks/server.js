// `npm run bench:server [-- network…]`: races HTTP servers that run a classifier on each request.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { availableParallelism } from 'node:os';
import { basename, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { main, Stop } from '../../scripts/lib/shell.js';
import { parseNpy } from '../js/support/networks.js';
import { foldersOf, SETS } from './lib/network-sets.js';
import { BENCHMARKS, setUp } from './lib/setup.js';

const CONTENDERS = ['spawnModel', 'convkit/ort', 'onnxruntime-node', 'onnxruntime-node, pooled'];
const [WARM_UP_MS, TIMED_MS] = [1000, 3000];
const agent = new Agent({ keepAlive: true });

async function post(port, body) {
  const sent = request({ host: '127.0.0.1', port, method: 'POST', agent }).end(body);
  const [response] = await once(sent, 'response');
  return new Float32Array(new Uint8Array(await buffer(response)).buffer);
}

/** Keeps two requests in flight for each core, and gives those answered in a second. */
async function load(ask, ms) {
  const start = performance.now();
  let answered = 0;
  const client = async () => {
    for (; performance.now() < start + ms; answered++) await ask();
  };
  await Promise.all(Array.from({ length: 2 * availableParallelism() }, client));
  return (1000 * answered) / (performance.now() - start);
}

async function race(folder, contender) {
  const { inputs, outputs } = JSON.parse(readFileSync(join(folder, 'about.json')));
  const [x, y] = [inputs, outputs].map(([{ file }]) => parseNpy(readFileSync(join(folder, file))));
  const job = { contender, path: join(folder, 'model.onnx'), ...inputs[0] };
  const server = fork(join(BENCHMARKS, 'wasm/server.js'), [JSON.stringify(job)]);
  const next = async () => (await once(server, 'message', { signal: AbortSignal.timeout(6e4) }))[0];
  const longestDelay = () => (server.send('delay'), next());
  try {
    const port = await next();
    const ask = () => post(port, new Uint8Array(x.buffer));
    const [answer, limit] = [await ask(), 1e-3 * Math.max(...y.map(Math.abs))];
    if (!y.every((value, i) => Math.abs(answer[i] - value) <= limit))
      throw new Stop(`${contender} gives a wrong answer`);
    await load(ask, WARM_UP_MS);
    await longestDelay();
    return [(await load(ask, TIMED_MS)).toFixed(0), (await longestDelay()).toFixed(1)];
  } finally {
    server.kill();
  }
}

await main(async () => {
  await setUp('addon', { libraries: ['convkit'] });
  const names = process.argv.length > 2 ? process.argv.slice(2) : ['mobilenet_v2', 'resnet18'];
  console.log('| network | server | requests a second | event-loop delay, 99th percentile, ms |');
  console.log('| --- | --- | ---: | ---: |');
  for (const folder of foldersOf(SETS.published(), names.join('|'))) {
    for (const contender of CONTENDERS) {
      const cells = [basename(folder), contender, ...(await race(folder, contender))];
      console.log(`| ${cells.join(' | ')} |`);
    }
  }
});

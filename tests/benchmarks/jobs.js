// `npm run bench:jobs [-- names]`: times whole jobs on large inputs, streams and camera frames. Each
// runs in a new Node with relaxed SIMD, on one thread, so that its heap is its own.
import { buildPackage } from '../../scripts/lib/dist.js';
import { main, run, Stop } from '../../scripts/lib/shell.js';
import { recentNode } from '../../scripts/lib/toolchain.js';

const JOBS = ['causal', 'blur', 'camera', 'weights', 'photo', 'head', 'patches'];

await main(async () => {
  const asked = process.argv.slice(2);
  if (!asked.every((name) => JOBS.includes(name)))
    throw new Stop(`the jobs are ${JOBS.join(', ')}`);
  await buildPackage();
  for (const name of asked.length > 0 ? asked : JOBS) {
    run(recentNode(), [`tests/benchmarks/jobs/${name}.js`]);
  }
});

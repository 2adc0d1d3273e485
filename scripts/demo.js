// `npm run demo [-- --port N]`: builds what is stale, and serves examples/browser until interrupted.
import { join } from 'node:path';
import { buildPackage } from './lib/dist.js';
import { attempt, main, root } from './lib/shell.js';

await main(async () => {
  await buildPackage();
  const vite = [join(root, 'node_modules/vite/bin/vite.js'), 'examples/browser'];
  const args = [...vite, ...process.argv.slice(2)];
  if (!attempt(process.execPath, args, { stdio: 'inherit' })) process.exitCode = 1;
});

// `npm start [-- arguments]`: builds what is stale, and runs the main example.
// `node scripts/start.js --example=NAME` runs another of examples/node.
import { buildPackage } from './lib/dist.js';
import { attempt, main, root } from './lib/shell.js';

const MAIN_EXAMPLE = 'filter';

await main(async () => {
  await buildPackage();
  const args = process.argv.slice(2);
  const name = args[0]?.startsWith('--example=') ? args.shift().split('=')[1] : MAIN_EXAMPLE;
  // Paths among the arguments are relative to where the user ran npm.
  const options = { cwd: process.env.INIT_CWD ?? process.cwd(), stdio: 'inherit' };
  const passed = attempt(process.execPath, [`${root}examples/node/${name}.js`, ...args], options);
  if (!passed) process.exitCode = 1;
});

// `npm start [-- arguments]`: builds what is stale, and trains the digit network.
// `npm start -- photo.jpg` filters that photo instead.
// `node scripts/start.js --example=NAME` runs another of examples/node.
import { buildPackage, isWholePackageBuilt } from './lib/dist.js';
import { atLeast, attempt, main, root } from './lib/shell.js';

await main(async () => {
  // A first start builds only the binary that this Node runs, and skips what only a download needs.
  const binary = atLeast(process.versions.v8, '11.4') ? 'relaxed' : 'simd128';
  await buildPackage(isWholePackageBuilt() ? {} : { binaries: [binary], quick: true });
  const args = process.argv.slice(2);
  // Training takes only flags, each with a value, so any other argument is a photo.
  const hasPhoto = args.some((arg, i) => !arg.startsWith('-') && !/^--[^=]+$/.test(args[i - 1]));
  const usual = hasPhoto ? 'filter' : 'train';
  const name = args[0]?.startsWith('--example=') ? args.shift().split('=')[1] : usual;
  // Paths among the arguments are relative to where the user ran npm.
  const options = { cwd: process.env.INIT_CWD ?? process.cwd(), stdio: 'inherit' };
  const passed = attempt(process.execPath, [`${root}examples/node/${name}.js`, ...args], options);
  if (!passed) process.exitCode = 1;
});

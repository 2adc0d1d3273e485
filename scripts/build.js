// `npm run build [-- simd128|relaxed] [--quick] [--no-addon]`: builds the package into dist/.
import { parseArgs } from 'node:util';
import { BINARIES, buildPackage } from './lib/dist.js';
import { main, Stop } from './lib/shell.js';

await main(async () => {
  const options = { quick: { type: 'boolean' }, 'no-addon': { type: 'boolean' } };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  if (!positionals.every((name) => BINARIES.includes(name))) {
    throw new Stop(`usage: npm run build -- [${BINARIES.join('|')}] [--quick] [--no-addon]`);
  }
  const binaries = positionals.length > 0 ? positionals : BINARIES;
  await buildPackage({
    binaries,
    quick: values.quick,
    addon: !values.quick && !values['no-addon'],
  });
});

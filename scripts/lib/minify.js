// Makes the browser's JavaScript smaller than esbuild leaves it.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Terser also drops unused code within functions, of which the glue has much. */
export async function minifyFolder(folder) {
  const { minify } = await import('terser');
  for (const file of readdirSync(folder).filter((each) => each.endsWith('.js'))) {
    const path = join(folder, file);
    const settings = {
      module: true,
      ecma: 2020,
      compress: { passes: 3 },
      format: { ascii_only: true },
    };
    writeFileSync(path, (await minify(readFileSync(path, 'utf8'), settings)).code);
  }
}

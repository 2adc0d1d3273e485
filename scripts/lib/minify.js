// Makes the browser's JavaScript smaller than esbuild leaves it.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/**
 * Gives the path of a copy of Emscripten's glue that never looks for its binary, which loader.ts
 * always hands it. All of the glue's own fetching is then dead code.
 */
export function withoutFetching(glue) {
  const path = glue.replace(/\.js$/, '.trimmed.js');
  const code = readFileSync(glue, 'utf8');
  writeFileSync(path, code.replace(/wasmBinaryFile\s*\?\?=\s*findWasmBinary\(\);/, 'return;'));
  return path;
}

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

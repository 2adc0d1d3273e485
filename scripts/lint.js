// `npm run lint [-- files]`: the formatters' checks, the linters and the type check.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { generateTypes } from './lib/declarations/generate.js';
import { NATIVE_PACKAGES } from './lib/native.js';
import { installDebianPackages, installNpmPackages } from './lib/packages.js';
import { main, output, root, run, say } from './lib/shell.js';
import { tidy } from './lib/tidy.js';

function runTool(name, args) {
  say(name);
  run(join(root, 'node_modules/.bin', name), args);
}

await main(async () => {
  await installNpmPackages();
  installDebianPackages([
    ...NATIVE_PACKAGES,
    'clang-format-19',
    'clang-tidy-19',
    'libclang-common-19-dev',
  ]);
  generateTypes();
  const listing = ['ls-files', '--cached', '--others', '--exclude-standard', '--'];
  const files = output('git', [...listing, ...process.argv.slice(2)])
    .split('\n')
    .filter((file) => file && existsSync(join(root, file)));
  const matching = (pattern, check) => {
    const found = files.filter((file) => pattern.test(file));
    return found.length > 0 ? check(found) : undefined;
  };

  matching(/\.(cc|h)$/, (found) => run('clang-format-19', ['--dry-run', '--Werror', ...found]));
  matching(/./, (found) => runTool('prettier', ['--check', '--ignore-unknown', ...found]));
  matching(/\.(m?js|ts)$/, (found) => runTool('eslint', ['--max-warnings=0', ...found]));
  matching(/^js\/.*\.ts$/, () =>
    runTool('tsc', ['--strict', '--noEmit', '--emitDeclarationOnly', 'false']),
  );
  // Only a compiler for Windows can read the files of a `windows` folder.
  await matching(/^(?!.*\/windows\/).*\.cc$/, (found) => {
    say(`clang-tidy, on ${found.length} files`);
    return tidy(found);
  });
});

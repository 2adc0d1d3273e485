// `npm run docs`: writes the JavaScript API's reference into build/api, from the comments in the
// source. It fails where a public name has no description.
import { generateTypes } from './lib/declarations/generate.js';
import { installNpmPackages } from './lib/packages.js';
import { main, run } from './lib/shell.js';

await main(async () => {
  await installNpmPackages();
  generateTypes();
  run(process.execPath, ['node_modules/typedoc/bin/typedoc'], { stdio: 'inherit' });
});

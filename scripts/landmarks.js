// `npm run landmarks [-- arguments]`: builds and runs examples/cpp/landmarks.cc.
import { buildPreset, NATIVE_PACKAGES } from './lib/native.js';
import { installDebianPackages } from './lib/packages.js';
import { attempt, main, root } from './lib/shell.js';

await main(async () => {
  installDebianPackages(NATIVE_PACKAGES);
  buildPreset('release', ['--target', 'example_landmarks']);
  const program = `${root}build/release/examples/cpp/example_landmarks`;
  const options = { cwd: process.env.INIT_CWD ?? process.cwd(), stdio: 'inherit' };
  if (!attempt(program, process.argv.slice(2), options)) process.exitCode = 1;
});

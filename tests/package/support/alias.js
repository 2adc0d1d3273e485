// Projects that use a client of ONNX Runtime: as it is, or through the docs' alias on convkit.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { blocksLabelled } from '../../docs/blocks.js';
import { temporaryFolder } from '../../js/support/process.js';
import { pack, succeed } from './project.js';

const fileOf = (label) => blocksLabelled('docs/onnxruntime.md', label)[0];

/** Installs `dependencies` in `folder`, and gives it. */
export async function clientProject(dependencies, overrides, folder = temporaryFolder()) {
  const manifest = { type: 'module', dependencies, overrides };
  writeFileSync(join(folder, 'package.json'), JSON.stringify(manifest));
  const install = ['install', '--ignore-scripts', '--no-audit', '--no-fund'];
  await succeed('npm', install, folder, { timeout: 600_000 });
  return folder;
}

export async function aliasedProject(client) {
  const folder = temporaryFolder();
  mkdirSync(join(folder, 'ort-alias'));
  for (const label of [
    'json ort-alias/package.json',
    'js ort-alias/index.mjs',
    'js ort-alias/index.cjs',
  ])
    writeFileSync(join(folder, label.split(' ')[1]), fileOf(label));
  const { dependencies, overrides } = JSON.parse(fileOf('json package.json'));
  return clientProject({ ...client, ...dependencies, convkit: await pack() }, overrides, folder);
}

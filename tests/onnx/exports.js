// Makes the networks that come from Python packages, once, under out/networks.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { root, run } from '../../scripts/lib/shell.js';
import { installPython, PYTHON } from '../benchmarks/lib/setup.js';

export const PUBLISHED = join(root, '../shared/models');
const TORCHVISION = [
  'resnet18',
  'mobilenet_v2',
  'mobilenet_v3_small',
  'efficientnet_b0',
  'convnext_tiny',
  'r3d_18',
];

/** Exports `what` into the folder `set`, unless it is there, and gives that folder. */
export function exported(set, what, ...more) {
  const folder = join(root, 'out/networks', set);
  if (!existsSync(join(folder, what, 'about.json'))) {
    installPython();
    run(PYTHON, [join(root, 'tests/onnx/export.py'), folder, what, ...more]);
  }
  return folder;
}

/**
 * The folders of ONNX's node tests, and of torchvision's networks from both exporters. The node
 * tests are chosen by the engine's operators, and so are written anew each time.
 */
export function exportAll() {
  const names = TORCHVISION.flatMap((name) => [`${name}-torchscript`, `${name}-dynamo`]);
  const folders = names.map((name) => exported('torchvision', name));
  return [exported('node-tests', 'node-tests'), folders[0]];
}

// The networks with recorded results: those in CONVKIT_NETWORKS, or else in ../shared/models.
import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { root } from './process.js';

export const networksFolder = resolve(root, process.env.CONVKIT_NETWORKS ?? '../shared/models');

/** For `test`'s options. */
export const skip =
  !existsSync(networksFolder) && `there is no folder of networks at ${networksFolder}`;

/** `[folder, file]` of each. SqueezeNet's original is the same network in float16. */
export const networks = (skip ? [] : readdirSync(networksFolder))
  .filter((name) => existsSync(join(networksFolder, name, 'about.json')))
  .flatMap((name) => [
    [name, 'model.onnx'],
    ...(name === 'squeezenet' ? [[name, 'original.onnx']] : []),
  ]);

// Bundles a project, and fails on a warning.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import webpack from 'webpack';

/** Bundles main.js into the folder `name`. */
export async function buildWithWebpack(context, name, more = {}) {
  const settings = {
    context,
    mode: 'production',
    entry: './main.js',
    output: { path: join(context, name) },
    ...more,
  };
  const stats = await new Promise((resolve, reject) => {
    webpack(settings, (error, result) => (error ? reject(error) : resolve(result)));
  });
  const { errors, warnings } = stats.toJson();
  // webpack's advice on the size of assets is about every .wasm file of over 244 KiB.
  const faults = [...errors, ...warnings].filter(
    ({ message }) => !/size limit|performance recommendations/.test(message),
  );
  assert.deepEqual(faults, []);
}

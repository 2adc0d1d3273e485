// transformers.js, unchanged, on a local model and through the docs' alias.
import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { onnx } from '../js/support/onnx.js';
import { aliasedProject } from '../package/support/alias.js';
import { runScript } from '../package/support/project.js';

const folder = await aliasedProject({ '@huggingface/transformers': '4.3.2' });

// It tells a picture's colour from the mean of each channel.
const model = join(folder, 'models/colours');
mkdirSync(join(model, 'onnx'), { recursive: true });
const files = {
  'config.json': JSON.stringify({
    model_type: 'resnet',
    id2label: { 0: 'red', 1: 'green', 2: 'blue' },
  }),
  'preprocessor_config.json': JSON.stringify({
    image_processor_type: 'ViTImageProcessor',
    do_rescale: true,
    rescale_factor: 1 / 255,
  }),
  'onnx/model.onnx': onnx({
    inputs: { pixel_values: ['n', 3, 'h', 'w'] },
    outputs: { logits: ['n', 3] },
    nodes: [
      ['GlobalAveragePool', 'pixel_values', 'means'],
      ['Flatten', 'means', 'logits'],
    ],
  }),
};
for (const [name, contents] of Object.entries(files)) writeFileSync(join(model, name), contents);

const program = (load) => `
  const asked = [];
  globalThis.fetch = async (url) => {
    asked.push(String(url));
    throw new Error('there is no network');
  };
  (async () => {
    const { env, pipeline, RawImage } = await ${load}('@huggingface/transformers');
    env.allowRemoteModels = false;
    env.localModelPath = 'models';
    const classify = await pipeline('image-classification', 'colours', { dtype: 'fp32' });
    const [best] = await classify(new RawImage(Uint8ClampedArray.of(0, 255, 0, 0, 255, 0), 2, 1, 3));
    console.log(JSON.stringify({ ...best, asked, engine: env.backends.onnx.versions.common }));
  })();`;

for (const [load, file] of [
  ['import', 'main.mjs'],
  ['require', 'main.cjs'],
]) {
  test(`through ${load}, it classifies a picture and asks the network for nothing`, async () => {
    const { score, ...rest } = await runScript(folder, file, program(load));
    assert.deepEqual(rest, { label: 'green', asked: [], engine: 'convkit' });
    assert.ok(Math.abs(score - Math.E / (Math.E + 2)) < 1e-5);
  });
}

test('ONNX Runtime is not installed', () => {
  const all = readdirSync(join(folder, 'node_modules'), { recursive: true });
  assert.deepEqual(
    all.filter((path) => /onnxruntime-\w+.(bin|dist)$/.test(path)),
    [],
  );
});

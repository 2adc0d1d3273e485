// Builds the page of docs/guide-web.md as the guide says, and uses it in Chromium.
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import { build, preview } from 'vite';
import { openPage } from '../browser/support/chromium.js';
import { createProject, pack } from '../package/support/project.js';
import { blocksLabelled } from './blocks.js';

const FILES = { 'index.html': 'html', 'main.js': 'js', 'vite.config.js': 'js' };

/** Gives the grey bytes that the page shows for `photo`, which has three bytes a pixel. */
export async function maskOnPage(t, model, { data, width, height }) {
  const root = await createProject(['--offline', await pack()]);
  for (const [name, language] of Object.entries(FILES)) {
    writeFileSync(join(root, name), blocksLabelled('docs/guide-web.md', `${language} ${name}`)[0]);
  }
  mkdirSync(join(root, 'public'), { recursive: true });
  writeFileSync(join(root, 'public/model.onnx'), model);
  await build({ root, logLevel: 'error' });
  const server = await preview({ root, logLevel: 'error', preview: { host: '127.0.0.1' } });
  t.after(() => server.close());

  const page = await openPage(t, server.resolvedUrls.local[0]);
  assert.ok(await page.evaluate(() => crossOriginIsolated));
  const buffer = await sharp(data, { raw: { width, height, channels: 3 } })
    .png()
    .toBuffer();
  await page.setInputFiles('input', { name: 'photo.png', mimeType: 'image/png', buffer });
  assert.equal(await page.textContent('output:not(:empty)'), 'Done.');
  assert.equal(await page.$eval('progress', ({ value }) => value), 1);
  return page.$eval('canvas', (canvas) => {
    const image = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
    return [...image.data].filter((_, i) => i % 4 === 0);
  });
}

// The pictures that only a browser has.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertNear } from '../js/support/engine.js';
import { root } from '../js/support/process.js';
import { openPage } from './support/chromium.js';
import { serve } from './support/server.js';

test('fromPixels reads a canvas, a bitmap, a frame and a video', async (t) => {
  const page = await openPage(t, `${await serve(t, root)}/blank`);
  const { read, planes, refusals } = await page.evaluate(async () => {
    const ck = await import('/dist/index.js');
    await ck.init();
    const canvas = Object.assign(document.createElement('canvas'), { width: 16, height: 32 });
    const context = canvas.getContext('2d');
    const video = Object.assign(document.createElement('video'), { muted: true });
    const refusal = (picture) => Promise.try(ck.fromPixels, picture).catch((e) => e.message);
    const refusals = [await refusal(video)];
    video.srcObject = canvas.captureStream();
    context.fillRect(0, 0, 16, 32);
    context.fillStyle = 'rgb(200 100 50)';
    context.fillRect(0, 16, 16, 16);
    await video.play();

    const options = { crop: { center: [8, 24], size: [4, 4] }, size: [1, 1], scale: 1 };
    const colourOf = (picture) => [...ck.fromPixels(picture, options).data()];
    const bitmap = await createImageBitmap(canvas);
    const read = [canvas, bitmap, new VideoFrame(canvas, { timestamp: 0 }), video].map(colourOf);
    bitmap.close();
    refusals.push(await refusal(bitmap));

    const bytes = new Uint8Array(768).map((_, i) => (i < 512 ? 120 : i % 2 ? 170 : 90));
    const about = { format: 'NV12', codedWidth: 16, codedHeight: 32, timestamp: 0 };
    const frame = new VideoFrame(bytes, about);
    const data = new Uint8Array(frame.allocationSize());
    const { format, colorSpace } = frame;
    const copied = { format, colorSpace, data, layout: await frame.copyTo(data) };
    return { read, refusals, planes: [frame, { ...copied, width: 16, height: 32 }].map(colourOf) };
  });
  for (const colour of read) assertNear(colour, [200, 100, 50], 2.5);
  // The browser converts a frame in fixed point.
  assertNear(...planes, 5);
  for (const message of refusals) assert.match(message, /^fromPixels: .* no picture yet, or/);
});

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inFreshNode } from './support/process.js';

/** Digests of results that are large enough to be split over threads. */
async function work(ck, options) {
  const { createHash } = await import('node:crypto');
  await ck.init(options);
  // Node's workers join in when they have started.
  await new Promise((resolve) => setTimeout(resolve, 100 * options.threads));
  const wave = (shape) => {
    const length = shape.reduce((a, b) => a * b);
    return ck.tensor(
      Float32Array.from({ length }, (_, i) => Math.sin(i * 1.7)),
      shape,
    );
  };
  const [x, w] = [wave([2, 37, 41, 19]), wave([3, 3, 19, 21])];
  const y = ck.conv(x, w, { padding: 'same' });
  const pooled = ck.maxPool(x, { window: [3, 3], stride: 1 });
  const results = [
    y,
    ...Object.values(ck.convBackward(y, x, w, { padding: 'same' })),
    ck.convTranspose(y, w, { stride: 2 }),
    ck.depthwiseConv(x, wave([5, 5, 19, 2])),
    ck.maxPoolBackward(pooled, x, { window: [3, 3], stride: 1 }),
  ];
  const digests = results.map((each) => createHash('sha1').update(each.data()).digest('hex'));
  return { threads: ck.info().threads, digests };
}

test('results have equal bits at 1, 2 and 5 threads', async () => {
  const simd = process.env.CONVKIT_SIMD;
  const { digests } = await inFreshNode(work, { simd, threads: 1 });
  for (const threads of [2, 5]) {
    assert.deepEqual(await inFreshNode(work, { simd, threads }), { threads, digests });
  }
});

// Pictures from JavaScript. tests/cpp/vision holds the conversions against plain loops.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { assertFails, assertNear, assertNoLeak, ck, values } from './support/engine.js';

const image = { data: Uint8ClampedArray.of(255, 0, 51, 9, 0, 102, 255, 9), width: 2, height: 1 };
const OPAQUE = [255, 0, 51, 255, 0, 102, 255, 255];

test('a picture goes to a tensor and back', () => {
  const options = { layout: 'channelsFirst', mean: [0, 0.5, 1], std: [1, 0.5, 2] };
  assertNoLeak(() =>
    ck.scope(() => {
      const x = ck.fromPixels(image, options);
      assert.deepEqual(x.shape, [1, 3, 1, 2]);
      assertNear(values(x), [1, 0, -1, -0.2, -0.4, 0]);
      assert.deepEqual(ck.toPixels(x, options), { ...image, data: Uint8ClampedArray.from(OPAQUE) });
    }),
  );
  const bytes = ck.tensor(image.data, [1, 2, 4]);
  assertNear(values(ck.fromPixels(bytes, { order: 'bgra', scale: 1 })), [51, 0, 255, 255, 102, 0]);
  assert.deepEqual(
    ck.fromPixels({ data: Uint8Array.of(1, 2), width: 1, height: 2 }).shape,
    [1, 2, 1, 3],
  );
});

test('both calls write into what the caller has, and leave no tensor behind', () => {
  const out = ck.zeros([1, 1, 2, 3]);
  const array = new Uint8Array(8);
  const tall = { data: new Uint8ClampedArray(16), width: 2, height: 2 };
  const tensor = ck.zeros([1, 2, 3], 'uint8');
  assertNoLeak(() => {
    assert.equal(ck.fromPixels(image, { out }), out);
    assert.equal(ck.toPixels(out, { into: array }).data, array);
    assert.equal(ck.toPixels(out, { into: tall }).data, tall.data);
    assert.equal(ck.toPixels(out, { into: tensor }), tensor);
  });
  assert.deepEqual([...array], OPAQUE);
  assert.deepEqual([...tall.data], [...OPAQUE, ...OPAQUE]);
  assert.deepEqual(values(tensor), [255, 0, 51, 0, 102, 255]);
});

test('a tensor is drawn over a background by its alpha, also in place', () => {
  const frame = { ...image, data: image.data.slice() };
  const whiteOnTheLeft = ck.tensor([1, 1, 1, 1, 1, 1, 1, 0], [1, 2, 4]);
  ck.toPixels(whiteOnTheLeft, { background: frame, into: frame });
  assert.deepEqual([...frame.data], [255, 255, 255, 9, 0, 102, 255, 9]);
});

test('pixelPlacement says where contain puts the picture', () => {
  const x = ck.fromPixels(image, {
    size: [4, 4],
    fit: 'contain',
    channels: 'gray',
    mode: 'nearest',
  });
  const placement = { left: 0, top: 1, width: 4, height: 2, scaleX: 2, scaleY: 2 };
  assert.deepEqual(ck.pixelPlacement([1, 2], [4, 4], 'contain'), placement);
  assert.deepEqual(
    values(x)
      .map((value) => Number(value > 0))
      .join(''),
    '0000111111110000',
  );
});

test('a mistake is named', () => {
  const x = ck.zeros([1, 1, 2, 3]);
  const refuses = (fn, message) => assertNoLeak(() => assertFails(fn, 'invalid-argument', message));
  refuses(() => ck.fromPixels(), /^fromPixels: image must be \{ data, width, height \}/);
  refuses(() => ck.fromPixels({ ...image, data: [1, 2] }), /image must be/);
  refuses(() => ck.fromPixels({ ...image, width: 3 }), /is 3 × 1 pixels, but has 8 bytes/);
  refuses(() => ck.fromPixels({ ...image, width: -2, height: -1 }), /image must be/);
  refuses(() => ck.fromPixels(x), /uint8/);
  refuses(() => ck.fromPixels(image, { means: [0] }), /did you mean 'mean'/);
  refuses(() => ck.toPixels(x, { into: new Uint8Array(3) }), /array of 8 bytes, got 3/);
  refuses(() => ck.toPixels(x, { into: new Float32Array(8) }), /into must be/);
  refuses(() => ck.toPixels(x, { layout: 'channelsFirst', channels: 'rgb' }), /3 channels/);
});

const grey = { data: Uint8Array.from({ length: 6 * 40 }, (_, i) => i), width: 6, height: 40 };

test('a crop turns clockwise, is filled outside, and maps its points back', () => {
  const read = (crop, more) =>
    values(ck.fromPixels(grey, { crop, channels: 'gray', scale: 1, ...more }));
  const crop = { center: [2, 21.5], size: [2, 3], angle: Math.PI / 2 };
  assertNear(read(crop), [122, 128, 134, 121, 127, 133], 1e-3);
  assertNear(read({ center: [0, 40], size: [2, 2] }, { fill: 7 }), [7, 234, 7, 7], 1e-3);
  assertNear(read({ center: [3, -50], size: [1, 2] }, { fill: 7 }), [7, 7], 1e-3);
  const { a, b, c, d, e, f } = ck.cropTransform(crop, [2, 3]);
  assertNear([a, b, c, d, e, f], [0, 1, -1, 0, 3, 20]);
});

test('a crop of an array, which copies only some rows, equals that of a tensor', () => {
  const whole = ck.tensor(grey.data, [40, 6, 1]);
  for (let i = 0; i < 60; i++) {
    const crop = { center: [i % 7, i - 10.3], size: [1 + (i % 23), 2 + (i % 17)], angle: i };
    const options = { crop, size: [3, 4], antialias: i % 2 === 0, fill: 9 };
    assertNear(values(ck.fromPixels(grey, options)), values(ck.fromPixels(whole, options)), 1e-4);
  }
});

test('NV12 and I420 have the layout and the colour space of a VideoFrame', () => {
  const frame = { width: 2, height: 2 };
  const first = (more) => values(ck.fromPixels({ ...frame, ...more }, { scale: 1 })).slice(0, 3);
  const [red709, red601] = [Uint8Array.of(63, 63, 63, 63, 102, 240), [81, 81, 81, 81, 90, 240]];
  assertNear(first({ format: 'NV12', data: red709 }), [255, 0, 0], 1);
  const colorSpace = { matrix: 'bt470bg', fullRange: false };
  assertNear(first({ format: 'I420', data: Uint8Array.from(red601), colorSpace }), [255, 0, 0], 1);
  const layout = [4, 1, 0].map((offset) => ({ offset, stride: 3 }));
  const scattered = Uint8Array.of(240, 102, 0, 0, 63, 63, 0, 63, 63);
  assertNear(first({ format: 'I420', data: scattered, layout }), [255, 0, 0], 1);

  for (const [mistake, message] of [
    [{ data: red709.subarray(1) }, /plane 1 ends at byte 6, but data has 5/],
    [{ layout: layout.slice(2) }, /plane/],
    [{ format: 'I444' }, /NV12/],
    [{ colorSpace: { matrix: 'rgb' } }, /matrix/],
  ]) {
    const refused = () => ck.fromPixels({ ...frame, format: 'NV12', data: red709, ...mistake });
    assertNoLeak(() => assertFails(refused, 'invalid-argument', message));
  }
});

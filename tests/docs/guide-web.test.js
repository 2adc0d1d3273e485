// The guide's page, with a model whose result is known. tests/training runs it on the guide's own export.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { onnx } from '../js/support/onnx.js';
import { maskOnPage } from './web-page.js';

test('the page of docs/guide-web.md shows the mask of a photo', async (t) => {
  const sigmoidOfRed = onnx({
    inputs: { image: ['batch', 3, 'height', 'width'] },
    outputs: { mask: null },
    weights: { w: { shape: [1, 3, 1, 1], data: [1, 0, 0] } },
    nodes: [
      ['Conv', 'image w', 'red'],
      ['Sigmoid', 'red', 'mask'],
    ],
  });
  const reds = [0, 100, 255];
  const photo = { data: Uint8Array.from(reds.flatMap((red) => [red, 7, 9])), width: 3, height: 1 };
  const expected = reds.map((red) => Math.round(255 / (1 + Math.exp((0.485 - red / 255) / 0.229))));
  assert.deepEqual(await maskOnPage(t, sigmoidOfRed, photo), expected);
});

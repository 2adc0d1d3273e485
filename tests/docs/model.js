// The `model.onnx` that the docs' samples load.
import { onnx, weight } from '../js/support/onnx.js';

export const SAMPLE_MODEL = onnx({
  inputs: { image: ['batch', 3, 'height', 'width'] },
  outputs: { mask: ['batch', 1, 'height', 'width'] },
  weights: { 'conv.weight': weight(1, 3, 3, 3), 'conv.bias': weight(1) },
  nodes: [
    ['Conv', 'image conv.weight conv.bias', 'c', { pads: [1, 1, 1, 1] }],
    ['Sigmoid', 'c', 'mask'],
  ],
});

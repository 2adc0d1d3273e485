// Operators for warping and detection.
import type {
  AffineGridOptions,
  GridSampleOptions,
  NonMaxSuppressionOptions,
  RoiAlignOptions,
} from './generated/types.js';
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

/**
 * Reads a batch of images at the points of `grid`, `[N, size…, axes]`. The coordinate along the
 * width comes first, and -1 to 1 covers the image.
 */
export function gridSample(x: Tensor, grid: Tensor, options?: GridSampleOptions): Tensor {
  return call('gridSample', x, grid, options);
}

/** The grid for `gridSample` of the matrices `theta`, `[N, axes, axes + 1]`. */
export function affineGrid(theta: Tensor, options: AffineGridOptions): Tensor {
  return call('affineGrid', theta, options);
}

/** Pools each box into bins. Each row of `boxes` is an image's number and `x1, y1, x2, y2`. */
export function roiAlign(x: Tensor, boxes: Tensor, options: RoiAlignOptions): Tensor {
  return call('roiAlign', x, boxes, options);
}

/**
 * For `boxes` of `[B, 4]` and `scores` of `[B]`, the `int64` indices of the boxes kept, the best
 * first. For `[N, B, 4]` and `[N, classes, B]`, rows of image, class and box, as in ONNX.
 */
export function nonMaxSuppression(
  boxes: Tensor,
  scores: Tensor,
  options?: NonMaxSuppressionOptions,
): Tensor {
  return call('nonMaxSuppression', boxes, scores, options);
}

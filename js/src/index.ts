/**
 * The package's main entry: all of the public API but `convkit/worker`.
 *
 * @module convkit
 */
export * from './autodiff.js';
export * from './axis-ops.js';
export * from './conv.js';
export * from './creation.js';
export type * from './dtype.js';
export * from './elementwise.js';
export * from './error.js';
export * from './from-pixels.js';
export type * from './generated/types.js';
export * from './indexing.js';
export { info, init, memory } from './init.js';
export type { Backend, Info, InitOptions, Memory, Simd } from './init.js';
export { loadModel } from './load-model.js';
export type { LoadOptions, ModelSource } from './load-model.js';
export * from './logic.js';
export * from './loss.js';
export { Model } from './model.js';
export type { TensorInfo } from './model.js';
export * from './normalization.js';
export * from './optimizer.js';
export { toPixels } from './pixels.js';
export type { Pixels, ToPixelsOptions } from './pixels.js';
export * from './pool.js';
export * from './prepared.js';
export * from './random.js';
export * from './recurrent.js';
export * from './safetensors.js';
export { keep, scope } from './scope.js';
export * from './spatial.js';
export { Stream } from './stream.js';
export * from './tensor.js';
export * from './trace.js';
export * from './trigonometry.js';
export * from './vision.js';
export * from './window-ops.js';

// The package's main entry: all of the public API but `convkit/worker`.
export * from './autodiff.js';
export * from './axis-ops.js';
export * from './conv.js';
export type * from './dtype.js';
export * from './elementwise.js';
export * from './error.js';
export { info, init, memory } from './init.js';
export type { Info, InitOptions, Memory, Simd } from './init.js';
export { loadModel, Model } from './model.js';
export type { LoadOptions, ModelSource, Progress, RunOptions, TensorInfo } from './model.js';
export * from './normalization.js';
export type { Activation, Algorithm, Layout, Padding, PerAxis, WeightLayout } from './options.js';
export * from './pool.js';
export * from './prepared.js';
export { keep, scope } from './scope.js';
export * from './spatial.js';
export * from './tensor.js';
export * from './window-ops.js';

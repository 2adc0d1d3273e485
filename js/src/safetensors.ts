// Named tensors as the bytes of a safetensors file.
import { call } from './runtime/engine.js';
import type { Tensor } from './tensor.js';

/** Writes tensors and views of any type as a safetensors file. */
export function saveTensors<Name extends string>(
  tensors: Readonly<Record<Name, Tensor>>,
): Uint8Array<ArrayBuffer> {
  return call('saveTensors', tensors);
}

/**
 * Reads the tensors of a safetensors file, and skips its metadata. A damaged file is `bad-model`,
 * and a type that convkit lacks is `unsupported`.
 */
export function loadTensors(bytes: Uint8Array | ArrayBuffer): Record<string, Tensor> {
  return call('loadTensors', bytes);
}

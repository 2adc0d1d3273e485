// The entry `convkit/ort`: the inference interface of onnxruntime-web and onnxruntime-node.
import { env } from './env.js';
import { InferenceSession } from './session.js';
import { Tensor } from './tensor.js';

export { env, InferenceSession, Tensor };
export type { Env } from './env.js';
export type { OnnxValue, TensorConstructor, TypedTensor } from './tensor.js';

/** The execution providers, as onnxruntime-node lists them. */
export function listSupportedBackends(): { name: string; bundled: boolean }[] {
  return [{ name: 'cpu', bundled: true }];
}

export default { env, InferenceSession, listSupportedBackends, Tensor };

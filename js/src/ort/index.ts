/**
 * The entry `convkit/ort`: the inference interface of onnxruntime-web and onnxruntime-node.
 *
 * @module convkit/ort
 */
import { env } from './env.js';
import { InferenceSession } from './session.js';
import { Tensor } from './tensor.js';

export { env, InferenceSession, Tensor };
export type { Env } from './env.js';
export type { OnnxValue, TensorConstructor, TypedTensor } from './tensor.js';

/** The execution providers, as onnxruntime-node lists them. */
export function listSupportedBackends(): {
  /** Always `'cpu'`. */
  name: string;
  /** Always true, because nothing more has to be installed. */
  bundled: boolean;
}[] {
  return [{ name: 'cpu', bundled: true }];
}

/** The named exports in one object, for programs that use ONNX Runtime's default export. */
export default {
  /** The global settings. */
  env,
  /** The class of loaded models. */
  InferenceSession,
  /** Lists the execution providers. */
  listSupportedBackends,
  /** The class of inputs and outputs. */
  Tensor,
};

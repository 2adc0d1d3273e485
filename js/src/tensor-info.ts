import type { DType } from './dtype.js';

/** An input or output of a model, as its file declares it. */
export interface TensorInfo {
  /** The name under which `run` takes or returns it. */
  readonly name: string;
  /** The type of its elements. */
  readonly dtype: DType;
  /** A dynamic axis is its name, or `'?'` if it has none. Null where the file gives no rank. */
  readonly shape: readonly (number | string)[] | null;
}

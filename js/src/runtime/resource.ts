import type { TensorData } from '../dtype.js';

/** A C++ object, as the engine hands it over. No user's code ever sees one. */
export class Resource {
  readonly type: number;
  /** The engine's number for the object, or 0 once it is freed. */
  address: number;
  /** The tag of its handle's class, such as "Tensor", which no change of prototype alters. */
  tag?: string;
  /** For a tensor in WebAssembly's heap, a cached view of its elements. */
  elements?: TensorData;
  /** In WebAssembly, Embind's handle of the object, once a method has needed it. */
  wrapper?: object;

  constructor(type: number, address: number) {
    this.type = type;
    this.address = address;
  }
}

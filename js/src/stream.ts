// A network that runs piece by piece.
import type { PushOptions } from './generated/types.js';
import { call } from './runtime/engine.js';
import { Handle, addressOf, type Resource } from './runtime/handle.js';
import { runInto, withOut } from './runtime/run-into.js';
import type { TensorInfo } from './tensor-info.js';
import type { Tensor } from './tensor.js';

/** What `Model.stream` gives. It keeps its model's weights alive. No `scope` frees it. */
export class Stream extends Handle {
  readonly #names: { inputs: readonly TensorInfo[]; outputs: readonly TensorInfo[] };

  /** @internal */
  constructor(resource: Resource, inputs: readonly TensorInfo[], outputs: readonly TensorInfo[]) {
    super(resource);
    this.#names = { inputs, outputs };
  }

  /**
   * How far the outputs lag behind the inputs at most, counted in the inputs' elements along the
   * axis. It is 0 for a causal network.
   */
  get delay(): number {
    return call('Stream.delay', this);
  }

  /**
   * Takes the next piece of each input, and returns all of each output that is now known, which may
   * be empty along the axis. An input without that axis, such as a gain, applies from this piece on.
   */
  push(inputs: Readonly<Record<string, Tensor>>, options?: PushOptions): Record<string, Tensor> {
    return (
      runInto(0, addressOf(this, 'Stream'), this.#names, inputs, options) ??
      withOut(call('Stream.push', this, inputs, options), options)
    );
  }

  /** Ends the input, and returns the rest of each output. */
  flush(): Record<string, Tensor> {
    return call('Stream.flush', this);
  }

  /** Starts again, on an input that may have another shape. */
  reset(): void {
    call('Stream.reset', this);
  }

  /** The name of the class, as `Object.prototype.toString` shows it. */
  get [Symbol.toStringTag](): string {
    return 'Stream';
  }
}

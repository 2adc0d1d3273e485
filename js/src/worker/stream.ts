/// <reference lib="esnext.disposable" preserve="true" />
// A stream of a model that runs in a worker.
import type { Channel } from './channel.js';
import {
  PUSH_OPTIONS,
  sendTensors,
  type WorkerInputs,
  type WorkerOutputs,
  type WorkerPushOptions,
} from './tensors.js';

/** What `WorkerModel.stream` gives. Its calls queue with the model's runs. */
export class WorkerStream implements Disposable {
  readonly #channel: Channel;
  readonly #id: number;
  /** As on a stream. It is undefined where only the first piece would tell it. */
  readonly delay: number | undefined;

  /** @internal */
  constructor(channel: Channel, id: number, delay: number | undefined) {
    this.#channel = channel;
    this.#id = id;
    this.delay = delay;
    channel.keepFor(this, { method: 'dispose', stream: id });
  }

  /** Takes the next piece of each input, and returns all of each output that is now known. */
  push<Pictured extends string = never>(
    inputs: WorkerInputs,
    options?: WorkerPushOptions<Pictured>,
  ): Promise<WorkerOutputs<Pictured>> {
    return sendTensors(
      this.#channel,
      { method: 'push', stream: this.#id },
      inputs,
      options,
      PUSH_OPTIONS,
    );
  }

  /** Ends the input, and returns the rest of each output. */
  flush<Pictured extends string = never>(
    options?: Pick<WorkerPushOptions<Pictured>, 'out' | 'toPixels'>,
  ): Promise<WorkerOutputs<Pictured>> {
    return sendTensors(this.#channel, { method: 'flush', stream: this.#id }, {}, options, [
      'out',
      'toPixels',
    ]);
  }

  /** Starts again, on an input that may have another shape. */
  reset(): Promise<void> {
    return this.#channel.send({ method: 'reset', stream: this.#id });
  }

  /** Frees the stream, after the calls that wait. A second call does nothing. */
  dispose(): void {
    // If the worker has ended, the stream has gone with it.
    this.#channel.send({ method: 'dispose', stream: this.#id }).catch(() => undefined);
  }

  /** Calls `dispose`, so that a `using` declaration frees it. */
  [Symbol.dispose](): void {
    this.dispose();
  }
}

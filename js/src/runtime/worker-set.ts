// The workers that the engine's threads run on.
import { host } from '#host';
import type { Spawned } from '../host/host.js';
import { messageOf } from './messages.js';

const WORKER_TIMEOUT_MS = 10_000;

/** A web worker, as far as the glue needs one. */
export interface GlueWorker {
  onmessage?: (event: { data: unknown }) => void;
  postMessage(message: unknown): void;
  terminate(): void;
}

/** Workers for the engine's threads, which load while the binary compiles. */
export class WorkerSet {
  readonly workers: GlueWorker[] = [];
  /** Set once a worker has failed. The engine never waits for a thread, so it works on. */
  note?: string;
  onFailure?: () => void;
  readonly #spawned: Spawned[] = [];

  constructor(count: number) {
    this.#try(() => {
      for (let i = 0; i < count; i++) this.#add();
    });
  }

  /** Waits for `ready`, or a failure, on a host where that is needed. */
  async settle(ready: Promise<unknown>): Promise<void> {
    for (const spawned of this.#spawned) spawned.keepAlive(false);
    if (host.workersStartAlone || this.note || this.workers.length === 0) return;
    const timer = setTimeout(() => this.#fail('no answer in 10 seconds'), WORKER_TIMEOUT_MS);
    await Promise.race([ready, new Promise<void>((resolve) => (this.onFailure = resolve))]);
    clearTimeout(timer);
  }

  terminate(): void {
    for (const spawned of this.#spawned) spawned.terminate();
  }

  #add(): void {
    const worker: GlueWorker = {
      postMessage: (message) => this.#try(() => spawned.post(message)),
      terminate: () => spawned.terminate(),
    };
    const spawned = host.spawnThread({
      message: (data) => worker.onmessage?.({ data }),
      failure: (reason) => this.#fail(reason),
    });
    this.#spawned.push(spawned);
    this.workers.push(worker);
  }

  #try(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.#fail(messageOf(error));
    }
  }

  #fail(reason: string): void {
    this.note ??= `a worker failed to start: ${reason}`;
    this.onFailure?.();
  }
}

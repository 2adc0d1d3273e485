// The workers of one model, and the queue of calls that they share.
import { ConvkitError } from '../error.js';
import { messageOf } from '../runtime/messages.js';
import { abortError, type Channel, type Watch } from './channel.js';
import type { Job } from './protocol.js';

/** Each call goes to the first worker that is idle. A single worker keeps the queue itself. */
export class Pool {
  readonly #channels: readonly Channel[];
  readonly #waiting = new Set<(channel: Channel) => void>();
  #streams = 0;

  constructor(channels: readonly Channel[]) {
    this.#channels = channels;
    const own = new WeakRef(this);
    for (const channel of channels) {
      channel.onIdle = dispatcher(own);
      channel.keepFor(this);
    }
  }

  /** The workers that still run, or one that has ended, whose calls then fail with its reason. */
  get live(): readonly Channel[] {
    const live = this.#channels.filter((channel) => !channel.hasEnded);
    return live.length > 0 ? live : [this.#channels[0]];
  }

  /** Streams take turns over the workers. */
  forStream(): Channel {
    return this.live[this.#streams++ % this.live.length];
  }

  async send<Result>(job: Job, moved: ArrayBuffer[] = [], watch: Watch = {}): Promise<Result> {
    const ready =
      this.#channels.length === 1 || watch.signal?.aborted ? this.live[0] : this.#idle();
    if (ready) return ready.send(job, moved, watch);
    try {
      // The call takes its buffers now, as it would on the way to a worker.
      [job, moved] = structuredClone<[Job, ArrayBuffer[]]>([job, moved], { transfer: moved });
    } catch (cause) {
      const message = `${job.method}: the inputs cannot go to the worker: ${messageOf(cause)}`;
      throw new ConvkitError('invalid-argument', message, { cause });
    }
    return new Promise((resolve, reject) => {
      const leave = () => {
        this.#waiting.delete(start);
        watch.signal?.removeEventListener('abort', abort);
      };
      const start = (channel: Channel) => {
        leave();
        resolve(channel.send(job, moved, watch));
      };
      const abort = () => {
        leave();
        reject(abortError(job.method, watch.signal!));
      };
      watch.signal?.addEventListener('abort', abort);
      this.#waiting.add(start);
      busy.add(this);
    });
  }

  /** Starts the calls that wait, for as long as a worker is idle. */
  dispatch(): void {
    for (const start of this.#waiting) {
      const channel = this.#idle();
      if (!channel) return;
      start(channel);
    }
    busy.delete(this);
  }

  end(error: ConvkitError): void {
    for (const channel of this.#channels) channel.end(error);
  }

  #idle(): Channel | undefined {
    return this.live.find((channel) => channel.isIdle);
  }
}

/** A pool lives while calls wait in it. Its workers hold it only weakly, so that they can end. */
const busy = new Set<Pool>();
const dispatcher = (pool: WeakRef<Pool>) => () => pool.deref()?.dispatch();

// The caller's side of a model's worker: it sends jobs, and settles them as the answers come.
import { host } from '#host';
import { ConvkitError } from '../error.js';
import type { Progress } from '../generated/types.js';
import type { Spawned } from '../host/host.js';
import type { Info } from '../init.js';
import { messageOf } from '../runtime/messages.js';
import type { Job, Loaded, Reply, Request } from './protocol.js';

/** How the caller follows a job. */
export interface Watch {
  /** Aborting drops a waiting run, or stops the running one. */
  signal?: AbortSignal;
  /** Called after each layer, and inside a long one. What it throws ends the run. */
  onProgress?: (progress: Progress) => void;
}

interface Pending {
  onProgress?: Watch['onProgress'];
  aborted?: Uint8Array;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** A worker's script is small; one that is silent for this long has not started. */
const START_TIMEOUT_MS = 30_000;
/** The `id` under which loading waits. */
const LOADING = 0;

export const abortError = (name: string, signal: AbortSignal): ConvkitError =>
  new ConvkitError('aborted', `${name}: aborted`, { cause: signal.reason });

const dropped = new FinalizationRegistry<() => void>((release) => release());

/** While no job waits, it does not keep Node from exiting. */
export class Channel {
  readonly #worker: Spawned;
  readonly #pending = new Map<number, Pending>();
  readonly #timer: ReturnType<typeof setTimeout>;
  #lastId = LOADING;
  /** How many objects can still send jobs. It is undefined until the first is made. */
  #owners?: number;
  /** Why it accepts no more jobs, once it has ended. */
  #ended?: ConvkitError;
  /** The worker's last word on its engine. It sends one before it has loaded, and on each change. */
  info!: Info;
  /** Called when its last job has been settled, or it has ended. */
  onIdle?: () => void;

  constructor() {
    const failure = (reason: string) =>
      this.end(new ConvkitError('load-failed', `spawnModel: the worker failed: ${reason}`));
    this.#worker = host.spawnModelWorker({
      message: (data) => this.#receive(data as Reply),
      failure,
    });
    this.#timer = setTimeout(failure, START_TIMEOUT_MS, 'no answer in 30 seconds');
  }

  get isIdle(): boolean {
    return this.#pending.size === 0;
  }

  get hasEnded(): boolean {
    return this.#ended !== undefined;
  }

  async load(request: Request, moved: ArrayBuffer[], signal?: AbortSignal): Promise<Loaded> {
    const abort = () => this.end(abortError('spawnModel', signal!));
    const loaded = this.#answer<Loaded>(LOADING, {}, signal, abort);
    try {
      this.#worker.post(request, moved);
    } catch (error) {
      this.end(new ConvkitError('invalid-argument', `spawnModel: ${messageOf(error)}`));
    }
    return loaded;
  }

  /** Sends a job, which runs after those before it. `moved` are the buffers to transfer. */
  async send<Result>(job: Job, moved: ArrayBuffer[] = [], watch: Watch = {}): Promise<Result> {
    const { signal, onProgress } = watch;
    if (this.#ended) throw this.#ended;
    if (signal?.aborted) throw abortError(job.method, signal);
    const id = ++this.#lastId;
    const canAbort = (signal ?? onProgress) && !host.whyNoThreads();
    const aborted = canAbort ? new Uint8Array(new SharedArrayBuffer(1)) : undefined;
    try {
      const request: Request = { ...job, kind: 'job', id, progress: Boolean(onProgress), aborted };
      this.#worker.post(request, moved);
    } catch (cause) {
      const message = `${job.method}: the inputs cannot go to the worker: ${messageOf(cause)}`;
      throw new ConvkitError('invalid-argument', message, { cause });
    }
    const abort = () => this.#abandon(id, abortError(job.method, signal!));
    return this.#answer(id, { onProgress, aborted }, signal, abort);
  }

  /** Keeps the worker until `owner` is garbage collected, and then sends `farewell`. */
  keepFor(owner: object, farewell?: Job): void {
    this.#owners = (this.#owners ?? 0) + 1;
    dropped.register(owner, this.#releaser(farewell));
  }

  /** It is made here, since a closure in `keepFor` could hold on to the owner. */
  #releaser(farewell?: Job): () => void {
    return () => {
      if (farewell) this.send(farewell).catch(() => undefined);
      --this.#owners!;
      this.#endIfDropped();
    };
  }

  #endIfDropped(): void {
    if (this.#owners === 0 && this.#pending.size === 0)
      this.end(new ConvkitError('disposed', 'run: the model has been dropped'));
  }

  /** Ends the worker, and rejects what waits with `error`. A second call does nothing. */
  end(error: ConvkitError): void {
    if (this.#ended) return;
    this.#ended = error;
    clearTimeout(this.#timer);
    this.#worker.terminate();
    for (const id of this.#pending.keys()) this.#take(id)?.reject(error);
  }

  async #answer<Result>(
    id: number,
    fields: Partial<Pending>,
    signal: AbortSignal | undefined,
    abort: () => void,
  ): Promise<Result> {
    this.#worker.keepAlive(true);
    signal?.addEventListener('abort', abort);
    try {
      return await new Promise<Result>((resolve, reject) =>
        this.#pending.set(id, { ...fields, resolve, reject }),
      );
    } finally {
      signal?.removeEventListener('abort', abort);
    }
  }

  #receive(reply: Reply): void {
    clearTimeout(this.#timer);
    if (reply.kind === 'info') {
      this.info = reply.info;
    } else if (reply.kind === 'loaded') {
      this.#take(LOADING)?.resolve(reply);
    } else if (reply.kind === 'done') {
      this.#take(reply.id)?.resolve(reply.result);
    } else if (reply.kind === 'error') {
      const error = new ConvkitError(reply.code, reply.message);
      if (reply.id === undefined) this.end(error);
      else this.#take(reply.id)?.reject(error);
    } else if (reply.kind === 'progress') {
      try {
        this.#pending.get(reply.id)?.onProgress?.(reply.progress);
      } catch (error) {
        this.#abandon(reply.id, error);
      }
    }
  }

  #take(id: number): Pending | undefined {
    const pending = this.#pending.get(id);
    this.#pending.delete(id);
    if (this.isIdle) this.onIdle?.();
    if (this.isIdle) this.#worker.keepAlive(false);
    this.#endIfDropped();
    return pending;
  }

  #abandon(id: number, error: unknown): void {
    this.#worker.post({ kind: 'abort', id } satisfies Request);
    const pending = this.#take(id);
    if (pending?.aborted) Atomics.store(pending.aborted, 0, 1);
    pending?.reject(error);
  }
}

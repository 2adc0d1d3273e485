// The worker's side of `spawnModel`: one model, and its jobs in the order that they arrive.
import { host } from '#host';
import { ConvkitError } from '../error.js';
import { fromPixels } from '../from-pixels.js';
import type { Progress, StreamOptions } from '../generated/types.js';
import { init, watchInfo } from '../init.js';
import { loadModel } from '../load-model.js';
import type { Model } from '../model.js';
import { type Pixels, toPixels } from '../pixels.js';
import { messageOf, mismatch } from '../runtime/messages.js';
import { scope } from '../scope.js';
import type { Stream } from '../stream.js';
import { tensor, type Tensor } from '../tensor.js';
import { mapValues } from '../runtime/records.js';
import type { JobRequest, Reply, Request } from './protocol.js';

/** How long a run goes on before it checks for messages. Each check costs some tens of µs. */
const TURN_MS = 2;

const live = new Set<number>();
const streams = new Map<number | undefined, Stream>();
let queue = Promise.resolve();
let model: Model;

const send: (reply: Reply, transfer?: ArrayBuffer[]) => void = host.connectToParent((data) => {
  const request = data as Request;
  if (request.kind === 'abort') {
    live.delete(request.id);
    return;
  }
  const id = request.kind === 'load' ? undefined : request.id;
  if (request.kind === 'job') live.add(request.id);
  queue = queue
    .then(() => (request.kind === 'load' ? load(request) : serve(request)))
    .catch((error: unknown) => {
      const code = error instanceof ConvkitError ? error.code : 'internal';
      send({ kind: 'error', id, code, message: messageOf(error) });
    });
});

async function load(request: Request & { kind: 'load' }): Promise<void> {
  send({ kind: 'started' });
  await init(request.init);
  model = await loadModel(request.source, request.options);
  const { inputs, outputs, values, metadata } = model;
  watchInfo((info) => send({ kind: 'info', info }));
  send({ kind: 'loaded', inputs, outputs, values, metadata });
}

function inputsOf(job: JobRequest): Record<string, Tensor> {
  const inputs = job.inputs ?? {};
  checkNames(job, 'fromPixels', inputs);
  return mapValues(inputs, (input, name) => {
    const { data, shape, dtype, width } = input;
    // A plain array has no type of its own, so it takes the one that the model declares.
    const declared = Array.isArray(data)
      ? model.inputs.find((each) => each.name === name)
      : undefined;
    try {
      if (shape || width === undefined) return tensor(data!, shape, dtype ?? declared?.dtype);
      return fromPixels(input as Pixels, job.fromPixels?.[name]);
    } catch (error) {
      if (!(error instanceof ConvkitError)) throw error;
      const message = error.message.replace(/^\w+/, () => `${job.method}: input '${name}'`);
      throw new ConvkitError(error.code, message);
    }
  });
}

function checkNames(job: JobRequest, option: 'fromPixels' | 'toPixels', named: object): void {
  for (const name of Object.keys(job[option] ?? {})) {
    if (Object.hasOwn(named, name)) continue;
    throw mismatch(
      job.method,
      `a name in ${option}`,
      `one of ${Object.keys(named).join(', ')}`,
      name,
    );
  }
}

/** Copies the outputs out of the heap, and adds their buffers to `moved`. */
function toPlain(job: JobRequest, outputs: Record<string, Tensor>, moved: ArrayBuffer[]): object {
  checkNames(job, 'toPixels', outputs);
  return mapValues(outputs, (y, name) => {
    const plain = Object.hasOwn(job.toPixels ?? {}, name)
      ? toPixels(y, job.toPixels![name])
      : { data: y.data(), shape: y.shape, dtype: y.dtype };
    moved.push(plain.data.buffer as ArrayBuffer);
    return plain;
  });
}

function openStream({ id, options }: JobRequest): [number, number?] {
  const stream = model.stream(options as StreamOptions);
  streams.set(id, stream);
  try {
    return [id, stream.delay];
  } catch {
    return [id]; // Only the first piece would tell this model's delay.
  }
}

/** Does a job that is not a run. */
function answer(job: JobRequest, moved: ArrayBuffer[]): unknown {
  const { method } = job;
  if (method === 'memoryFor') return model.memoryFor(job.options as Record<string, number[]>);
  if (method === 'stream') return openStream(job);
  if (method === 'profile') {
    const timed = model.profile(inputsOf(job));
    return { ...timed, outputs: toPlain(job, timed.outputs, moved) };
  }
  const stream = streams.get(job.stream);
  if (!stream) throw new ConvkitError('disposed', `${method}: the stream has been disposed`);
  if (method === 'reset') return stream.reset();
  if (method === 'dispose') return streams.delete(job.stream) && stream.dispose();
  return toPlain(job, method === 'push' ? stream.push(inputsOf(job)) : stream.flush(), moved);
}

/** Runs layer by layer. It gives undefined, or throws, once the run has been aborted. */
async function run(
  job: JobRequest,
  method: 'run' | 'runPatches',
  moved: ArrayBuffer[],
): Promise<unknown> {
  const { id, aborted } = job;
  // This handles any abort that arrived during the last layer of the previous run.
  await host.nextTurn();
  if (!live.has(id)) return undefined;
  const report = (progress: Progress) => {
    if (aborted && Atomics.load(aborted, 0)) throw new ConvkitError('aborted', 'aborted');
    if (job.progress) send({ kind: 'progress', id, progress });
  };
  const steps = scope(() => model.start(method, inputsOf(job), job.options));
  try {
    let turnStart = performance.now();
    for (let step; (step = steps.step(job.progress || aborted ? report : undefined));) {
      report(step);
      if (performance.now() - turnStart < TURN_MS) continue;
      await host.nextTurn();
      if (!live.has(id)) return undefined;
      turnStart = performance.now();
    }
    return scope(() => toPlain(job, steps.outputs(), moved));
  } finally {
    steps.dispose();
  }
}

async function serve(job: JobRequest): Promise<void> {
  const { id, method } = job;
  const moved: ArrayBuffer[] = [];
  try {
    const isRun = method === 'run' || method === 'runPatches';
    const result = isRun ? await run(job, method, moved) : scope(() => answer(job, moved));
    if (live.has(id)) send({ kind: 'done', id, result }, moved);
  } finally {
    live.delete(id);
  }
}

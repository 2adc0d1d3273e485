// The worker's side of `spawnModel`: one model, and its runs in the order that they arrive.
import { host } from '#host';
import { ConvkitError } from '../error.js';
import { info, init } from '../init.js';
import { loadModel } from '../load-model.js';
import type { Model } from '../model.js';
import { messageOf } from '../runtime/messages.js';
import { scope } from '../scope.js';
import { tensor, type Tensor } from '../tensor.js';
import { mapValues, type PlainTensor, type Reply, type Request } from './protocol.js';

/** How long a run goes on before it checks for messages. Each check costs some tens of µs. */
const TURN_MS = 2;

const live = new Set<number>();
let queue = Promise.resolve();
let model: Model;

const send: (reply: Reply, transfer?: ArrayBuffer[]) => void = host.connectToParent((data) => {
  const request = data as Request;
  if (request.kind === 'abort') {
    live.delete(request.id);
    return;
  }
  const id = request.kind === 'load' ? undefined : request.id;
  if (request.kind === 'run') live.add(request.id);
  queue = queue
    .then(() => {
      if (request.kind === 'load') return load(request);
      return request.kind === 'run' ? run(request) : profile(request);
    })
    .catch((error: unknown) => {
      const code = error instanceof ConvkitError ? error.code : 'internal';
      send({ kind: 'error', id, code, message: messageOf(error) });
    });
});

async function load(request: Request & { kind: 'load' }): Promise<void> {
  send({ kind: 'started' });
  await init(request.init);
  model = await loadModel(request.source, request.options);
  const { inputs, outputs, values } = model;
  send({ kind: 'loaded', inputs, outputs, values, info: info() });
}

function toTensor({ data, shape, dtype }: Partial<PlainTensor>, name: string): Tensor {
  // A plain array has no type of its own, so it takes the one that the model declares.
  const declared = Array.isArray(data)
    ? model.inputs.find((each) => each.name === name)
    : undefined;
  try {
    return tensor(data!, shape!, dtype ?? declared?.dtype);
  } catch (error) {
    if (!(error instanceof ConvkitError)) throw error;
    throw new ConvkitError(
      error.code,
      error.message.replace('tensor', () => `run: input '${name}'`),
    );
  }
}

const toPlain = (y: Tensor): PlainTensor => ({ data: y.data(), shape: y.shape, dtype: y.dtype });
const buffersOf = (outputs: Record<string, PlainTensor>) =>
  Object.values(outputs).map(({ data }) => data.buffer as ArrayBuffer);

function profile({ id, inputs }: Request & { kind: 'profile' }): void {
  const result = scope(() => {
    const timed = model.profile(mapValues(inputs, toTensor));
    return { ...timed, outputs: mapValues(timed.outputs, toPlain) };
  });
  send({ kind: 'done', id, result }, buffersOf(result.outputs));
}

async function run({ id, inputs, progress }: Request & { kind: 'run' }): Promise<void> {
  // This handles any abort that arrived during the last layer of the previous run.
  await host.nextTurn();
  if (!live.has(id)) return;
  let steps;
  try {
    steps = scope(() => model.start(mapValues(inputs, toTensor)));
    let turnStart = performance.now();
    for (let step; (step = steps.step());) {
      if (progress) send({ kind: 'progress', id, progress: step });
      if (performance.now() - turnStart < TURN_MS) continue;
      await host.nextTurn();
      if (!live.has(id)) return;
      turnStart = performance.now();
    }
    const finished = steps;
    const outputs = scope(() => mapValues(finished.outputs(), toPlain));
    send({ kind: 'done', id, result: outputs }, buffersOf(outputs));
  } finally {
    steps?.dispose();
    live.delete(id);
  }
}

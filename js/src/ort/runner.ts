// Where a session's model runs: on the calling thread, or with `env.wasm.proxy` in a worker.
import { host } from '#host';
import { ConvkitError } from '../error.js';
import { init } from '../init.js';
import { loadModel } from '../load-model.js';
import type { ModelSource } from '../model-source.js';
import type { TensorInfo } from '../model.js';
import { copier } from '../runtime/files.js';
import { scope } from '../scope.js';
import { tensor } from '../tensor.js';
import { spawnModel } from '../worker/index.js';
import { mapValues } from '../runtime/records.js';
import type { PlainTensor } from '../worker/protocol.js';

type Tensors = Record<string, PlainTensor>;

export interface Runner {
  readonly inputs: readonly TensorInfo[];
  readonly outputs: readonly TensorInfo[];
  /** Gives at least the outputs that are `wanted`. */
  run(inputs: Tensors, wanted: readonly string[]): Promise<Tensors>;
  /** Frees the model once the runs that have started are done. */
  dispose(): void | Promise<void>;
}

interface Settings {
  threads?: number;
  workers?: number;
  externalData: Record<string, ModelSource>;
}

export async function openHere(source: ModelSource, settings: Settings): Promise<Runner> {
  const copy = copier();
  const [file, externalData] = [copy(source), mapValues(settings.externalData, copy)];
  await init({ threads: settings.threads }).catch((error: unknown) => {
    // The engine has already started with another thread count, which then stays.
    if (error instanceof ConvkitError && error.code === 'invalid-argument') return init();
    throw error;
  });
  const model = await loadModel(file, { externalData });
  const run = (inputs: Tensors, wanted: readonly string[]) => {
    const results = model.run(mapValues(inputs, (x) => tensor(x.data, x.shape, x.dtype)));
    return wanted.map((name) => {
      const y = results[name];
      return [name, { data: y.data(), shape: y.shape, dtype: y.dtype }] as const;
    });
  };
  return {
    inputs: model.inputs,
    outputs: model.outputs,
    async run(inputs, wanted) {
      try {
        return Object.fromEntries(scope(() => run(inputs, wanted)));
      } finally {
        if (host.yieldsAfterRun) await host.nextTurn();
      }
    },
    dispose: () => model.dispose(),
  };
}

export async function openInWorker(source: ModelSource, settings: Settings): Promise<Runner> {
  const model = await spawnModel(source, settings);
  let idle: Promise<unknown> = Promise.resolve();
  return {
    inputs: model.inputs,
    outputs: model.outputs,
    run(inputs) {
      const outputs = model.run(inputs);
      idle = Promise.allSettled([idle, outputs]).then(() => undefined);
      return outputs;
    },
    dispose: () => idle.then(() => model.dispose()),
  };
}

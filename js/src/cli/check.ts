// `convkit check model.onnx` runs a model and shows where its time goes.
import * as ck from '../index.js';
import type { Flags } from './flags.js';
import { madeUpInputs, measure, openModel } from './measure.js';
import { list, megabytes, printable, printTable } from './print.js';

export async function check(path: string, flags: Flags): Promise<void> {
  const model = await openModel(path, flags);
  if (flags.values) {
    for (const name of model.values) console.log(printable(name));
    return;
  }
  for (const side of ['inputs', 'outputs'] as const) {
    console.log(`${side}:`);
    printTable(model[side].map(({ name, dtype, shape }) => [name, dtype, list(shape)]));
  }
  const metadata = Object.entries(model.metadata);
  if (metadata.length > 0) console.log('metadata:');
  printTable(metadata);
  const inputs = madeUpInputs(model, flags);
  const { layers, outputs, ms, firstMs, arenaBytes } = measure(model, inputs);

  console.log('layers:');
  const layersMs = layers.reduce((sum, layer) => sum + layer.ms, 0);
  const rows = layers.map((layer) => [
    layer.ms.toFixed(3),
    `${((100 * layer.ms) / layersMs).toFixed(1)}%`,
    layer.op,
    layer.algorithm,
    layer.dtype,
    list(layer.shape),
    layer.name,
  ]);
  printTable([['ms', 'share', 'operators', 'algorithm', 'type', 'result', 'name'], ...rows], 2);
  console.log('results:');
  printTable(Object.entries(outputs).map(([name, { dtype, shape }]) => [name, dtype, list(shape)]));
  const info = ck.info();
  console.log(
    `time: ${ms.toFixed(2)} ms (first run ${firstMs.toFixed(1)} ms), SIMD: ${info.simd}, threads: ${info.threads}`,
  );
  console.log(
    `peak memory: ${megabytes(ck.memory().heapBytes)} of heap, ${megabytes(arenaBytes)} of it for results between layers`,
  );
}

// `convkit quantize model.onnx samples...` writes a model in 8 bits, and compares the two.
import { statSync, writeFileSync } from 'node:fs';
import * as ck from '../index.js';
import type { Flags } from './flags.js';
import { madeUpInputs, measure, openModel } from './measure.js';
import { megabytes, printable, printTable } from './print.js';
import { readSamples, type Sample } from './samples.js';

/** Each output's error over all the samples, as a share of its root mean square. */
function errorsOf(model: ck.Model, quantized: ck.Model, samples: Sample[]): [string, number][] {
  const sums = model.outputs.map(({ name }) => ({ name, error: 0, size: 0 }));
  const squares = (x: ck.Tensor) => Number(ck.sum(ck.mul(x, x)).data()[0]);
  for (const sample of samples) {
    ck.scope(() => {
      const [before, after] = [model.run(sample), quantized.run(sample)];
      for (const sum of sums) {
        const [wanted, got] = [before, after].map((outputs) => outputs[sum.name].cast('float64'));
        sum.error += wanted.shape.join() === got.shape.join() ? squares(ck.sub(got, wanted)) : NaN;
        sum.size += squares(wanted);
      }
    });
  }
  return sums.map(({ name, error, size }) => [name, error === 0 ? 0 : Math.sqrt(error / size)]);
}

export async function quantize(path: string, samplePaths: string[], flags: Flags): Promise<void> {
  const out = flags.out ?? `${path.replace(/\.onnx$/i, '')}.int8.onnx`;
  const [source, target] = [path, out].map((each) => statSync(each, { throwIfNoEntry: false }));
  if (source && source.ino === target?.ino && source.dev === target.dev) {
    throw new Error('--out is the model itself, whose float weights would be lost');
  }
  const model = await openModel(path, flags);
  const samples = await readSamples(model, samplePaths, flags);
  const hasSamples = samples.length > 0;
  const inputs = hasSamples ? samples : [madeUpInputs(model, flags)];
  const quantized = model.quantize(hasSamples ? samples : undefined, {
    keepFloat: flags['keep-float'],
  });
  const bytes = quantized.save();
  writeFileSync(out, bytes);

  const time = (each: ck.Model) => `${measure(each, inputs[0]).ms.toFixed(2)} ms`;
  const error = ([name, share]: [string, number]) => [
    `error of ${name}`,
    '',
    Number.isNaN(share) ? 'not comparable' : `${(100 * share).toFixed(2)}%`,
  ];
  printTable([
    ['', 'before', 'after'],
    ['size', megabytes(model.save().length), megabytes(bytes.length)],
    ['time', time(model), time(quantized)],
    ...errorsOf(model, quantized, inputs).map(error),
  ]);
  console.log(
    hasSamples
      ? `The errors are root mean squares, on the samples that gave the ranges (${samples.length}).`
      : 'The errors are root mean squares on made-up data. The ranges are found on each run.',
  );
  console.log(printable(`wrote ${out}`));
}

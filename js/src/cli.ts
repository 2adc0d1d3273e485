#!/usr/bin/env node
// The command line.
import { check } from './cli/check.js';
import { readArguments } from './cli/flags.js';
import { printable } from './cli/print.js';
import { quantize } from './cli/quantize.js';

const USAGE = `usage: convkit check model.onnx [options]
       convkit quantize model.onnx [samples...] [options]

check lists the model's inputs and outputs, runs it on made-up data, and prints each layer's best
time and the peak memory.

  --shape name=1,3,224,224        the size of an input with dynamic axes; a first one is otherwise 1
  --input-shape name=1,3,512,512  a size that replaces the one that the file declares
  --output name                   a value of the graph to compute in place of the file's outputs
  --values                        lists the names that --output takes, and runs nothing
  --threads n                     the number of threads

quantize writes the model in 8 bits, and prints its size, time and error. It learns the ranges from
the samples: pictures, .npy files or folders of them. With several inputs, a sample is a folder that
holds name.npy for each. Without samples, the ranges are found on each run. It takes the options
above, and these:

  -o, --out file                  where to write it (model.int8.onnx)
  --keep-float name               a layer that stays in floats, as check names it
  --scale 0.00392 --mean 0.5,0.5,0.5 --std 0.5
                                  a picture becomes (pixel * scale - mean) / std; by default 0 to 1
  --bgr                           the model takes blue first

--shape, --input-shape, --output and --keep-float may be repeated.`;

// A reader such as `head` may leave early.
process.stdout.on('error', ({ code }: NodeJS.ErrnoException) =>
  process.exit(code === 'EPIPE' ? 0 : 1),
);

try {
  const { values, positionals } = readArguments();
  if (values.help) {
    console.log(USAGE);
  } else if (positionals.length === 2 && positionals[0] === 'check') {
    await check(positionals[1], values);
  } else if (positionals.length >= 2 && positionals[0] === 'quantize') {
    await quantize(positionals[1], positionals.slice(2), values);
  } else {
    console.error(USAGE);
    process.exitCode = 2;
  }
} catch (error) {
  const lines = (error as Error).message.split('\n').map(printable);
  console.error(`convkit: ${lines.join('\n')}`);
  process.exitCode = 1;
}

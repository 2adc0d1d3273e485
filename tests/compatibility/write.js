// `node tests/compatibility/write.js CHECKOUT FOLDER`: writes the files with a built checkout.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import * as contents from './contents.js';

const [checkout, folder] = process.argv.slice(2);
const ck = await import(pathToFileURL(resolve(checkout, 'dist/node/index.js')));
await ck.init({ threads: 1 });
mkdirSync(folder, { recursive: true });
const write = (file, bytes) => writeFileSync(join(folder, file), bytes);
const parameters = () => contents.toTensors(ck, contents.PARAMETERS);

const others = contents.toTensors(ck, contents.OTHER_TENSORS);
write('tensors.safetensors', ck.saveTensors({ ...parameters(), ...others }));

for (const [name, options] of Object.entries(contents.OPTIMIZERS)) {
  const optimizer = ck[name](parameters(), options);
  for (let step = 0; step < 2; step++) optimizer.step(parameters());
  write(`${name}.safetensors`, ck.saveTensors(optimizer.state()));
}

const model = await ck.loadModel(contents.blankModel(), { trainable: true });
const values = { ...contents.MODEL_PARAMETERS, ...contents.MODEL_BUFFERS };
for (const [name, tensor] of Object.entries({ ...model.parameters, ...model.buffers })) {
  tensor.write(values[name].data);
}
write('model.onnx', model.save());

if (ck.trace) {
  const weights = contents.toTensors(ck, contents.TRACED_PARAMETERS);
  const options = { parameters: weights, inputShapes: { x: ['n', 'length', 1] } };
  const forward = ({ x }) => ({ y: contents.tracedFunction(ck, weights, x) });
  write('traced.onnx', ck.trace(forward, { x: ck.zeros([1, 8, 1]) }, options).save());
}

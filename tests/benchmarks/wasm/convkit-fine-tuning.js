// convkit on steps of a trainable ONNX model, from typed arrays, as training.js has staged them.
import { ck } from './convkit-network.js';
import { readStaged } from './network-files.js';

export { start } from './convkit-network.js';

export async function prepare(layer) {
  const model = await ck.loadModel(await readStaged(layer, 'model.onnx'), { trainable: true });
  const batch = ck.loadTensors(await readStaged(layer, 'batch.safetensors'));
  const pixels = batch.images.data();
  const optimizer = ck.adam(model.parameters, { learningRate: 1e-6 });
  const step = () => {
    batch.images.write(pixels);
    const logits = () => model.run({ images: batch.images }, { training: true }).logits;
    const loss = () => ck.crossEntropy(logits(), batch.labels);
    const { value, grads } = ck.valueAndGrad(loss, model.parameters);
    optimizer.step(grads);
    return layer.outputNames.map((name) => (grads[name] ?? value).data());
  };
  return { run: () => ck.scope(step), results: (last) => last };
}

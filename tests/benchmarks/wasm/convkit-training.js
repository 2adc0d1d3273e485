// convkit on training steps, from typed arrays, over the digits that training.js has staged.
import { batches } from '../../../examples/digits/data.js';
import { createNetwork, trainStep } from '../../../examples/digits/network.js';
import { ck } from './convkit-network.js';
import { readStaged } from './network-files.js';

export { start } from './convkit-network.js';

export async function prepare(layer) {
  const bytes = await readStaged(layer, 'start.safetensors');
  const digits = ck.scope(() => {
    const { images, labels } = ck.loadTensors(bytes);
    return { pixels: images.data(), labels: labels.data() };
  });
  const all = [...batches(digits)];
  const network = createNetwork(); // Its seeds give the very weights that were staged.
  const optimizer = ck.adam(network.parameters);
  let step = 0;
  return {
    run: () => trainStep(network, optimizer, all[step++ % all.length]),
    results: (loss) => layer.outputNames.map((name) => network.parameters[name]?.data() ?? [loss]),
  };
}

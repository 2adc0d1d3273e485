// Reads what networks.js or training.js has staged, in a page or in Node.

async function read(path) {
  if (typeof process === 'object') return (await import('node:fs/promises')).readFile(path);
  return (await fetch(path)).arrayBuffer();
}

export async function readStaged({ folder, path }, file) {
  return new Uint8Array(await read(`${typeof process === 'object' ? folder : `/${path}`}/${file}`));
}

/** Gives the model's bytes, and `{ name, data, shape }` of each input. */
export async function readNetwork(layer) {
  const inputs = layer.inputs.map(async ({ name, dtype, shape }, i) => {
    const { buffer } = await readStaged(layer, `input_${i}.bin`);
    return { name, shape, data: new (dtype === 'int64' ? BigInt64Array : Float32Array)(buffer) };
  });
  return { model: await readStaged(layer, 'model.onnx'), inputs: await Promise.all(inputs) };
}

/** An output's elements as numbers, also if they are 64-bit integers. */
export const numbers = (data) =>
  data instanceof BigInt64Array ? Float64Array.from(data, Number) : data;

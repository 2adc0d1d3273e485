// Reads what networks.js or training.js has staged, in a page or in Node.

async function read(path) {
  if (typeof process === 'object') return (await import('node:fs/promises')).readFile(path);
  return (await fetch(path)).arrayBuffer();
}

export async function readStaged({ folder, path }, file) {
  return new Uint8Array(await read(`${typeof process === 'object' ? folder : `/${path}`}/${file}`));
}

export async function readNetwork(layer) {
  const [model, input] = await Promise.all(
    ['model.onnx', 'input.f32'].map((file) => readStaged(layer, file)),
  );
  return { model, input: new Float32Array(input.buffer) };
}

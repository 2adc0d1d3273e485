// Reads a network that networks.js has staged, in a page or in Node.

async function read(path) {
  if (typeof process === 'object') return (await import('node:fs/promises')).readFile(path);
  return (await fetch(path)).arrayBuffer();
}

export async function readNetwork({ folder, path }) {
  const base = typeof process === 'object' ? folder : `/${path}`;
  const [model, input] = await Promise.all(
    ['model.onnx', 'input.f32'].map(async (file) => new Uint8Array(await read(`${base}/${file}`))),
  );
  return { model, input: new Float32Array(input.buffer) };
}

// Runs networks with recorded results, in Node or in a page. Each is a folder of model.onnx, .npy
// files, and about.json, which names the tensors.

const ARRAYS = { f4: Float32Array, f8: Float64Array, i8: BigInt64Array, u1: Uint8Array };

/** The elements of a row-major, little-endian .npy file of version 1. */
export function parseNpy(bytes) {
  const start = 10 + bytes[8] + 256 * bytes[9];
  const [, type] = new TextDecoder().decode(bytes.subarray(10, start)).match(/'[<|](\w\d)'/);
  return new ARRAYS[type](Uint8Array.prototype.slice.call(bytes, start).buffer);
}

/** The first element that is out of bounds, or -1. */
function firstWrong(actual, expected, { rtol = 0, atol }) {
  const larger = (most, value) => (Number.isFinite(value) ? Math.max(most, Math.abs(value)) : most);
  atol ??= 1e-3 * expected.reduce((most, value) => larger(most, Number(value)), 0);
  return expected.findIndex((value, i) => {
    const [got, wanted] = [Number(actual[i]), Number(value)];
    if (!Number.isFinite(wanted)) return !Object.is(got, wanted);
    return !(Math.abs(got - wanted) <= atol + rtol * Math.abs(wanted));
  });
}

/**
 * What is wrong with the model `file` of `folder`, a URL; `read(url)` gives bytes. An output must be
 * within 1e-3 of its largest finite magnitude, unless about.json gives `rtol` and `atol`.
 */
export async function checkNetwork(ck, read, folder, file = 'model.onnx') {
  const about = JSON.parse(new TextDecoder().decode(await read(new URL('about.json', folder))));
  for (const each of [...about.inputs, ...about.outputs]) {
    each.data = parseNpy(await read(new URL(each.file, folder)));
  }
  const model = await ck.loadModel(new URL(file, folder));
  try {
    return ck.scope(() => {
      const inputs = about.inputs.map(({ name, data, shape, dtype }) => [
        name,
        ck.tensor(data, shape, dtype),
      ]);
      const outputs = model.run(Object.fromEntries(inputs));
      return about.outputs.flatMap(({ name, data, shape }) => {
        const actual = outputs[name];
        if (`${actual.shape}` !== `${shape}`) return `${name} is [${actual.shape}], not [${shape}]`;
        const got = actual.data();
        const at = firstWrong(got, data, about);
        return at < 0 ? [] : `${name}[${at}] is ${got[at]}, not ${data[at]}`;
      });
    });
  } finally {
    model.dispose();
  }
}

// Runs networks with recorded results, in Node or in a page. Each is a folder of model.onnx, .npy
// files, and about.json, which names the tensors.

const ARRAYS = { f4: Float32Array, f8: Float64Array, i8: BigInt64Array, u1: Uint8Array };

/** The elements of a row-major, little-endian .npy file of version 1. */
export function parseNpy(bytes) {
  const start = 10 + bytes[8] + 256 * bytes[9];
  const [, type] = new TextDecoder().decode(bytes.subarray(10, start)).match(/'[<|](\w\d)'/);
  return new ARRAYS[type](Uint8Array.prototype.slice.call(bytes, start).buffer);
}

/** The elements that are in the first `rows` entries of axis 1. */
export function firstRows(data, shape, rows) {
  const inner = shape.slice(2).reduce((product, size) => product * size, 1);
  return data.filter((_, i) => Math.floor(i / inner) % shape[1] < rows);
}

function rootMeanSquareError(got, wanted) {
  const sum = (term) => wanted.reduce((total, _, i) => total + term(i) ** 2, 0);
  return Math.sqrt(sum((i) => Number(got[i]) - Number(wanted[i])) / sum((i) => Number(wanted[i])));
}

/** What is wrong with an output, or undefined. docs/development.md gives the rules. */
function faultOf(actual, { data, shape, dtype }, { rtol = 0, atol, tolerance = {}, source }) {
  const [gotType, wantedType] = [`${actual.dtype}[${actual.shape}]`, `${dtype}[${shape}]`];
  if (gotType !== wantedType) return `is ${gotType}, not ${wantedType}`;
  const [got, wanted] = [actual.data(), data].map((each) =>
    tolerance.rows ? firstRows(each, shape, tolerance.rows) : each,
  );
  if (tolerance.rms) {
    const error = rootMeanSquareError(got, wanted);
    // ONNX Runtime's integer kernels gave the results of a published network, and ours must agree.
    return error <= Math.min(tolerance.rms, source ? 0.005 : 1)
      ? undefined
      : `has a relative RMS error of ${error}`;
  }
  const larger = (most, value) => (Number.isFinite(value) ? Math.max(most, Math.abs(value)) : most);
  atol ??= 1e-3 * wanted.reduce(larger, 0);
  const isFloat = dtype.includes('float');
  const at = wanted.findIndex((value, i) =>
    isFloat && Number.isFinite(value)
      ? !(Math.abs(got[i] - value) <= atol + rtol * Math.abs(value))
      : `${got[i]}` !== `${value}`,
  );
  return at < 0 ? undefined : `has ${got[at]} at ${at}, not ${wanted[at]}`;
}

/** Lists what is wrong with the model `file` of `folder`, a URL. `read(url)` gives bytes. */
export async function checkNetwork(ck, read, folder, file = 'model.onnx') {
  const readJson = async (url) => JSON.parse(new TextDecoder().decode(await read(url)));
  const about = await readJson(new URL('about.json', folder));
  for (const each of [...about.inputs, ...about.outputs]) {
    each.data = parseNpy(await read(new URL(each.file, folder)));
  }
  const unsaturated = await readJson(new URL('../../onnx/unsaturated.json', import.meta.url));
  const exact = unsaturated[new URL(folder).pathname.split('/').at(-2)];
  if (exact) about.outputs[0].data = exact.output;
  let model;
  try {
    model = await ck.loadModel(new URL(file, folder));
    return ck.scope(() => {
      const inputs = about.inputs.map(({ name, data, shape, dtype }) => [
        name,
        ck.tensor(data, shape, dtype),
      ]);
      const outputs = model.run(Object.fromEntries(inputs));
      return about.outputs.flatMap((expected) => {
        // Another file of the folder is the same network in another float type.
        const actual = outputs[expected.name];
        const fault = faultOf(
          file === 'model.onnx' ? actual : actual.cast(expected.dtype),
          expected,
          about,
        );
        return fault ? `'${expected.name}' ${fault}` : [];
      });
    });
  } catch (error) {
    if (!(error instanceof ck.ConvkitError)) throw error;
    return [error.message];
  } finally {
    model?.dispose();
  }
}

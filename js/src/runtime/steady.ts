// Runs and pushes with `out`, which hand the engine numbers alone and so leave next to no garbage.
import { Tensor } from '../tensor.js';
import { checked, engine } from './engine.js';
import { pointerOf } from './handle.js';

export type Tensors = Record<string, Tensor>;
type Names = readonly { readonly name: string }[];

/** wasm/bindings/model.cc has the same number. */
const MOST_OPERANDS = 256;

let pointers: Uint32Array | undefined;

/** Writes the pointers from `at` on. Returns false unless `named` has those live tensors alone. */
function writePointers(table: Uint32Array, at: number, names: Names, named: Tensors): boolean {
  let count = 0;
  for (const name in named)
    if (named[name] instanceof Tensor) count++;
    else return false;
  if (count !== names.length || at + count > MOST_OPERANDS) return false;
  for (let i = 0; i < count; i++) {
    if (!(table[at + i] = pointerOf(named[names[i].name]))) return false;
  }
  return true;
}

/**
 * Runs the model or pushes into the stream, of whose pointers one is 0. Gives undefined where the
 * general path must serve, which also words the errors.
 */
export function runSteady(
  model: number,
  stream: number,
  names: { inputs: Names; outputs: Names },
  inputs: Tensors,
  options: { out?: Tensors } | undefined,
): Tensors | undefined {
  const out = options?.out;
  if (!out || model + stream === 0) return undefined;
  for (const name in options) if (name !== 'out') return undefined;
  const { bindings, memory } = engine('run');
  pointers ??= new Uint32Array(memory.buffer, bindings._steady_operands(), MOST_OPERANDS);
  const isReady =
    writePointers(pointers, 0, names.inputs, inputs) &&
    writePointers(pointers, names.inputs.length, names.outputs, out);
  const parts = isReady && checked(bindings.runSteady(model, stream));
  return parts === false ? undefined : { ...out, ...(parts as Tensors | undefined) };
}

/** The results of the general path, with the tensors of `out` that it has filled. */
export function withOut(results: Tensors, options: { out?: Tensors } | undefined): Tensors {
  if (!options?.out) return results;
  const filled = Object.entries(options.out).filter(([, tensor]) => tensor);
  return { ...Object.fromEntries(filled), ...results };
}

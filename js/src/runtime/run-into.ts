// Runs and pushes with `out`, which hand the engine numbers alone and so leave next to no garbage.
import { Tensor } from '../tensor.js';
import { checked, engine, MOST_OPERANDS } from './engine.js';
import { addressOf } from './handle.js';

export type Tensors = Record<string, Tensor>;
type Names = readonly { readonly name: string }[];

/** Writes the addresses from `at` on. Returns false unless `named` has those live tensors alone. */
function writeAddresses(table: Uint32Array, at: number, names: Names, named: Tensors): boolean {
  let count = 0;
  for (const name in named)
    if (named[name] instanceof Tensor) count++;
    else return false;
  if (count !== names.length || at + count > MOST_OPERANDS) return false;
  for (let i = 0; i < count; i++) {
    if (!(table[at + i] = addressOf(named[names[i].name], 'Tensor'))) return false;
  }
  return true;
}

/**
 * Runs the model or pushes into the stream, of whose addresses one is 0. Gives undefined where the
 * general path must serve, which also words the errors.
 */
export function runInto(
  model: number,
  stream: number,
  names: { inputs: Names; outputs: Names },
  inputs: Tensors,
  options: { out?: Tensors } | undefined,
): Tensors | undefined {
  const out = options?.out;
  if (!out || model + stream === 0) return undefined;
  for (const name in options) if (name !== 'out') return undefined;
  const backend = engine('run');
  const addresses = backend.operands();
  const isReady =
    writeAddresses(addresses, 0, names.inputs, inputs) &&
    writeAddresses(addresses, names.inputs.length, names.outputs, out);
  const parts = isReady && checked(backend.runInto(model, stream));
  return parts === false ? undefined : { ...out, ...(parts as Tensors | undefined) };
}

/** The results of the general path, with the tensors of `out` that it has filled. */
export function withOut(results: Tensors, options: { out?: Tensors } | undefined): Tensors {
  if (!options?.out) return results;
  const filled = Object.entries(options.out).filter(([, tensor]) => tensor);
  return { ...Object.fromEntries(filled), ...results };
}

// Renumbers locals, so that like code in different functions has the same bytes.
import { namesLocal, OP, writeBody } from './binary.js';
import { CostModel } from './cost-model.js';

const I32 = 0x7f;
const TYPES = [I32, 0x7e, 0x7c, 0x7d, 0x7b];
/** An index below this takes one byte. */
const SHORT_INDICES = 128;

// Each of these is the best of the few values that were tried on the engine.
const FIRST_LOCAL = 6;
const GROUP = 16;
const MOST_LOCALS = 80;
const SWAP_DISTANCE = 24;
const ROUNDS = 4;

/**
 * Starts the locals of each type at a round index, whatever number of parameters comes before them,
 * with the stack pointers first. The unused locals between them cost nothing to run.
 */
export function alignLocals(source) {
  const { parameters, locals, instructions } = source;
  if (locals.length === 0 || locals.length > MOST_LOCALS) return;
  const first = parameters.length;
  // A function with a frame starts by saving the caller's stack pointer and then its own.
  const tees = instructions[0].op === OP.globalGet ? [instructions[4], instructions[1]] : [];
  const leading = tees.filter((each) => each?.op === OP.localTee).map(({ index }) => index - first);
  const order = [...new Set([...leading.filter((local) => local >= 0), ...locals.keys()])];
  const aligned = Array(Math.max(FIRST_LOCAL - first, 0)).fill(I32);
  const places = [];
  for (const type of TYPES) {
    const own = order.filter((local) => locals[local] === type);
    if (own.length === 0 && type !== I32) continue;
    for (const local of own) places[local] = first + aligned.push(type) - 1;
    while ((first + aligned.length) % GROUP !== 0) aligned.push(type);
  }
  source.locals = aligned;
  for (const each of instructions.filter(namesLocal)) {
    if (each.index >= first) each.index = places[each.index - first];
  }
}

/** Swaps locals of one type wherever that makes `code` cheaper after the functions before it. */
function improve({ parameters, locals, instructions }, code, model) {
  const types = [...parameters, ...locals];
  if (types.length > SHORT_INDICES) return;
  const uses = types.map(() => []);
  for (const each of instructions.filter(namesLocal)) uses[each.index].push(each);
  const swap = (a, b) => {
    [uses[a], uses[b]] = [uses[b], uses[a]];
    for (const index of [a, b])
      for (const each of uses[index]) code[each.at + 1] = each.index = index;
  };
  let least = model.cost(code);
  for (let round = 0, before = Infinity; round < ROUNDS && least < before; round++) {
    before = least;
    for (let a = parameters.length; a < types.length; a++) {
      for (let b = a + 1; b < a + SWAP_DISTANCE && types[b] === types[a]; b++) {
        if (uses[a].length + uses[b].length === 0) continue;
        swap(a, b);
        const cost = model.cost(code);
        if (cost < least) least = cost;
        else swap(a, b);
      }
    }
  }
}

export function matchLocals(functions) {
  const bodies = functions.map((each) => writeBody(each));
  const model = new CostModel(bodies.reduce((sum, { length }) => sum + length, 0));
  functions.forEach((each, i) => {
    improve(each, bodies[i], model);
    model.append(bodies[i]);
  });
}

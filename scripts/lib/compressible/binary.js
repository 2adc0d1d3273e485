// Reads and writes as much of the WebAssembly format as it takes to renumber functions and locals.

const SECTION = {
  custom: 0,
  type: 1,
  import: 2,
  function: 3,
  export: 7,
  start: 8,
  element: 9,
  code: 10,
};
const HEADER_BYTES = 8;

export const OP = {
  call: 0x10,
  localGet: 0x20,
  localTee: 0x22,
  globalGet: 0x23,
  refFunc: 0xd2,
};

export const namesLocal = ({ op }) => op >= OP.localGet && op <= OP.localTee;
export const namesFunction = ({ op }) => op === OP.call || op === OP.refFunc;

class Reader {
  at = 0;
  constructor(bytes) {
    this.bytes = bytes;
  }
  get isDone() {
    return this.at >= this.bytes.length;
  }
  take(count) {
    return this.bytes.subarray(this.at, (this.at += count));
  }
  byte() {
    return this.bytes[this.at++];
  }
  number() {
    let value = 0;
    for (let scale = 1, byte = 0x80; byte & 0x80; scale *= 0x80) {
      byte = this.byte();
      value += (byte & 0x7f) * scale;
    }
    return value;
  }
  sized() {
    return this.take(this.number());
  }
  list(readItem) {
    return Array.from({ length: this.number() }, readItem);
  }
}

const number = (value) => (value < 0x80 ? [value] : [(value & 0x7f) | 0x80, ...number(value >> 7)]);
const join = (...parts) => Buffer.concat(parts.flat().map((part) => Buffer.from(part)));
const sized = (bytes) => join([number(bytes.length), bytes]);
const list = (items) => join([number(items.length), ...items]);

const within = (value, least, most) => value >= least && value <= most;

/** What follows an opcode: so many numbers, and then so many bytes. */
function immediatesOf(op, reader) {
  if (within(op, 0x02, 0x04) || within(op, 0x06, 0x09)) return [1, 0]; // Blocks and exceptions.
  if ([0x0c, 0x0d, 0x18, 0x23, 0x24].includes(op) || within(op, 0x3f, 0x42)) return [1, 0];
  if (op === 0x0e) return [reader.number() + 1, 0]; // br_table
  if (op === 0x11 || within(op, 0x28, 0x3e)) return [2, 0]; // call_indirect, loads and stores.
  if (op === 0x43 || op === 0x44) return [0, op === 0x43 ? 4 : 8];
  if ([0x00, 0x01, 0x05, 0x0b, 0x0f, 0x19, 0x1a, 0x1b].includes(op)) return [0, 0];
  if (within(op, 0x45, 0xc4)) return [0, 0]; // Arithmetic.
  const code = reader.number();
  if (op === 0xfc && code <= 11) return [code < 8 ? 0 : 2 - (code % 2), 0]; // Bulk memory.
  if (op === 0xfe) return [code === 3 ? 1 : 2, 0]; // Atomics.
  if (op !== 0xfd) throw new Error(`the opcode 0x${op.toString(16)} is not known`);
  if (code <= 11 || code === 92 || code === 93) return [2, 0]; // SIMD loads and stores.
  if (within(code, 84, 91)) return [2, 1]; // The same for one lane.
  return [0, code <= 13 ? 16 : within(code, 21, 34) ? 1 : 0];
}

function readInstruction(reader) {
  const start = reader.at;
  const instruction = { op: reader.byte() };
  if (namesLocal(instruction) || namesFunction(instruction)) {
    instruction.index = reader.number();
  } else {
    const [numbers, bytes] = immediatesOf(instruction.op, reader);
    for (let i = 0; i < numbers; i++) reader.number();
    reader.take(bytes);
    instruction.bytes = reader.bytes.subarray(start, reader.at);
  }
  return instruction;
}

function countImportedFunctions(reader) {
  const kinds = reader.list(() => {
    reader.sized();
    reader.sized();
    const kind = reader.byte();
    const flags = reader.number();
    if (kind !== 0 && kind !== 2) throw new Error('an import is no function and no memory');
    for (let limits = kind === 2 ? 1 + (flags & 1) : 0; limits > 0; limits--) reader.number();
    return kind;
  });
  return kinds.filter((kind) => kind === 0).length;
}

/** Gives `{ header, sections, functions }`, where a function has its `index` in the module. */
export function readModule(bytes) {
  const reader = new Reader(bytes);
  const header = reader.take(HEADER_BYTES);
  const sections = [];
  while (!reader.isDone) sections.push({ id: reader.byte(), bytes: reader.sized() });
  const open = (wanted) => new Reader(sections.find(({ id }) => id === wanted).bytes);
  const [types, declared, code] = [SECTION.type, SECTION.function, SECTION.code].map(open);

  const parameters = types.list(() => [types.byte(), types.sized(), types.sized()][1]);
  const typeOf = declared.list(() => declared.number());
  const first = countImportedFunctions(open(SECTION.import));
  const functions = code.list((_, i) => {
    const body = new Reader(code.sized());
    const locals = body.list(() => Array(body.number()).fill(body.byte())).flat();
    const instructions = [];
    while (!body.isDone) instructions.push(readInstruction(body));
    const type = typeOf[i];
    return { index: first + i, type, parameters: parameters[type], locals, instructions };
  });
  return { header, sections, functions };
}

/**
 * A function's code. It notes in each instruction's `at` where that starts. `renumber` gives each
 * function's new index from its old one.
 */
export function writeBody({ locals, instructions }, renumber = (index) => index) {
  const runs = [];
  for (const type of locals) {
    if (runs.at(-1)?.type === type) runs.at(-1).count++;
    else runs.push({ type, count: 1 });
  }
  const bytes = [...list(runs.map(({ type, count }) => [...number(count), type]))];
  for (const instruction of instructions) {
    const { op, index } = instruction;
    instruction.at = bytes.length;
    if (instruction.bytes) bytes.push(...instruction.bytes);
    else bytes.push(op, ...number(namesFunction(instruction) ? renumber(index) : index));
  }
  return Buffer.from(bytes);
}

/** The module with its functions in the order of `functions`. It drops custom sections. */
export function writeModule({ header, sections, functions }) {
  const first = Math.min(...functions.map(({ index }) => index));
  const places = new Map(functions.map(({ index }, i) => [index, first + i]));
  const renumber = (index) => places.get(index) ?? index;
  const rewriteExport = (reader) => {
    const [name, kind, index] = [reader.sized(), reader.byte(), reader.number()];
    return join([sized(name), [kind], number(kind === 0 ? renumber(index) : index)]);
  };
  const rewriteSegment = (reader) => {
    const start = reader.at;
    if (reader.byte() !== 0) throw new Error('an element segment is not an active one');
    while (readInstruction(reader).op !== 0x0b);
    const offset = reader.bytes.subarray(start, reader.at);
    return join([offset, list(reader.list(() => number(renumber(reader.number()))))]);
  };
  const writers = {
    [SECTION.function]: () => list(functions.map(({ type }) => number(type))),
    [SECTION.export]: (reader) => list(reader.list(() => rewriteExport(reader))),
    [SECTION.start]: (reader) => number(renumber(reader.number())),
    [SECTION.element]: (reader) => list(reader.list(() => rewriteSegment(reader))),
    [SECTION.code]: () => list(functions.map((each) => sized(writeBody(each, renumber)))),
  };
  const written = sections
    .filter(({ id }) => id !== SECTION.custom)
    .map(({ id, bytes }) => join([[id], sized(writers[id]?.(new Reader(bytes)) ?? bytes)]));
  return join([header], written);
}

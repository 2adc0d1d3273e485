// Gives every plain load and store the same alignment hint, so that like code has the same bytes.

const SIMD = 0xfd;

/** The place of the alignment among an instruction's bytes, or undefined if it must not change. */
function placeOf({ op, bytes }) {
  if (op >= 0x28 && op <= 0x3e) return 1;
  return op === SIMD && (bytes[1] <= 11 || (bytes[1] >= 84 && bytes[1] <= 93)) ? 2 : undefined;
}

/** The hint 0 promises nothing, so it is always true. Atomics keep theirs, as they must. */
export function clearAlignments({ instructions }) {
  for (const instruction of instructions) {
    const place = placeOf(instruction);
    if (place === undefined) continue;
    instruction.bytes = Uint8Array.from(instruction.bytes);
    instruction.bytes[place] = 0;
  }
}

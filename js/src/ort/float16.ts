// ONNX Runtime holds float16 in a Float16Array, or as bits in a Uint16Array where that is missing.
// convkit takes and gives the values in a Float32Array.

export const { Float16Array } = globalThis as { Float16Array?: Uint16ArrayConstructor };

// Shifted left by 13, the bits of a finite float16 are those of a float32 that is 2^112 times smaller.
const SCALE = 2 ** 112;
const INFINITY_BITS = 0x7c00;

export function fromFloat16Bits(bits: Uint16Array): Float32Array {
  const values = new Float32Array(bits.length);
  const words = new Uint32Array(values.buffer);
  for (let i = 0; i < bits.length; i++) {
    const magnitude = bits[i] & 0x7fff;
    words[i] = ((bits[i] & 0x8000) << 16) | (magnitude << 13);
    if (magnitude < INFINITY_BITS) values[i] *= SCALE;
    else words[i] |= 0x7f800000;
  }
  return values;
}

/** Each of `values` must be a float16 already. */
export function toFloat16Data(values: Float32Array): Uint16Array {
  if (Float16Array) return new Float16Array(values);
  const words = new Uint32Array(values.map((value) => value / SCALE).buffer);
  const bits = new Uint16Array(words.length);
  for (let i = 0; i < bits.length; i++) {
    bits[i] = ((words[i] >>> 16) & 0x8000) | ((words[i] >>> 13) & 0x7fff);
  }
  return bits;
}

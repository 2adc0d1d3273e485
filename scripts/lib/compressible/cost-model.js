// Estimates what some bytes add to a gzip stream, fast enough to compare thousands of variants.

const WINDOW = 32_500;
const SHORTEST_MATCH = 4;
const MOST_CANDIDATES = 24;
const LITERAL_BITS = 7;
const matchBits = (distance) => 8.5 + 0.9 * (32 - Math.clz32(distance));

export class CostModel {
  #end = 0;
  #bytes;
  /** Hash chains, as zlib has them: the latest place of each hash, and the one before each place. */
  #latest = new Int32Array(1 << 16).fill(-1);
  #earlier;
  #hashes;

  /** `capacity` is the number of bytes that will be appended in all. */
  constructor(capacity) {
    this.#bytes = new Uint8Array(capacity + SHORTEST_MATCH);
    this.#earlier = new Int32Array(capacity);
    this.#hashes = new Uint16Array(capacity);
  }

  /** The bits that `code` would take after all that has been appended. */
  cost(code) {
    const bits = this.#scan(code);
    for (let at = this.#end + code.length - 1; at >= this.#end; at--) {
      this.#latest[this.#hashes[at]] = this.#earlier[at];
    }
    return bits;
  }

  append(code) {
    this.#scan(code);
    this.#end += code.length;
  }

  #scan(code) {
    const [bytes, latest, earlier, hashes] = [
      this.#bytes,
      this.#latest,
      this.#earlier,
      this.#hashes,
    ];
    const end = this.#end + code.length;
    bytes.set(code, this.#end);
    let bits = 0;
    for (let at = this.#end, next = at; at < end; at++) {
      const word = bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
      const hash = (hashes[at] = Math.imul(word, 0x9e3779b1) >>> 16);
      earlier[at] = latest[hash];
      latest[hash] = at;
      if (at < next) continue;
      let longest = 0;
      let distance = 0;
      let from = earlier[at];
      for (
        let i = 0;
        i < MOST_CANDIDATES && from >= 0 && at - from < WINDOW;
        i++, from = earlier[from]
      ) {
        if (bytes[from + longest] !== bytes[at + longest]) continue;
        let length = 0;
        while (at + length < end && bytes[from + length] === bytes[at + length]) length++;
        if (length <= longest) continue;
        longest = length;
        distance = at - from;
      }
      const matches = longest >= SHORTEST_MATCH;
      bits += matches ? matchBits(distance) : LITERAL_BITS;
      next = at + (matches ? longest : 1);
    }
    return bits;
  }
}

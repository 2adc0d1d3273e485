// Sound for a keyword spotter to learn from: whistled words in noise.
import * as ck from 'convkit';

export const RATE = 8000;
/** The samples for each label. */
export const FRAME = 80;

/** Each word's pitch from 0 to 1, over its time from 0 to 1. `hill` ends as `down` does. */
const PITCHES = { up: (t) => t, down: (t) => 1 - t, hill: (t) => 1 - Math.abs(2 * t - 1) };
export const WORDS = Object.keys(PITCHES);

/** A word is labelled for so many frames after its end. */
const LABELLED_FRAMES = 10;

/** Clips, one after another. A frame's label is 0, or the number of the word that has just ended. */
export function whistles(clips, seconds, seed) {
  const length = seconds * RATE;
  const uniform = (count, options) => ck.scope(() => ck.randomUniform([count], options).data());
  const sound = uniform(clips * length, { seed: 2 * seed, low: -0.1, high: 0.1 });
  const draws = uniform(20 * clips * seconds, { seed: 2 * seed + 1 }).values();
  const between = (low, high) => low + (high - low) * draws.next().value;
  const labels = new Int32Array(sound.length / FRAME);
  const words = [];
  for (let first = 0; first < sound.length; first += length) {
    for (let at = first; at + 0.9 * RATE < first + length;) {
      at += Math.round(between(0.15, 0.4) * RATE);
      const word = Math.floor(between(0, WORDS.length));
      const samples = Math.round(between(0.2, 0.35) * RATE);
      const [lowest, loudness] = [between(500, 900), between(0.3, 1)];
      const pitch = PITCHES[WORDS[word]];
      for (let i = 0, phase = 0; i < samples; i++) {
        phase += (2 * Math.PI * (lowest + 1500 * pitch(i / samples))) / RATE;
        sound[at++] += loudness * Math.sin(phase);
      }
      const end = Math.ceil(at / FRAME) + 2;
      labels.fill(word + 1, end, end + LABELLED_FRAMES);
      words.push(WORDS[word]);
    }
  }
  return { sound, labels, words };
}

// Runs on the audio thread, and pushes each block of sound through a convkit stream. The page posts
// `{ wasm }` once, because a worklet cannot fetch, and then `{ effect }` for each choice.
/* global AudioWorkletProcessor, registerProcessor, sampleRate */
import * as ck from 'convkit';
import { traceEffects } from './effects.js';

/** Web Audio's render quantum. */
const BLOCK = 128;
const SILENCE = new Float32Array(BLOCK);

class EffectProcessor extends AudioWorkletProcessor {
  #streams;
  #stream;
  #inputs;
  #options;

  constructor() {
    super();
    this.port.onmessage = ({ data: { wasm, effect } }) => {
      if (!wasm) return this.#choose(effect);
      return this.#start(wasm).then(
        () => this.port.postMessage({}),
        ({ message }) => this.port.postMessage({ error: message }),
      );
    };
  }

  async #start(wasm) {
    await ck.init({ wasm, threads: 1 });
    this.#inputs = { x: ck.zeros([1, BLOCK, 1]) };
    this.#options = { out: { y: ck.zeros([1, BLOCK, 1]) } };
    this.#streams = new Map(
      traceEffects(sampleRate).map(([name, model]) => [name, model.stream({ axis: 1 })]),
    );
  }

  /** A name without a stream leaves the sound as it is. */
  #choose(effect) {
    this.#stream = this.#streams.get(effect);
    this.#stream?.reset();
  }

  /** With `write`, `out` and `data(into)`, a block allocates no tensor. */
  process([[input = SILENCE]], [[output]]) {
    if (this.#stream) {
      this.#inputs.x.write(input);
      this.#stream.push(this.#inputs, this.#options).y.data(output);
    } else {
      output.set(input);
    }
    return true;
  }
}

registerProcessor('effect', EffectProcessor);

// An AudioWorklet's module, which filters its input with a model's stream.
/* global AudioWorkletProcessor, registerProcessor */
import * as ck from '/dist/index.js';

class Filter extends AudioWorkletProcessor {
  constructor({ processorOptions }) {
    super();
    this.start(processorOptions)
      .catch((error) => ({ error: String(error.stack) }))
      .then((report) => this.port.postMessage(report));
  }

  /** Also tries each call that needs text or a clock. */
  async start({ wasm, file }) {
    await ck.init({ wasm });
    const model = await ck.loadModel(file);
    [this.x, this.y] = [ck.zeros([1, 1, 128]), ck.zeros([1, 1, 128])];
    this.stream = model.stream({ axis: 2 });
    const names = Object.keys(ck.loadTensors(ck.saveTensors({ 'é\0😀\ud800': this.x })));
    const layers = model.profile({ ẋ: this.x }).layers.length;
    try {
      ck.conv('é');
    } catch ({ message }) {
      return { info: ck.info(), names, message, layers };
    }
  }

  process([[input]], [[output]]) {
    if (!this.stream || !input) return true;
    this.x.write(input);
    this.stream.push({ ẋ: this.x }, { out: { y: this.y } });
    this.y.data(output);
    return true;
  }
}

registerProcessor('filter', Filter);

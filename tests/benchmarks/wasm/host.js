// Answers the requests of lib/hosts.js for a JavaScript library, in a page or in Node.
//
// A library's module exports `start(threads)` and `prepare(layer, variant, model)`, which gives
// `{ run, results, dispose, note }`. `results(last)` turns what `run` last gave into arrays in the
// orders of lib/layers.js, outside the timing. An error with the code `unsupported` declines a layer.

const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
const bytes = (base64) => base64 && Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));

async function timeCalls({ run }, calls) {
  let last;
  const begin = performance.now();
  for (let call = 0; call < calls; call++) {
    last = run();
    if (last instanceof Promise) last = await last;
  }
  return { ms: (performance.now() - begin) / calls, last };
}

function finiteCount(array) {
  let finite = 0;
  for (let i = 0; i < array.length; i++) finite += Number.isFinite(array[i]);
  return finite;
}

/** Gives a function from a request to its reply, both as JSON. */
export function host(name) {
  const cases = new Map();
  let library;
  const methods = {
    async start({ threads }) {
      library = await import(`./${name}.js`);
      return library.start(threads);
    },
    async prepare({ id, layer, variant, model }) {
      cases.set(id, await library.prepare(layer, variant, bytes(model)));
      return cases.get(id).note;
    },
    async peak({ id, model }) {
      const { run } = (await WebAssembly.instantiate(bytes(model))).instance.exports;
      cases.set(id, { run });
      return run();
    },
    async check({ id, indices }) {
      const { ms, last } = await timeCalls(cases.get(id), 1);
      const outputs = cases
        .get(id)
        .results(last)
        .map((array, which) => ({
          finite: finiteCount(array),
          samples: indices[which].map((index) => array[index]),
        }));
      return { ms, outputs };
    },
    async time({ id, rounds }) {
      const times = [];
      for (const calls of rounds) times.push((await timeCalls(cases.get(id), calls)).ms);
      return times;
    },
    async idle({ id, pauseMs }) {
      await sleep(pauseMs);
      const begin = process.cpuUsage();
      const { ms } = await timeCalls(cases.get(id), 1);
      await sleep(pauseMs);
      const { user, system } = process.cpuUsage(begin);
      return { ms, cpuMs: (user + system) / 1e3 };
    },
    async release({ id }) {
      await cases.get(id)?.dispose?.();
      cases.delete(id);
    },
  };
  return async (text) => {
    const request = JSON.parse(text);
    try {
      return JSON.stringify({ result: await methods[request.method](request) });
    } catch (error) {
      return JSON.stringify({
        error: String(error?.message ?? error),
        unsupported: error?.code === 'unsupported',
      });
    }
  };
}

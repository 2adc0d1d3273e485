// The figures in which convkit races itself. Tensors stay in the heap: no typed array is copied.
// Each figure's `rows` gives, for each layer, the cells under `columns` and whether it is `met`.
import { readFile } from 'node:fs/promises';
import { flops, isBackward, isPool, resolve } from './layers.js';
import { Lane, race } from './race.js';

const square = (name, size, channels, more) =>
  resolve({
    name,
    group: '2d',
    op: 'conv',
    input: [1, size, size, channels],
    kernel: [3, 3],
    ...more,
  });

const TINY = square('3x3-4x4', 4, 4);
const SMALL = [
  TINY,
  square('3x3-8x8', 8, 8),
  square('3x3-14x16', 14, 16),
  square('3x3-20x24', 20, 24),
  square('1x1-7x64', 7, 64, { kernel: [1, 1] }),
  square('depthwise-14x64', 14, 64, { op: 'depthwiseConv' }),
  square('max-28x16', 28, 16, { op: 'maxPool', stride: 2 }),
];
const RESNET = square('3x3-56x64', 56, 64);

/** Milliseconds of each lane. convkit failing its own check ends the run. */
async function times({ hosts, ms }, specs) {
  const results = await race(hosts, specs, ms);
  return results.map((result, i) => {
    if (result.status) throw new Error(`${specs[i].layer.name} ${result.status}: ${result.note}`);
    return result.ms;
  });
}

const gradients = {
  title: "Both gradients against the 'direct' forward pass; at most 3 for a dense layer",
  suites: ['native', 'chromium'],
  columns: ['forward ms', 'gradients ms', 'ratio'],
  async *rows(run) {
    for (const layer of run.layers.filter((it) => isBackward(it) && !isPool(it))) {
      const direct = { layer: { ...layer, group: 'forward' }, variant: { algorithm: 'direct' } };
      const [forward, both] = await times(run, [direct, { layer }]);
      const met = layer.groups === 1 ? both <= 3 * forward : undefined;
      yield { name: layer.name, cells: [forward, both, both / forward], met };
    }
  },
};

const scaling = {
  title:
    'Gain on 2 threads, for layers of over 2 ms; at least 0.85 of what two independent copies gain',
  suites: ['native', 'chromium'],
  columns: ['1 thread ms', '2 threads ms', 'gain', 'gain of two copies', 'share'],
  async *rows(run) {
    for (const layer of run.layers) {
      const [quick] = await times({ ...run, ms: 0 }, [{ layer }]);
      if (quick <= 2) continue;
      const [one, two, pair] = await times(run, [
        { layer },
        { layer, threads: 2 },
        { layer, copies: 2 },
      ]);
      if (one <= 2) continue;
      const share = pair / (2 * two);
      yield {
        name: layer.name,
        cells: [one, two, one / two, (2 * one) / pair, share],
        met: share >= 0.85,
      };
    }
  },
};

/** Two timings of the same call differ by about this much. */
const NOISE = 1.05;

const small = {
  title: `Small calls with threads; no slower (a ratio up to ${NOISE} is noise)`,
  suites: ['native', 'chromium'],
  columns: ['1 thread µs', 'all threads µs', 'ratio'],
  async *rows(run) {
    for (const layer of SMALL) {
      const [one, all] = await times(run, [{ layer }, { layer, threads: run.allThreads }]);
      yield { name: layer.name, cells: [one * 1e3, all * 1e3, all / one], met: all <= NOISE * one };
    }
  },
};

const idle = {
  title: 'Processor time that each idle thread uses after a call, median of 7; at most 5 ms',
  suites: ['native', 'node'],
  columns: ['ms'],
  async *rows({ hosts, allThreads: threads }) {
    for (const layer of [RESNET, square('3x3-s2', 56, 64, { outputs: 128, stride: 2 })]) {
      const lane = new Lane({ layer, threads });
      await lane.open(hosts);
      await lane.turn();
      const spins = [];
      while (spins.length < 7) {
        const [{ ms, cpuMs }] = await lane.call('idle', { pauseMs: 60 });
        spins.push(Math.max(0, cpuMs - threads * ms) / (threads - 1));
      }
      await lane.release();
      const median = spins.sort((a, b) => a - b)[3];
      yield { name: layer.name, cells: [median], met: median <= 5 };
    }
  },
};

const forms = {
  title: `Other ways to call ${RESNET.name}; at most 1.3 times the prepared, channels-last one`,
  suites: ['native', 'chromium'],
  columns: ['ms', 'prepared ms', 'ratio'],
  async *rows(run) {
    const variants = {
      prepared: {},
      'one-shot': { oneShot: true },
      'channels-first': { layout: 'channelsFirst' },
    };
    const specs = Object.values(variants).map((variant) => ({ layer: RESNET, variant }));
    const [prepared, ...others] = await times(run, specs);
    for (const [i, name] of Object.keys(variants).slice(1).entries()) {
      const ratio = others[i] / prepared;
      yield { name, cells: [others[i], prepared, ratio], met: ratio <= 1.3 };
    }
  },
};

const tiny = {
  title: 'A prepared run on a tiny input, from JavaScript; under 5 µs',
  suites: ['chromium', 'node'],
  columns: ['µs'],
  async *rows(run) {
    const [ms] = await times(run, [{ layer: TINY }]);
    yield { name: TINY.name, cells: [ms * 1e3], met: ms < 5e-3 };
  },
};

export async function megabytes(pid, field) {
  const status = await readFile(`/proc/${pid}/status`, 'utf8');
  return Number(status.match(new RegExp(`${field}:\\s*(\\d+) kB`))[1]) / 1024;
}

/**
 * How far a new process's resident memory peaks over two calls. What a second copy of the layer
 * then keeps is its packed weights and its results, and does not count.
 */
async function extraMemory(hosts, layer) {
  const host = await hosts.fresh('convkit', 1);
  try {
    for (const id of [0, 1]) await host.call('prepare', { id, layer, variant: {} });
    const before = await megabytes(host.pid, 'VmRSS');
    await host.call('time', { id: 0, rounds: [2] });
    const peak = await megabytes(host.pid, 'VmHWM');
    const between = await megabytes(host.pid, 'VmRSS');
    await host.call('time', { id: 1, rounds: [1] });
    const kept = (await megabytes(host.pid, 'VmRSS')) - between;
    return Math.max(0, peak - before - Math.max(0, kept));
  } finally {
    await host.close();
  }
}

const size = {
  title:
    'At ten times the size (the first spatial axis), on one thread: time over ten times that of ' +
    'the layer, and memory beyond the tensors and packed weights; at most 16 MB',
  suites: process.platform === 'linux' ? ['native', 'node'] : [],
  columns: ['ms', 'ms at ×10', 'time for the work', 'MB', 'MB at ×10'],
  async *rows(run) {
    for (const layer of run.layers) {
      const large = resolve({ ...layer, input: layer.input.with(1, layer.input[1] * 10) });
      const [one, ten] = await times({ ...run, ms: run.ms / 4 }, [{ layer }, { layer: large }]);
      const memory = [await extraMemory(run.hosts, layer), await extraMemory(run.hosts, large)];
      const growth = ten / flops(large) / (one / flops(layer));
      yield {
        name: layer.name,
        cells: [one, ten, growth, ...memory],
        met: Math.max(...memory) <= 16,
      };
    }
  },
};

export const FIGURES = { gradients, scaling, small, idle, forms, tiny, size };

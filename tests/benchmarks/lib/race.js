// The race. Each lane is checked, then the lanes take short turns, and each keeps its best round:
// a shared machine's speed swings within seconds, and so all meet the same conditions.
import { setTimeout as sleep } from 'node:timers/promises';
import { resolve } from './layers.js';
import { expectations, verify } from './reference.js';

const TURN_MS = 25;
const ROUND_MS = 5;
/** A shorter round is too near the resolution of a page's clock to count. */
const SHORTEST_ROUND_MS = 1;
/** Thread pools spin after a call, on the cores that the next lane needs: some peers' for 40 ms. */
const SETTLE_MS = { convkit: 10, peer: 50 };
/** V8 optimises hot wasm in the background, and uses the result from a function's next call on. */
const WARM_UP = { turns: 2, pauseMs: 40, size: 8 };
/** A lane that is slower than this, and far behind, is timed by its checked call alone. */
const SLOW_MS = 1000;

let nextId = 0;

/** One contender's way of running one layer, on one host or on several at once. */
export class Lane {
  id = nextId++;
  hosts = [];
  turns = 0;
  spent = 0;
  ms = Infinity;
  estimate = ROUND_MS;

  /** `copies` hosts run the layer at the same time. `model` is the bytes that the library loads. */
  constructor({ layer, library = 'convkit', variant = {}, threads = 1, copies = 1, model }) {
    Object.assign(this, { layer, library, variant, threads, copies, model });
  }

  call(method, fields) {
    return Promise.all(this.hosts.map((host) => host.call(method, { id: this.id, ...fields })));
  }

  /** Finds the hosts, and gives the first one's answer to `method`. */
  async open(hosts, method = 'prepare') {
    const { layer, library, variant, threads } = this;
    const bytes = await this.model?.(layer);
    for (let copy = 0; copy < this.copies; copy++) {
      this.hosts.push(await hosts.get(library, threads, copy));
    }
    const model = bytes && Buffer.from(bytes).toString('base64');
    return (await this.call(method, { layer, variant, model }))[0];
  }

  async check(expected) {
    for (const reply of await this.call('check', { indices: expected.map((e) => e.indices) })) {
      this.error = verify(expected, reply.outputs);
      this.estimate = Math.max(reply.ms, 1e-3);
    }
    await this.#settle();
  }

  async turn() {
    // Copies run one long round, so that they overlap for all of it.
    const roundMs = this.copies > 1 ? TURN_MS : ROUND_MS;
    const calls = Math.ceil(roundMs / this.estimate);
    const length = Math.max(1, Math.floor(TURN_MS / (calls * this.estimate)));
    // One call first wakes the threads and refills the caches that the last lane emptied.
    const warming = this.estimate < TURN_MS ? [1] : [];
    const begin = performance.now();
    const replies = await this.call('time', { rounds: [...warming, ...Array(length).fill(calls)] });
    this.spent += performance.now() - begin;
    this.turns++;
    const bests = replies.map((rounds) => Math.min(...rounds.slice(warming.length)));
    const ms = bests.reduce((sum, best) => sum + best) / bests.length;
    if (ms * calls >= SHORTEST_ROUND_MS) this.ms = Math.min(this.ms, ms);
    this.estimate = Math.min(this.estimate, Math.max(ms, SHORTEST_ROUND_MS / 100 / calls));
    await this.#settle();
  }

  async #settle() {
    if (this.threads > 1) await sleep(SETTLE_MS[this.library] ?? SETTLE_MS.peer);
  }

  /** Runs `action` unless the lane has dropped out, and drops it out if that throws. */
  async attempt(action) {
    if (this.status) return;
    try {
      await action();
    } catch (error) {
      this.status = error.status ?? 'failed';
      [this.note] = error.message.split('\n');
    }
  }

  async release() {
    this.hosts = this.hosts.filter((host) => host.alive);
    await this.call('release');
  }

  /** `{ ms, turns, error, note }`, or `{ status, note }`: unsupported, wrong or failed. */
  get result() {
    const { status, ms, turns, error, note } = this;
    return status ? { status, note } : { ms, turns, error, note };
  }
}

/** Whether a lane is near enough to the fastest of its side to decide a comparison. */
function contending(lane, lanes) {
  const ours = ({ library }) => library === 'convkit';
  const rivals = lanes.filter((it) => !it.status && !ours(it) && it.threads === lane.threads);
  return ours(lane) || rivals.every((rival) => lane.estimate < 3 * rival.estimate);
}

/** Runs a small volume first, so that a peer that is timed by one call has optimised code for it. */
async function warmUpOnSmall(hosts, spec) {
  const { input } = spec.layer;
  const spatial = input.slice(1, -1).map((size) => Math.min(size, WARM_UP.size));
  const lane = new Lane({
    ...spec,
    layer: resolve({ ...spec.layer, input: [1, ...spatial, input.at(-1)] }),
  });
  await lane.attempt(async () => {
    await lane.open(hosts);
    await lane.turn();
  });
  await lane.release();
}

/** Times each lane for about `budgetMs`. Gives a result for each. */
export async function race(hosts, specs, budgetMs) {
  for (const spec of specs) {
    if (spec.mayTakeSeconds?.(spec.layer)) await warmUpOnSmall(hosts, spec);
  }
  const lanes = specs.map((spec) => new Lane(spec));
  const expected = new Map();
  for (const lane of lanes) {
    await lane.attempt(async () => {
      lane.note = await lane.open(hosts);
      if (!expected.has(lane.layer)) expected.set(lane.layer, expectations(lane.layer));
      await lane.check(expected.get(lane.layer));
    });
  }
  for (let turn = 0; hosts.jit && turn < WARM_UP.turns; turn++) {
    for (const lane of lanes) if (lane.estimate < SLOW_MS) await lane.attempt(() => lane.turn());
    await sleep(WARM_UP.pauseMs);
  }
  for (const lane of lanes) Object.assign(lane, { turns: 0, spent: 0 });

  const turns = Math.max(2, Math.round(budgetMs / TURN_MS));
  for (let turn = 0; turn < turns; turn++) {
    for (const lane of lanes) {
      const slow = lane.estimate > SLOW_MS;
      const fewest = contending(lane, lanes) ? (slow ? 2 : Math.max(2, turns / 2)) : slow ? 0 : 1;
      const due = lane.turns < (fewest * (turn + 1)) / turns;
      if (fewest === 0) lane.ms = lane.estimate;
      else if (due || lane.spent < (budgetMs * (turn + 1)) / turns)
        await lane.attempt(() => lane.turn());
    }
  }
  for (const lane of lanes) {
    while (!lane.status && lane.ms === Infinity) await lane.attempt(() => lane.turn());
    await lane.release();
  }
  return lanes.map((lane) => lane.result);
}

// The main part of a suite: every layer against the peers, and the register-only peak.
import { CONTENDERS } from './contenders.js';
import { flops } from './layers.js';
import { Lane, race } from './race.js';

/** The suite's contenders that `names` asks for; `peers` stands for all of those. */
export function chosen(suite, names) {
  const wanted = ([name, { peer }]) => names.includes(name) || (peer && names.includes('peers'));
  return Object.entries(CONTENDERS[suite]).filter(wanted);
}

/** GFLOP/s of `threads` independent copies of the register-only loop. */
export async function measurePeak(suite, hosts, threads) {
  const model = async () => {
    await hosts.get('convkit', 1);
    return (await import('../models/peak.js')).peakModel(hosts.versions.convkit);
  };
  const lane = new Lane({ copies: threads, model: suite === 'native' ? undefined : model });
  const operations = await lane.open(hosts, 'peak');
  await lane.turn();
  await lane.turn();
  await lane.release();
  return (operations * threads) / lane.ms / 1e6;
}

const faster = (a, b) => ((b.ms ?? Infinity) < (a?.ms ?? Infinity) ? b : (a ?? b));

/** A row for each layer and thread count, with a result for each contender. */
export async function* standings({ suite, hosts, layers, contenders, threads, ms }) {
  const entrants = chosen(suite, contenders);
  for (const layer of layers) {
    const entered = entrants.filter(([, { races }]) => races?.(layer) ?? true);
    const specs = threads.flatMap((count) =>
      entered.flatMap(([name, { variants, ...contender }]) =>
        variants(layer).map((variant) => ({ ...contender, name, layer, variant, threads: count })),
      ),
    );
    const results = await race(hosts, specs, ms);
    for (const count of threads) {
      const times = {};
      specs.forEach(({ name, threads }, i) => {
        if (threads === count) times[name] = faster(times[name], results[i]);
      });
      // The peak is sampled beside each layer, and the report takes the best.
      const ours = entered.some(([, { peer }]) => !peer);
      const peak = ours ? await measurePeak(suite, hosts, count) : undefined;
      yield {
        name: layer.name,
        group: layer.group,
        threads: count,
        flops: flops(layer),
        peak,
        times,
      };
    }
  }
}

// `npm run bench:networks`: races convkit against ONNX Runtime and LiteRT.js on whole networks.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { main, root, say, Stop } from '../../scripts/lib/shell.js';
import { firstRows, parseNpy } from '../js/support/networks.js';
import { list, readFlags, sharedOptions, wholeNumber } from './lib/flags.js';
import { foldersOf, networksIn, SETS } from './lib/network-sets.js';
import { race } from './lib/race.js';
import { sample } from './lib/reference.js';
import { measurePeak } from './lib/standings.js';
import { openSuite } from './lib/suites.js';

const USAGE = `npm run bench:networks -- [flags]

  --suite LIST     native, chromium, node, addon (native,chromium,addon)
  --set LIST       published, large, quantised, mobile, operators, whole-head (the first three)
  --filter REGEX   the networks to run (all)
  --folder FOLDER  a folder of networks with recorded results, in place of the sets
  --threads N      (1)
  --ms NUMBER      time for each contender on each network (500)
  --preset NAME    the CMake preset of the native build (release)
  --no-build       neither install nor build
`;

/** convkit and its peer in each suite. `node` is WebAssembly, and `addon` is Node's native code. */
const LIBRARIES = {
  native: ['network', 'onnxruntime'],
  chromium: ['convkit-network', 'ort-network'],
  node: ['convkit-network', 'ort-network'],
  addon: ['convkit-addon-network', 'ort-node-network'],
};

/** Samples of a recorded output, and how near a contender must come to them. */
function expectation({ name, shape }, data, { rms, rows }) {
  const all = Uint32Array.from(data.keys());
  const compared = rows ? firstRows(all, shape, rows) : all;
  const indices = sample(name, [compared.length], 200, (i) => compared[i]).exact;
  const exact = indices.map((i) => Number(data[i]));
  const largest = data.reduce((most, value) => Math.max(most, Math.abs(Number(value))), 0);
  // An RMS bound holds for whole outputs. For single samples it is taken of the largest magnitude.
  return { name, size: data.length, indices, exact, largest, tolerance: rms ?? 1e-3 };
}

/** Puts a network where every host can read it, and describes it as a layer. */
function stage(source) {
  const name = basename(source);
  const about = JSON.parse(readFileSync(join(source, 'about.json')));
  const { inputs, outputs, tolerance = {} } = about;
  if (!inputs.every(({ dtype }) => dtype === 'float32' || dtype === 'int64'))
    throw new Stop(`${name} has an input that is neither float32 nor int64`);
  const read = ({ file }) => parseNpy(readFileSync(join(source, file)));
  const folder = join(root, 'out/networks/staged', name);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'model.onnx'), readFileSync(join(source, 'model.onnx')));
  const hasTwin = existsSync(join(source, 'twin.tflite'));
  if (hasTwin)
    writeFileSync(join(folder, 'twin.tflite'), readFileSync(join(source, 'twin.tflite')));
  inputs.forEach((input, i) => writeFileSync(join(folder, `input_${i}.bin`), read(input)));
  return {
    name,
    folder,
    path: relative(root, folder),
    hasTwin,
    isPublished: 'source' in about,
    input: [],
    inputs,
    expected: outputs.map((output) => expectation(output, read(output), tolerance)),
    outputNames: outputs.map((output) => output.name),
  };
}

/** Without VNNI, ONNX Runtime's 8-bit sums saturate. It is timed all the same. */
function forPeer(layer) {
  if (!/-(qdq_per_channel|dynamic_matmul)$/.test(layer.name)) return layer;
  return { ...layer, expected: layer.expected.map((each) => ({ ...each, tolerance: 1 })) };
}

async function runSuite(suite, networks, threads, options) {
  const libraries = LIBRARIES[suite];
  const { hosts, close } = await openSuite(suite, {
    ...options,
    libraries: ['convkit', libraries[1]],
  });
  const rows = [];
  try {
    for (const layer of networks) {
      const lanes = libraries.map((library) => ({ layer, library, threads }));
      lanes[1].layer = forPeer(layer);
      if (suite === 'native') lanes.push({ ...lanes[0], variant: { algorithm: 'xnnpack' } });
      if (suite === 'chromium' && layer.hasTwin) {
        // A published twin has the same layers but other weights, so its results need only be finite.
        const tolerance = layer.isPublished ? Infinity : 1e-3;
        const expected = layer.expected.map((each) => ({ ...each, tolerance }));
        lanes.push({ layer: { ...layer, expected }, library: 'litert-network', threads });
      }
      const [ours, theirs, third] = await race(hosts, lanes, options.ms);
      if (suite === 'chromium' && third?.ms) third.ms /= third.note;
      // The peak that Node can measure is WebAssembly's, which says nothing of the addon.
      const hasProducts = suite !== 'addon' && Number(ours.note) > 1e7;
      const peak = hasProducts ? await measurePeak(suite, hosts, threads) : 0;
      rows.push({ name: layer.name, ours, theirs, third, peak });
      say(`${suite}: ${layer.name}: ${(theirs.ms / ours.ms).toFixed(2)}`);
    }
  } finally {
    await close();
  }
  report(suite, rows);
  console.log(`\n${JSON.stringify(hosts.versions)}`);
}

/** convkit's note is the number of operations in the network's products. */
function report(suite, rows) {
  const peak = Math.max(...rows.map((row) => row.peak));
  const time = ({ ms, status, note }) =>
    status ? `${status}: ${note}` : Number(ms.toPrecision(3));
  const line = (...cells) => console.log(`| ${cells.join(' | ')} |`);
  console.log(peak ? `\nThe register-only peak is ${peak.toFixed(1)} GFLOP/s.\n` : '');
  const other = suite === 'native' ? "'xnnpack'" : 'LiteRT.js';
  line(suite, 'convkit, ms', 'ONNX Runtime, ms', 'speed-up', 'of peak', `${other}, ms`, 'speed-up');
  line('---', ...Array(6).fill('---:'));
  for (const { name, ours, theirs, third } of rows) {
    const share = peak && Number(ours.note) / ours.ms / 1e6 / peak;
    const lead = (peer) => (peer.ms / ours.ms).toFixed(2);
    const last = third ? [time(third), lead(third)] : ['', ''];
    line(
      name,
      time(ours),
      time(theirs),
      lead(theirs),
      share ? `${(100 * share).toFixed(0)}%` : '',
      ...last,
    );
  }
  const mean = (side) => {
    const logarithms = rows
      .filter((row) => row[side])
      .map((row) => Math.log(row[side].ms / row.ours.ms));
    const value = Math.exp(logarithms.reduce((sum, each) => sum + each, 0) / logarithms.length);
    if (logarithms.length > 0 && Number.isNaN(value)) process.exitCode = 1;
    return logarithms.length > 0 ? value.toFixed(2) : '';
  };
  line('geometric mean', '', '', mean('theirs'), '', '', mean('third'));
}

await main(async () => {
  const flags = readFlags(['filter', 'folder', 'set']);
  if (flags.help) return console.log(USAGE);
  const options = sharedOptions(
    flags,
    { suite: 'native,chromium,addon', ms: '500' },
    Object.keys(LIBRARIES),
  );
  const threads = wholeNumber('threads', flags.threads ?? '1');
  const names = list('set', flags.set ?? 'published,large,quantised', Object.keys(SETS));
  const sets = (flags.folder ? [() => networksIn(flags.folder)] : names.map((name) => SETS[name]))
    .map((set) => foldersOf(set(), flags.filter).map(stage))
    .filter((networks) => networks.length > 0);
  if (sets.length === 0) throw new Stop('no network matches');
  for (const suite of options.suites) {
    for (const networks of sets) await runSuite(suite, networks, threads, options);
  }
});

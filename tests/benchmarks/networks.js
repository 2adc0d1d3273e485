// `npm run bench:networks`: races convkit against ONNX Runtime on whole networks, on one thread.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { main, root, say, Stop } from '../../scripts/lib/shell.js';
import { firstRows, parseNpy } from '../js/support/networks.js';
import { exported, exportWholeHead, PUBLISHED, ZOO } from '../onnx/exports.js';
import { readFlags, sharedOptions, wholeNumber } from './lib/flags.js';
import { race } from './lib/race.js';
import { sample } from './lib/reference.js';
import { measurePeak } from './lib/standings.js';
import { openSuite } from './lib/suites.js';

const USAGE = `npm run bench:networks -- [flags]

  --suite LIST     native, chromium, node, addon (native,chromium,addon)
  --filter REGEX   the networks to run (all but whole-head, MeshNet on 256³ voxels)
  --folder FOLDER  a folder of networks with recorded results (../shared/models and ../shared/zoo)
  --threads N      (1)
  --ms NUMBER      time for each contender on each network (500)
  --preset NAME    the CMake preset of the native build (release)
  --no-build       neither install nor build
`;

const TORCHVISION = [
  'resnet18',
  'mobilenet_v2',
  'mobilenet_v3_small',
  'mobilenet_v3_large',
  'mnasnet0_5',
  'shufflenet_v2_x1_0',
  'efficientnet_b0',
  'regnet_y_400mf',
].map((name) => `${name}-torchscript`);

/** Files from ONNX Runtime's quantiser, as export.py names them. */
const QUANTISED = [
  ...['resnet50', 'resnet18', 'mobilenet_v2', 'squeezenet1_1'].map(
    (name) => `${name}-qdq_per_channel`,
  ),
  ...['vit_small', 'text_encoder', 'sentence_encoder'].map((name) => `${name}-dynamic_matmul`),
];

/** convkit and its peer in each suite. `node` is WebAssembly, and `addon` is Node's native code. */
const LIBRARIES = {
  native: ['network', 'onnxruntime'],
  chromium: ['convkit-network', 'ort-network'],
  node: ['convkit-network', 'ort-network'],
  addon: ['convkit-addon-network', 'ort-node-network'],
};

/** The folder of each network that `filter` chooses, among those of `folder` or the usual ones. */
function folders(folder, filter) {
  const makers = (folder ? [folder] : [PUBLISHED, ZOO]).flatMap((set) => {
    if (!existsSync(set)) say(`there is no folder of networks at ${set}`);
    return existsSync(set) ? readdirSync(set).map((name) => [name, () => set]) : [];
  });
  for (const name of folder ? [] : TORCHVISION) {
    makers.push([name, () => exported('torchvision', [name])]);
  }
  for (const name of folder ? [] : QUANTISED) {
    makers.push([name, () => exported('quantised', [name.replace(/-.*/, '-torchscript'), name])]);
  }
  if (filter && !folder && existsSync(PUBLISHED)) makers.push(['whole-head', exportWholeHead]);
  return makers
    .filter(([name]) => new RegExp(filter ?? '').test(name))
    .map(([name, make]) => join(make(), name))
    .filter((each) => existsSync(join(each, 'about.json')));
}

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
  const { inputs, outputs, tolerance = {} } = JSON.parse(readFileSync(join(source, 'about.json')));
  if (!inputs.every(({ dtype }) => dtype === 'float32' || dtype === 'int64'))
    throw new Stop(`${name} has an input that is neither float32 nor int64`);
  const read = ({ file }) => parseNpy(readFileSync(join(source, file)));
  const folder = join(root, 'out/networks/staged', name);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'model.onnx'), readFileSync(join(source, 'model.onnx')));
  inputs.forEach((input, i) => writeFileSync(join(folder, `input_${i}.bin`), read(input)));
  return {
    name,
    folder,
    path: relative(root, folder),
    input: [],
    inputs,
    expected: outputs.map((output) => expectation(output, read(output), tolerance)),
    outputNames: outputs.map((output) => output.name),
  };
}

/** Without VNNI, ONNX Runtime's 8-bit sums saturate. It is timed all the same. */
function forPeer(layer) {
  if (!QUANTISED.includes(layer.name)) return layer;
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
      const [ours, theirs, onXnnpack] = await race(hosts, lanes, options.ms);
      // The peak that Node can measure is WebAssembly's, which says nothing of the addon.
      const peak = suite === 'addon' ? NaN : await measurePeak(suite, hosts, threads);
      rows.push({ name: layer.name, ours, theirs, onXnnpack, peak });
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
  line(suite, 'convkit, ms', 'ONNX Runtime, ms', 'speed-up', 'of peak', "'xnnpack', ms");
  line('---', '---:', '---:', '---:', '---:', '---:');
  let logarithms = 0;
  for (const { name, ours, theirs, onXnnpack } of rows) {
    const ratio = theirs.ms / ours.ms;
    const share = Number(ours.note) / ours.ms / 1e6 / peak;
    line(
      name,
      time(ours),
      time(theirs),
      ratio.toFixed(2),
      share ? `${(100 * share).toFixed(0)}%` : '',
      onXnnpack ? time(onXnnpack) : '',
    );
    logarithms += Math.log(ratio);
  }
  line('geometric mean', '', '', Math.exp(logarithms / rows.length).toFixed(2), '', '');
  if (Number.isNaN(logarithms)) process.exitCode = 1;
}

await main(async () => {
  const flags = readFlags(['filter', 'folder']);
  if (flags.help) return console.log(USAGE);
  const options = sharedOptions(
    flags,
    { suite: 'native,chromium,addon', ms: '500' },
    Object.keys(LIBRARIES),
  );
  const threads = wholeNumber('threads', flags.threads ?? '1');
  const networks = folders(flags.folder, flags.filter).map(stage);
  if (networks.length === 0) throw new Stop('no network matches');
  for (const suite of options.suites) await runSuite(suite, networks, threads, options);
});

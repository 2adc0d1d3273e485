// `npm run bench:networks`: races convkit against ONNX Runtime on whole networks, on one thread.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { main, root, say, Stop } from '../../scripts/lib/shell.js';
import { parseNpy } from '../js/support/networks.js';
import { exported, PUBLISHED } from '../onnx/exports.js';
import { readFlags, sharedOptions, wholeNumber } from './lib/flags.js';
import { race } from './lib/race.js';
import { sample } from './lib/reference.js';
import { openSuite } from './lib/suites.js';

const USAGE = `npm run bench:networks -- [flags]

  --suite LIST     native, chromium, node (native,chromium)
  --filter REGEX   the networks to run (all but whole-head, MeshNet on 256³ voxels)
  --folder FOLDER  a folder of networks with recorded results (../shared/models)
  --threads N      (1)
  --ms NUMBER      time for each contender on each network (500)
  --preset NAME    the CMake preset of the native build (release)
  --no-build       neither install nor build
`;

const PEERS = { native: 'onnxruntime', chromium: 'ort-network', node: 'ort-network' };

/** The folder of each network that `filter` chooses. */
function folders(folder, filter) {
  if (!existsSync(folder)) say(`there is no folder of networks at ${folder}`);
  const found = existsSync(folder) ? readdirSync(folder) : [];
  const makers = found.map((name) => [name, () => folder]);
  for (const name of ['resnet18-torchscript', 'mobilenet_v2-torchscript']) {
    if (folder === PUBLISHED) makers.push([name, () => exported('torchvision', name)]);
  }
  if (filter && found.includes('meshnet5')) {
    makers.push(['whole-head', () => exported('large', 'whole-head', join(folder, 'meshnet5'))]);
  }
  return makers
    .filter(([name]) => new RegExp(filter ?? '').test(name))
    .map(([name, make]) => join(make(), name))
    .filter((each) => existsSync(join(each, 'about.json')));
}

/** Puts a network of one float input where every host can read it, and describes it as a layer. */
function stage(source) {
  const name = basename(source);
  const { inputs, outputs } = JSON.parse(readFileSync(join(source, 'about.json'), 'utf8'));
  const read = ({ file }) => parseNpy(readFileSync(join(source, file)));
  const folder = join(root, 'out/networks/staged', name);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'model.onnx'), readFileSync(join(source, 'model.onnx')));
  writeFileSync(join(folder, 'input.f32'), read(inputs[0]));
  const expected = outputs.map((output) => {
    const data = read(output);
    const largest = data.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
    return { ...sample(output.name, output.shape, 200, (i) => data[i]), largest, tolerance: 1e-3 };
  });
  return {
    name,
    folder,
    path: relative(root, folder),
    input: inputs[0].shape,
    expected,
    outputNames: outputs.map((output) => output.name),
  };
}

async function runSuite(suite, networks, threads, options) {
  const { hosts, close } = await openSuite(suite, {
    ...options,
    libraries: ['convkit', PEERS[suite]],
  });
  const libraries = [suite === 'native' ? 'network' : 'convkit-network', PEERS[suite]];
  const ratios = [];
  console.log(
    `\n| ${suite} | convkit, ms | ONNX Runtime, ms | speed-up |\n| --- | ---: | ---: | ---: |`,
  );
  try {
    for (const layer of networks) {
      const lanes = libraries.map((library) => ({ layer, library, threads }));
      const [ours, theirs] = await race(hosts, lanes, options.ms);
      const cells = [ours, theirs].map(({ ms, status, note }) =>
        status ? `${status}: ${note}` : Number(ms.toPrecision(3)),
      );
      ratios.push(theirs.ms / ours.ms);
      console.log(`| ${layer.name} | ${cells.join(' | ')} | ${ratios.at(-1).toFixed(2)} |`);
    }
    const mean = Math.exp(ratios.reduce((sum, ratio) => sum + Math.log(ratio), 0) / ratios.length);
    console.log(`| geometric mean | | | ${mean.toFixed(2)} |\n\n${JSON.stringify(hosts.versions)}`);
    if (Number.isNaN(mean)) process.exitCode = 1;
  } finally {
    await close();
  }
}

await main(async () => {
  const flags = readFlags(['filter', 'folder']);
  if (flags.help) return console.log(USAGE);
  const options = sharedOptions(flags, { suite: 'native,chromium', ms: '500' });
  const threads = wholeNumber('threads', flags.threads ?? '1');
  const networks = folders(flags.folder ?? PUBLISHED, flags.filter).map(stage);
  if (networks.length === 0) throw new Stop('no network matches');
  for (const suite of options.suites) await runSuite(suite, networks, threads, options);
});

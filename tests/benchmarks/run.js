// `npm run bench`: races convkit against its peers, and writes the results. README.md has the method.
import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { availableParallelism, cpus, type } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { chart } from './lib/chart.js';
import { CONTENDERS } from './lib/contenders.js';
import { FIGURES } from './lib/figures.js';
import { list, readFlags, sharedOptions, SUITES, wholeNumber } from './lib/flags.js';
import { resolve } from './lib/layers.js';
import { markdown, progressLine, summaryTable } from './lib/report.js';
import { chosen, standings } from './lib/standings.js';
import { openSuite } from './lib/suites.js';

const PARTS = ['race', ...Object.keys(FIGURES)];
const NAMES = ['peers', ...new Set(Object.values(CONTENDERS).flatMap(Object.keys))];
const ALL_THREADS = Math.min(availableParallelism(), 8);
const here = (path) => fileURLToPath(new URL(path, import.meta.url));

const USAGE = `npm run bench -- [flags]       Lists are separated by commas.

  --suite LIST        ${SUITES.join(', ')} (all)
  --parts LIST        ${PARTS.join(', ')}
                      (all; only race with --filter, --group, --contenders or --layers)
  --layers FILE       the layers (tests/benchmarks/layers.json)
  --filter LIST       regular expressions, one of which a layer's name must match
  --group LIST        the groups of layers to run
  --contenders LIST   (convkit,resident,peers) ${NAMES.join(', ')}
  --threads LIST      the race's thread counts (1,${ALL_THREADS})
  --ms NUMBER         time for each contender on each layer (125)
  --preset NAME       the CMake preset of the native build (release)
  --no-build          neither install nor build
  --out FOLDER        where results.json, results.md and results.svg go (out/bench)
  --append            keep the rows of results.json that this run does not measure
`;

async function readOptions(flags) {
  const entries = JSON.parse(await readFile(flags.layers ?? here('layers.json'), 'utf8'));
  const groups = list('group', flags.group, [...new Set(entries.map(({ group }) => group))]);
  const filter = new RegExp(flags.filter?.replaceAll(',', '|') ?? '');
  const layers = entries.filter(({ name, group }) => filter.test(name) && groups.includes(group));
  if (layers.length === 0) throw new Error('no layer matches --filter and --group');
  const narrowed = flags.filter ?? flags.group ?? flags.contenders ?? flags.layers;
  const threads = (flags.threads ?? `1,${ALL_THREADS}`).split(',');
  return {
    ...sharedOptions(flags, { ms: '125' }),
    parts: list('parts', flags.parts ?? (narrowed && 'race'), PARTS),
    layers: layers.map(resolve),
    contenders: list('contenders', flags.contenders ?? 'convkit,resident,peers', NAMES),
    threads: [...new Set(threads)].map((text) => wholeNumber('threads', text)),
    allThreads: Math.max(ALL_THREADS, 2),
  };
}

/** Adds a row to a part, in place of an earlier one for the same layer and threads. */
function record(parts, part, row) {
  const rows = (parts[part] ??= []);
  const earlier = rows.findIndex(
    ({ name, threads }) => name === row.name && threads === row.threads,
  );
  rows[earlier < 0 ? rows.length : earlier] = row;
}

async function runSuite(suite, options, results) {
  const parts = options.parts.filter((part) => FIGURES[part]?.suites.includes(suite) ?? true);
  if (parts.length === 0) return;
  const racing = ([, { races }]) => parts.includes('race') && options.layers.some(races ?? Boolean);
  const libraries = chosen(suite, options.contenders)
    .filter(racing)
    .map(([, it]) => it.library);
  if (parts.some((part) => part !== 'race')) libraries.push('convkit');
  const { hosts, close } = await openSuite(suite, { ...options, libraries });
  const kept = (results.suites[suite] ??= { versions: {}, parts: {} });
  try {
    for (const part of parts) {
      console.log(`\n${suite}: ${FIGURES[part]?.title ?? 'milliseconds a call'}`);
      const rows = [];
      for await (const row of (FIGURES[part]?.rows ?? standings)({ ...options, suite, hosts })) {
        console.log(progressLine(suite, part, row));
        rows.push(row);
        record(kept.parts, part, row);
        const ours = Object.entries(row.times ?? {}).filter(
          ([name]) => !CONTENDERS[suite][name].peer,
        );
        if (ours.some(([, { status }]) => status && status !== 'unsupported')) process.exitCode = 1;
      }
      if (part === 'race') console.log(`\n${summaryTable(suite, rows)}`.trimEnd());
    }
  } finally {
    Object.assign(kept.versions, hosts.versions);
    await close();
  }
}

async function main() {
  const flags = readFlags(['parts', 'layers', 'filter', 'group', 'contenders', 'out'], ['append']);
  if (flags.help) return console.log(USAGE);
  const options = await readOptions(flags);
  const folder = flags.out ?? here('../../out/bench');
  const file = (extension) => join(folder, `results.${extension}`);
  const machine = `${cpus()[0].model.trim()}, ${availableParallelism()} cores, ${type()}`;
  const results =
    flags.append && existsSync(file('json'))
      ? JSON.parse(await readFile(file('json'), 'utf8'))
      : { machine, suites: {} };
  await mkdir(folder, { recursive: true });
  try {
    for (const suite of options.suites) await runSuite(suite, options, results);
  } finally {
    await writeFile(file('json'), `${JSON.stringify(results, null, 1)}\n`);
    await writeFile(file('md'), markdown(results));
    await writeFile(file('svg'), chart(results));
  }
  console.log(`\nWrote ${file('{json,md,svg}')}`);
}

try {
  await main();
} catch (error) {
  console.error(`bench: ${error.message}`);
  process.exitCode = 1;
}

// Results as Markdown tables, and as lines for the terminal.
import { CONTENDERS, TARGETS } from './contenders.js';
import { FIGURES } from './figures.js';

export const SUITE_TITLES = { native: 'Native', chromium: 'Chromium', node: 'Node, SIMD128' };

/** Three significant digits, and whole numbers from 100 on. */
function figure(number) {
  if (!Number.isFinite(number)) return '';
  return number >= 99.95 ? number.toFixed(0) : number.toPrecision(3);
}

const cell = (result) => result?.status ?? figure(result?.ms);
const verdict = (met) => (met === undefined ? '' : met ? 'met' : '**missed**');
const plural = (threads) => `${threads} thread${threads === 1 ? '' : 's'}`;

/** The fastest peer's time over convkit's, or NaN where either is lacking. */
export function speedup(suite, { times }) {
  const peers = Object.entries(times).filter(
    ([name, { ms }]) => CONTENDERS[suite][name].peer && ms,
  );
  return peers.length > 0 ? Math.min(...peers.map(([, { ms }]) => ms)) / times.convkit?.ms : NaN;
}

const gflops = (row) => row.flops / row.times.convkit?.ms / 1e6;

/** Columns are padded as Prettier pads them; the first is text and the rest are numbers. */
function table(head, rows) {
  const widths = head.map((_, i) => Math.max(3, ...[head, ...rows].map((row) => row[i].length)));
  const pad = (text, i) => (i === 0 ? text.padEnd(widths[i]) : text.padStart(widths[i]));
  const rule = widths.map((width, i) => '-'.repeat(width - 1) + (i === 0 ? '-' : ':'));
  return [head, rule, ...rows].map((row) => `| ${row.map(pad).join(' | ')} |`).join('\n');
}

const distinct = (rows, key) => [...new Set(rows.map((row) => row[key]))];

/** Geometric means by group and the worst layer, beside the targets. Empty without peers. */
export function summaryTable(suite, allRows) {
  const rows = allRows
    .map((row) => ({ ...row, ratio: speedup(suite, row) }))
    .filter((row) => row.ratio);
  if (rows.length === 0) return '';
  const counts = distinct(rows, 'threads');
  const line = (name, target, members, reduce) => {
    const ratios = counts
      .map((n) => members.filter((row) => row.threads === n))
      .map((them) => (them.length > 0 ? reduce(them) : {}));
    const single = ratios[counts.indexOf(1)]?.ratio;
    const cells = ratios.map(({ ratio, name }) => figure(ratio) + (name ? ` (${name})` : ''));
    return [
      name,
      ...cells,
      target?.toFixed(2) ?? '',
      verdict(target && single && single >= target),
    ];
  };
  const mean = (them) => ({
    ratio: Math.exp(them.reduce((sum, row) => sum + Math.log(row.ratio), 0) / them.length),
  });
  const worst = (them) => them.reduce((a, b) => (b.ratio < a.ratio ? b : a));
  const lines = distinct(rows, 'group').map((group) =>
    line(
      group,
      TARGETS[suite][group],
      rows.filter((row) => row.group === group),
      mean,
    ),
  );
  // Gradients in wasm race a native library, and have a target of their own.
  const level = rows.filter((row) => suite === 'native' || row.group !== 'backward');
  if (level.length > 0) lines.push(line('worst layer', TARGETS[suite].worst, level, worst));
  return table(['fastest peer / convkit', ...counts.map(plural), 'target, 1 thread', ''], lines);
}

function layerTable(suite, rows) {
  const names = Object.keys(CONTENDERS[suite]).filter((name) =>
    rows.some((row) => row.times[name]),
  );
  const peak = Math.max(...rows.map((row) => row.peak ?? 0));
  const head = ['layer', ...names.map((name) => CONTENDERS[suite][name].label)];
  const lines = rows.map((row) => [
    row.name,
    ...names.map((name) => cell(row.times[name])),
    figure(speedup(suite, row)),
    figure(gflops(row)),
    gflops(row) ? `${((100 * gflops(row)) / peak).toFixed(0)}%` : '',
  ]);
  const caption = `Milliseconds on ${plural(rows[0].threads)}.`;
  return [
    peak ? `${caption} The register-only peak is ${figure(peak)} GFLOP/s.` : caption,
    table([...head, 'fastest peer / convkit', 'GFLOP/s', 'of peak'], lines),
  ];
}

/** Why contenders failed or were wrong. */
function faults(suite, rows) {
  const lines = rows.flatMap(({ name, times }) =>
    Object.entries(times)
      .filter(([, { status }]) => status && status !== 'unsupported')
      .map(([who, { note }]) => `- ${CONTENDERS[suite][who].label} on \`${name}\`: ${note}`),
  );
  return [...new Set(lines)].join('\n');
}

function figureTable(part, rows) {
  const { title, columns } = FIGURES[part];
  const lines = rows.map(({ name, cells, met }) => [name, ...cells.map(figure), verdict(met)]);
  return [`${title}.`, table(['layer', ...columns, ''], lines)];
}

export function markdown({ machine, suites }) {
  const blocks = [`${machine}.`];
  for (const [suite, { versions, parts }] of Object.entries(suites)) {
    const { race = [], ...figures } = parts;
    const libraries = Object.entries(versions).map(
      ([library, version]) => `${library}: ${version}`,
    );
    blocks.push(`## ${SUITE_TITLES[suite]}`, `${libraries.join('; ')}.`, summaryTable(suite, race));
    for (const threads of distinct(race, 'threads')) {
      blocks.push(
        ...layerTable(
          suite,
          race.filter((row) => row.threads === threads),
        ),
      );
    }
    blocks.push(faults(suite, race));
    for (const [part, rows] of Object.entries(figures)) blocks.push(...figureTable(part, rows));
  }
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}

/** A row as it is measured. */
export function progressLine(suite, part, row) {
  const name = row.name.padEnd(22);
  if (part !== 'race') {
    const cells = FIGURES[part].columns.map((column, i) => `${column}: ${figure(row.cells[i])}`);
    return `${name} ${cells.join('  ')}  ${verdict(row.met)}`;
  }
  const cells = Object.entries(row.times).map(([who, result]) => {
    const telling = result.status ? result.status !== 'unsupported' : who === 'convkit';
    return `${who} ${cell(result)}${telling && result.note ? ` (${result.note})` : ''}`.padEnd(
      who === 'convkit' ? 25 : 15,
    );
  });
  if (speedup(suite, row)) cells.push(`${figure(speedup(suite, row))}×`);
  if (gflops(row)) cells.push(`${figure(gflops(row))} of ${figure(row.peak)} GFLOP/s`);
  return `${name} ${row.threads}t  ${cells.join('  ')}`;
}

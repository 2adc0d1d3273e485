// The chart: for each layer and suite, a bar of (fastest peer's time / convkit's) on one thread.
import { SUITE_TITLES, speedup } from './report.js';

const LABELS = 170;
const PANEL = 230;
const TOP = 74;
const ROW = 18;
const GROUP_GAP = 9;
/** Bars run from 1 on a logarithmic axis, and stop at its ends. */
const TICKS = [0.5, 1, 2, 4, 8];
const [AHEAD, BEHIND, INK, GRID] = ['#2a6fb0', '#c8552b', '#24292f', '#d8dee4'];

const escape = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
const text = (x, y, content, more = '') =>
  `<text x="${x.toFixed(1)}" y="${y}" ${more}>${escape(content)}</text>`;

function panel(suite, rows, left, tops, bottom) {
  const [low, high] = [TICKS[0] / 1.5, TICKS.at(-1)];
  const x = (ratio) => {
    const shown = Math.min(Math.max(ratio, low), high);
    return left + ((PANEL - 50) * Math.log(shown / low)) / Math.log(high / low);
  };
  const marks = [text(x(1), TOP - 28, SUITE_TITLES[suite], 'font-weight="bold"')];
  for (const tick of TICKS) {
    const colour = tick === 1 ? INK : GRID;
    marks.push(`<path d="M${x(tick).toFixed(1)} ${TOP - 4}V${bottom}" stroke="${colour}"/>`);
    marks.push(text(x(tick), TOP - 9, `${tick}×`, 'text-anchor="middle"'));
  }
  for (const { name, ratio } of rows) {
    const [from, to] = [x(Math.min(ratio, 1)), x(Math.max(ratio, 1))];
    const box = `x="${from.toFixed(1)}" y="${tops.get(name)}" width="${(to - from).toFixed(1)}"`;
    marks.push(`<rect ${box} height="${ROW - 5}" fill="${ratio < 1 ? BEHIND : AHEAD}"/>`);
    marks.push(text(to + 4, tops.get(name) + 11, ratio.toFixed(ratio < 10 ? 2 : 1)));
  }
  return marks;
}

export function chart({ suites }) {
  const panels = Object.entries(suites)
    .map(([suite, { parts }]) => {
      const single = (parts.race ?? []).filter((row) => row.threads === 1);
      const rows = single.map((row) => ({ ...row, ratio: speedup(suite, row) }));
      return { suite, rows: rows.filter((row) => row.ratio) };
    })
    .filter(({ rows }) => rows.length > 0);

  const tops = new Map();
  let [bottom, lastGroup] = [TOP - GROUP_GAP, undefined];
  for (const { name, group } of panels.flatMap(({ rows }) => rows)) {
    if (tops.has(name)) continue;
    if (group !== lastGroup) bottom += GROUP_GAP;
    tops.set(name, bottom);
    [bottom, lastGroup] = [bottom + ROW, group];
  }
  const size = `width="${LABELS + PANEL * Math.max(panels.length, 2)}" height="${bottom + 10}"`;
  const title =
    "The fastest peer's time over convkit's, on one thread (gradients against native PyTorch)";
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="12" fill="${INK}">`,
    `<rect ${size} fill="#fff"/>`,
    text(10, 20, title, 'font-size="14"'),
    ...[...tops].map(([name, top]) => text(LABELS - 10, top + 11, name, 'text-anchor="end"')),
    ...panels.flatMap(({ suite, rows }, i) => panel(suite, rows, LABELS + PANEL * i, tops, bottom)),
    '</svg>\n',
  ].join('\n');
}

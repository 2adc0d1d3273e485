// What the commands print with.
import type { TensorInfo } from '../index.js';

/** Text from a file, with nothing in it that a terminal would obey. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}]/gu, '?');
}

export const list = (shape: TensorInfo['shape']) =>
  shape ? `[${shape.join(', ')}]` : 'of any rank';
export const megabytes = (bytes: number) => `${(bytes / 1e6).toFixed(2)} MB`;

/** Prints rows with their columns aligned: the first `numbers` to the right. */
export function printTable(rows: string[][], numbers = 0): void {
  const widths = rows.reduce(
    (most, row) => row.map((cell, i) => Math.max(cell.length, most[i] ?? 0)),
    [] as number[],
  );
  for (const row of rows) {
    const cells = row.map((cell, i) =>
      i < numbers ? cell.padStart(widths[i]) : cell.padEnd(Math.min(widths[i], 60)),
    );
    console.log(printable(`  ${cells.join('  ').trimEnd()}`));
  }
}

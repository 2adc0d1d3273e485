// What the examples share of talking to a terminal.

/** Redraws a bar in place, for `fraction` from 0 to 1. Into a file it writes only the finished one. */
export function showProgress(fraction, text) {
  const bar = `[${'#'.repeat(Math.floor(30 * fraction)).padEnd(30, '-')}] ${text}`;
  if (process.stderr.isTTY) process.stderr.write(`\r${bar}\x1b[K${fraction === 1 ? '\n' : ''}`);
  else if (fraction === 1) console.error(bar);
}

/** Runs an example, which ends with one line if it fails. */
export async function runExample(name, main) {
  try {
    await main();
  } catch (error) {
    console.error(`${name}: ${error.message}`);
    process.exitCode = 1;
  }
}

// What the benchmarks' command lines share.
import { parseArgs } from 'node:util';
import { Stop } from '../../../scripts/lib/shell.js';
import { CONTENDERS } from './contenders.js';

export const SUITES = Object.keys(CONTENDERS);

/** The flags that every benchmark has, and its own: `texts` take a value, and `switches` do not. */
export function readFlags(texts = [], switches = []) {
  const options = Object.fromEntries([
    ...['suite', 'threads', 'ms', 'preset', ...texts].map((name) => [name, { type: 'string' }]),
    ...['no-build', 'help', ...switches].map((name) => [name, { type: 'boolean' }]),
  ]);
  return parseArgs({ options }).values;
}

/** The items of a flag's list, or all the `known` ones without the flag. */
export function list(flag, text, known) {
  const items = text?.split(',') ?? known;
  const unknown = items.find((item) => !known.includes(item));
  if (unknown !== undefined)
    throw new Stop(`--${flag} takes ${known.join(', ')}; not "${unknown}"`);
  return items;
}

export function wholeNumber(flag, text) {
  if (!/^[1-9]\d*$/.test(text))
    throw new Stop(`--${flag} takes whole numbers from 1; not "${text}"`);
  return Number(text);
}

/** The options of every benchmark. `defaults` has `suite` and `ms`, as they would be typed. */
export function sharedOptions(flags, defaults, suites = SUITES) {
  return {
    suites: list('suite', flags.suite ?? defaults.suite, suites),
    ms: wholeNumber('ms', flags.ms ?? defaults.ms),
    preset: flags.preset ?? 'release',
    build: !flags['no-build'],
  };
}

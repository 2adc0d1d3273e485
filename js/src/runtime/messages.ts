// Error messages for the mistakes that only JavaScript allows: a wrong type and an unknown option.
import { ConvkitError } from '../error.js';

/** A built-in class's name, such as "Float32Array", also for a value from another realm. */
export function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice(8, -1);
}

/** A short form of any value, for a message. */
export function describe(value: unknown, depth = 0): string {
  if (typeof value === 'string') return `'${value.length > 60 ? `${value.slice(0, 60)}…` : value}'`;
  if (typeof value === 'bigint') return `${value}n`;
  if (Array.isArray(value)) {
    if (depth > 1) return '[…]';
    const items = Array.from(value.slice(0, 10), (item) => describe(item, depth + 1));
    return `[${items.join(', ')}${value.length > 10 ? ', …' : ''}]`;
  }
  if (Object(value) !== value) return String(value);
  const tag = tagOf(value);
  return `${/^[AEIO]/.test(tag) ? 'an' : 'a'} ${tag}`;
}

/** Lists the names that are not empty, as "'a', 'b' or 'c'". */
export function quote(names: readonly string[]): string {
  const quoted = names.filter(Boolean).map((name) => `'${name}'`);
  const last = quoted.pop() ?? '';
  return quoted.length > 0 ? `${quoted.join(', ')} or ${last}` : last;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The error for an argument of the wrong kind, in the words that the engine uses. */
export function mismatch(call: string, name: string, expected: string, value: unknown): Error {
  const message = `${call}: ${name} must be ${expected}, got ${describe(value)}`;
  return new ConvkitError('invalid-argument', message);
}

/** Levenshtein's distance. */
function distance(a: string, b: string): number {
  let above = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 0; i < a.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < b.length; j++) {
      row.push(Math.min(row[j] + 1, above[j + 1] + 1, above[j] + Number(a[i] !== b[j])));
    }
    above = row;
  }
  return above[b.length];
}

/** Other libraries' names for our options, where they are too different to be found by spelling. */
const SYNONYMS = new Map([
  ['lr', 'learningrate'],
  ['kernel', 'window'],
  ['kernelsize', 'window'],
  ['ksize', 'window'],
  ['poolsize', 'window'],
  ['dim', 'axis'],
  ['dims', 'axes'],
  ['rate', 'dilation'],
  ['dataformat', 'layout'],
]);

export function unknownOption(key: string, known: readonly string[]): string {
  const plain = key.slice(0, 60).toLowerCase().replaceAll('_', '');
  const typed = SYNONYMS.get(plain) ?? plain;
  // A name that starts or ends the other, as in `pad` and `windowSize`, is nearer than any typo.
  const distances = known.map((name) => {
    const lower = name.toLowerCase();
    const within = lower.includes(typed) || (lower.length > 3 && typed.includes(lower));
    return distance(typed, lower) / (within ? 100 : 1);
  });
  const nearest = known[distances.indexOf(Math.min(...distances))];
  return `unknown option ${describe(key)}; did you mean '${nearest}'? (It takes ${quote(known)}.)`;
}

/** Checks the options of a call that reads them in JavaScript, and turns null into undefined. */
export function readOptions<Options extends object>(
  call: string,
  options: Options | null | undefined,
  known: readonly string[],
): Partial<Options> {
  if (options == null) return {};
  if (tagOf(options) !== 'Object') throw mismatch(call, 'options', 'a plain object', options);
  for (const [key, value] of Object.entries(options)) {
    if (value !== undefined && !known.includes(key)) {
      throw new ConvkitError('invalid-argument', `${call}: ${unknownOption(key, known)}`);
    }
  }
  const entries = known.map((key) => [key, options[key as keyof Options] ?? undefined]);
  return Object.fromEntries(entries) as Partial<Options>;
}

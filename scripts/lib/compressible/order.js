// Orders a module's functions so that each follows those that are most like it.
import { OP, writeBody } from './binary.js';

// Each of these is the best of the few values that were tried on the engine.
const SNIPPET_BYTES = 6;
const MOST_CALLED = 60;
const TOO_COMMON = 200;
const FADING_BYTES = 8000;
const LENGTH_POWER = 0.6;

/** Describes each function by its short runs of bytes, which know the functions that have them. */
function describe(functions) {
  const snippets = new Map();
  return functions.map((source) => {
    const code = writeBody(source).toString('latin1');
    const entry = { source, length: code.length, snippets: new Set(), score: 0 };
    for (let i = 0; i + SNIPPET_BYTES <= code.length; i++) {
      const text = code.slice(i, i + SNIPPET_BYTES);
      if (!snippets.has(text)) snippets.set(text, { users: new Set(), lastAt: -Infinity });
      entry.snippets.add(snippets.get(text));
      snippets.get(text).users.add(entry);
    }
    return entry;
  });
}

function countCalls(functions) {
  const calls = new Map(functions.map(({ index }) => [index, 0]));
  for (const { instructions } of functions) {
    for (const { op, index } of instructions) {
      if (op === OP.call) calls.set(index, calls.get(index) + 1);
    }
  }
  return calls;
}

/**
 * gzip looks back 32 KB, so each function should follow those that are most like it. The functions
 * with the most callers come first, where an index takes one byte.
 */
export function orderByLikeness(functions) {
  const waiting = new Set(describe(functions));
  const order = [];
  let at = 0;
  const place = (entry) => {
    waiting.delete(entry);
    order.push(entry.source);
    at += entry.length;
    const fading = Math.exp(-entry.length / FADING_BYTES);
    for (const other of waiting) other.score *= fading;
    for (const snippet of entry.snippets) {
      const { users, lastAt } = snippet;
      if (users.size === 1 || users.size >= TOO_COMMON) continue;
      const gain = (1 - Math.exp((lastAt - at) / FADING_BYTES)) / Math.sqrt(users.size - 1);
      for (const user of users) user.score += gain / user.length ** LENGTH_POWER;
      snippet.lastAt = at;
    }
  };

  const calls = countCalls(functions);
  const byCalls = [...waiting].sort(
    (a, b) => calls.get(b.source.index) - calls.get(a.source.index),
  );
  byCalls.slice(0, MOST_CALLED).forEach(place);
  while (waiting.size > 0) place([...waiting].reduce((a, b) => (b.score > a.score ? b : a)));
  return order;
}

// Compares what a sample prints with the comment at the end of that line:
//
//   console.log(y.shape); // [1, 16]
//
// White space, the kind of quotes and the class of a typed array do not count, and "…" stands for any
// text. A comment that starts with a capital letter and ends with a full stop is prose.
import assert from 'node:assert/strict';

const PRINTING =
  /(?<=^ *(?:else )?)(?! |else )(.*?(console\.log|std::cout|(?:std::)?\b(?:printf|puts))\b.*;) *\/\/ (.*)$/gm;
const PROSE = /^[A-Z].*\.$/;

function printing(callee, literal) {
  if (callee === 'std::cout') return `std::cout << ${literal};`;
  return callee.endsWith('printf') ? `${callee}("%s", ${literal});` : `${callee}(${literal});`;
}

/** `source` with each such line between two that print the comment and an end mark. */
export function withMarks(source) {
  return source.replace(PRINTING, (line, statement, callee, comment) => {
    if (PROSE.test(comment)) return line;
    const print = (text) => printing(callee, JSON.stringify(text));
    return `{ ${print(`@shown@${comment}@printed@`)} ${statement} ${print('@end@')} }`;
  });
}

const plain = (text) => text.replace(/\w+Array\(\d+\)|\s/g, '').replaceAll('"', "'");
const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/** Fails unless `stdout`, from the program `withMarks(source)`, has each value that `source` shows. */
export function assertPrinted(source, stdout) {
  const found = [...stdout.matchAll(/@shown@(.*?)@printed@(.*?)@end@/gs)];
  for (const [, shown, printed] of found) {
    const pattern = RegExp(`^${plain(shown).split('…').map(escaped).join('.*')}$`);
    assert.match(plain(printed), pattern, `a sample shows ${shown}, but prints ${printed.trim()}`);
  }
  for (const [, , , comment] of source.matchAll(PRINTING)) {
    const hasRun = PROSE.test(comment) || found.some(([, shown]) => shown === comment);
    assert.ok(hasRun, `the line that shows ${comment} never ran`);
  }
}

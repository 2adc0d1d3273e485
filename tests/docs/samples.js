// Turns the code samples of README.md and docs/ into programs.
//
// The blocks of one language on a page run in order, as one program. Each sees the names of those
// before it and may declare them again. A C or C++ block that defines `main` is a program of its own.
// A block that cannot run, such as an excerpt of the engine, is fenced as "```cpp excerpt".
// One that is a file of a project is fenced with its name, as "```js main.js", and has a test of its own.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../js/support/process.js';

export const PAGES = [
  'README.md',
  ...readdirSync(join(root, 'docs'))
    .filter((file) => file.endsWith('.md'))
    .map((file) => `docs/${file}`),
];

export const readPage = (page) => readFileSync(join(root, page), 'utf8');

function blocksOf(page, language) {
  const fenced = RegExp(`^ *\`\`\`(?:${language})\\n([^]*?)^ *\`\`\``, 'gm');
  return [...readPage(page).matchAll(fenced)].map(([, code]) => code);
}

/** Lifts what matches `heading` out of the blocks, and nests each in the one before. */
function nest(blocks, heading) {
  const headings = new Set(blocks.flatMap((block) => block.match(heading) ?? []));
  const bodies = blocks.map((block) => `{\n${block.replace(heading, '')}`);
  return { headings, body: `${bodies.join('')}${'}'.repeat(blocks.length)}` };
}

/** The page's program, or undefined. `ck` is there from the start. */
export function javascriptOf(page) {
  const blocks = blocksOf(page, 'js|javascript');
  if (blocks.length === 0) return undefined;
  const { headings, body } = nest(blocks, /^import [^;]*;/gm);
  headings.add("import * as ck from 'convkit';");
  const start = /\bck\.init\(/.test(blocks[0]) ? '' : 'await ck.init();';
  return [...headings, start, body].join('\n');
}

function programsOf(page, language, header) {
  const blocks = blocksOf(page, language);
  const whole = blocks.filter((block) => /^int main\(/m.test(block));
  const parts = blocks.filter((block) => !whole.includes(block));
  if (parts.length === 0) return whole;
  const { headings, body } = nest(parts, /^#(?:include|define) (?:.*\\\n)*.*/gm);
  return [
    ...whole,
    [`#include <convkit/${header}>`, ...headings, `int main(void) ${body}`].join('\n'),
  ];
}

/** The page's programs. */
export const cppOf = (page) => programsOf(page, 'cpp|c\\+\\+', 'convkit.h');
export const cOf = (page) => programsOf(page, 'c', 'c_api.h');

// Finds the blocks of a page that are fenced with a given label, such as "python" or "js main.js".
import { readPage } from './samples.js';

export function blocksLabelled(page, label) {
  const blocks = [...readPage(page).matchAll(/^```(.+)\n([^]*?)^```/gm)];
  return blocks.filter((block) => block[1] === label).map((block) => block[2]);
}

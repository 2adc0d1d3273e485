// A host in a Node process: `node node.js LIBRARY`.
import { writeSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { host } from './host.js';

const REPLY_DESCRIPTOR = 3;

const answer = host(process.argv[2]);
for await (const line of createInterface({ input: process.stdin })) {
  writeSync(REPLY_DESCRIPTOR, `${await answer(line)}\n`);
}
process.exit();

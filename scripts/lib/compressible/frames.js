// Gives the code that restores the stack pointer the same bytes in every function.
import { OP } from './binary.js';

const I32 = 0x7f;
const [CATCH_ALL, GLOBAL_SET, CONST, ADD, SUB] = [0x19, 0x24, 0x41, 0x6a, 0x6b];
/** The linker makes it the first global. */
const STACK_POINTER = 0;

const setsStack = (each) => each?.op === GLOBAL_SET && each.bytes[1] === STACK_POINTER;
const isSum = (constant, sum) => constant?.op === CONST && (sum?.op === ADD || sum?.op === SUB);

/**
 * A function leaves by adding its frame's size to the frame's address. This keeps the caller's
 * stack pointer in a local instead, so that the size stands only once.
 */
export function keepCallersStack(source) {
  const { parameters, locals, instructions: code } = source;
  const opensFrame = code[0].op === OP.globalGet && isSum(code[1], code[2]) && setsStack(code[4]);
  if (!opensFrame || code[3].op !== OP.localTee) return;
  const saved = parameters.length + locals.push(I32) - 1;
  const result = [code[0], { op: OP.localTee, index: saved }];
  for (let i = 1; i < code.length; i++) {
    const isFrame = code[i].op === OP.localGet && code[i].index === code[3].index;
    const leaves = isFrame && isSum(code[i + 1], code[i + 2]) && setsStack(code[i + 3]);
    result.push(leaves ? { op: OP.localGet, index: saved } : code[i]);
    if (leaves) i += 2;
  }
  source.instructions = result;
}

/**
 * The clean-up for an exception starts by restoring the stack pointer. It can as well run deeper in
 * the stack, where the exception has left it: the handler that ends the exception restores it.
 */
export function cleanUpInPlace(source) {
  const code = source.instructions;
  const restoresAt = (i) =>
    code[i - 1]?.op === CATCH_ALL && code[i].op === OP.localGet && setsStack(code[i + 1]);
  source.instructions = code.filter((_, i) => !restoresAt(i) && !(i > 0 && restoresAt(i - 1)));
}

// The flags of the command line.
import { parseArgs } from 'node:util';

const FLAGS = {
  shape: { type: 'string', multiple: true },
  'input-shape': { type: 'string', multiple: true },
  output: { type: 'string', multiple: true },
  values: { type: 'boolean' },
  threads: { type: 'string' },
  out: { type: 'string', short: 'o' },
  'keep-float': { type: 'string', multiple: true },
  mean: { type: 'string' },
  std: { type: 'string' },
  scale: { type: 'string' },
  bgr: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const;

export const readArguments = () => parseArgs({ allowPositionals: true, options: FLAGS });
export type Flags = ReturnType<typeof readArguments>['values'];

export function parseShapes(flag: string, texts: string[] = []): Map<string, number[]> {
  return new Map(
    texts.map((text) => {
      const [, name, sizes] = /^(.*)=(\d+(?:,\d+)*)$/s.exec(text) ?? [];
      if (!sizes) throw new Error(`${flag} must be like name=1,3,224,224, got '${text}'`);
      return [name, sizes.split(',').map(Number)];
    }),
  );
}

export function parseNumbers(flag: string, text: string | undefined): number[] | undefined {
  const numbers = text?.split(',').map((each) => (each.trim() ? Number(each) : NaN));
  if (numbers?.every(Number.isFinite) === false) {
    throw new Error(`${flag} must be numbers with commas between them, got '${text}'`);
  }
  return numbers;
}

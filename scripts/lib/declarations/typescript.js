// Writes the TypeScript types of the options, the results and the enums, with their comments.
import { Stop } from '../shell.js';
import { camelCase, choiceName, isShared } from './names.js';

/** js/src declares these by hand, because they differ from C++, or has no use for them. */
const HANDWRITTEN = [
  ...['ContextOptions', 'DType', 'ErrorCode', 'Info', 'Memory', 'Simd', 'TensorInfo'],
  ...['ValueAndGrad', 'Wrt'],
];

const PRELUDE = `import type { DType } from '../dtype.js';
import type { ModelSource } from '../model-source.js';
import type { Tensor } from '../tensor.js';

/** One number for all the axes, or one for each. */
export type PerAxis = number | readonly number[];`;

/** In TypeScript one type stands for both the enum `Padding` and the class `PaddingSpec`. */
const MORE_CHOICES = { Padding: ['PerAxis', 'readonly (readonly number[])[]'] };

/** The methods that take each of these options. The parser reads only free functions. */
const METHODS = {
  PatchOptions: ['Model.runPatches'],
  PushOptions: ['Stream.push'],
  RunOptions: ['Model.run'],
  SaveOptions: ['Model.save'],
  StreamOptions: ['Model.stream'],
};
/** The most calls that a generated description names. */
const MOST_LISTED = 4;

const arrayOf = (item) => `readonly ${/^\w+$/.test(item) ? item : `(${item})`}[]`;

/** Each C++ type's TypeScript, from that of its template arguments. */
const TYPES = {
  bool: () => 'boolean',
  string: () => 'string',
  string_view: () => 'string',
  AxisSize: () => 'number | string',
  DType: () => 'DType',
  Dims: () => arrayOf('number'),
  Operand: () => 'Tensor | number',
  PaddingSpec: () => 'Padding',
  PerAxis: () => 'PerAxis',
  Tensor: () => 'Tensor',
  array: arrayOf,
  vector: arrayOf,
  map: (key, value) => `Readonly<Record<${key}, ${value}>>`,
  optional: (value) => value,
};
const NUMBER = /^(double|float|int|size_t|u?int\d+_t|\d+)$/;

class Writer {
  constructor(declarations) {
    this.all = declarations;
    this.written = declarations.filter(
      (each) => isShared(each) && !HANDWRITTEN.includes(each.name),
    );
    const members = declarations.flatMap((each) => each.fields ?? []);
    this.knownNames = new Set([...declarations, ...members].map(({ name }) => name));
  }

  find(name, kind) {
    return this.all.find((each) => each.name === name && each.kind === kind);
  }

  /** `where` names the field, for the message. */
  type({ name, args }, where) {
    const inner = (type) => this.type(type, where);
    if (NUMBER.test(name)) return 'number';
    if (name === 'span' && args[0].name === 'uint8_t') return 'ModelSource';
    if (name === 'function') {
      const [{ name: result, args: parameters }] = args;
      const list = parameters.map((type) => `${type.name.toLowerCase()}: ${inner(type)}`);
      const returned = result === 'void' ? result : inner({ name: result, args: [] });
      return `(${list.join(', ')}) => ${returned}`;
    }
    if (name in TYPES) return TYPES[name](...args.map(inner));
    const alias = this.find(name, 'alias');
    if (alias) return inner(alias.type);
    if (this.written.some((each) => each.name === name)) return name;
    throw new Stop(
      `${where}: add the type ${name} to TYPES in scripts/lib/declarations/typescript.js`,
    );
  }

  fieldType(owner, field, isOptional) {
    if (field.type.name === 'WrtSet') {
      const takesOwner = ({ parameters }) => parameters?.some(({ name }) => name === owner);
      return arrayOf(`keyof ${this.all.find(takesOwner).result.name}`);
    }
    const type = this.type(field.type, `${owner}::${field.name}`);
    const takesNull = owner.endsWith('Options') && isOptional && field.name !== 'out';
    return type === 'Tensor' && takesNull ? 'Tensor | null' : type;
  }

  /** A field's own comment, or that of the nearest namesake above it in its header, or its enum's. */
  fieldComment(struct, field) {
    const isOptions = ({ name }) => name.endsWith('Options');
    const above = this.all
      .slice(0, this.all.indexOf(struct) + 1)
      .filter((each) => each.header === struct.header && isOptions(each) === isOptions(struct))
      .flatMap((each) => each.fields ?? []);
    const documented =
      above.findLast(({ name, comment }) => name === field.name && comment) ??
      this.find(field.type.name, 'enum');
    if (documented?.comment) return documented.comment;
    throw new Stop(`${struct.header}: ${struct.name}::${field.name} needs a /// comment`);
  }

  /** The sentence that gives a field's default, if that is a literal or one of `choices`. */
  defaultOf({ initializer = '' }, choices) {
    const choice = choices.find(({ name }) => initializer.endsWith(`::${name}`));
    if (choice) return ` Default \`${choice.name}\`.`;
    if (initializer === 'true' || initializer === 'false') return ` Default \`${initializer}\`.`;
    return Number.isNaN(parseFloat(initializer)) ? '' : ` Default ${initializer}.`;
  }

  /** A doc comment, in which the names between backticks have JavaScript's spelling. */
  doc(text, choices = [], indent = '') {
    if (!text) return '';
    const respelled = text.replace(/`([^`]*)`/g, (_, code) => {
      if (choices.some(({ name }) => name === code)) return `\`'${choiceName(code)}'\``;
      return `\`${code.replace(/\w+/g, (word) => (this.knownNames.has(word) ? camelCase(word) : word))}\``;
    });
    return `${indent}/** ${respelled} */\n`;
  }

  field(owner, struct, field) {
    const comment = this.fieldComment(struct, field);
    const isRequired = comment.startsWith('Required.');
    const isOptional = owner.endsWith('Options') ? !isRequired : comment.startsWith('Optional.');
    const enumName = field.type.name === 'PaddingSpec' ? 'Padding' : field.type.name;
    const choices = this.find(enumName, 'enum')?.values.filter(isShared) ?? [];
    const needsDefault = owner.endsWith('Options') && isOptional && !/\bdefault\b/i.test(comment);
    const text = comment.replace(/^(Required|Optional)\. /, '');
    const doc = this.doc(
      needsDefault ? text + this.defaultOf(field, choices) : text,
      choices,
      '  ',
    );
    const type = this.fieldType(owner, field, isOptional);
    return `${doc}  ${camelCase(field.name)}${isOptional ? '?' : ''}: ${type};\n`;
  }

  /** The description of a struct that has no comment, from the calls that take or return it. */
  usageOf(name) {
    const namesOf = (isUser) => {
      const users = this.all.filter(
        (each) => each.kind === 'function' && isShared(each) && isUser(each),
      );
      return [...new Set(users.map((each) => camelCase(each.name)))];
    };
    const list = (names) => {
      const quoted = names.map((each) => `\`${each}\``);
      if (quoted.length > MOST_LISTED)
        return `${quoted.slice(0, MOST_LISTED).join(', ')} and others`;
      return new Intl.ListFormat('en-GB').format(quoted);
    };
    const takers =
      METHODS[name] ?? namesOf(({ parameters }) => parameters.some((type) => type.name === name));
    if (takers.length > 0) return `The options of ${list(takers)}.`;
    const givers = namesOf(({ result }) => result.name === name);
    return givers.length > 0 ? `The result of ${list(givers)}.` : '';
  }

  declaration(declared) {
    const { kind, name, comment } = declared;
    if (kind === 'enum') {
      const choices = declared.values.filter(isShared);
      const strings = choices.map((choice) => `'${choiceName(choice.name)}'`);
      const union = [...strings, ...(MORE_CHOICES[name] ?? [])].join(' | ');
      return `${this.doc(comment, choices)}export type ${name} = ${union};`;
    }
    // An alias of a struct is written out, since its `wrt` may name other gradients.
    const struct = kind === 'alias' ? this.find(declared.type.name, 'struct') : declared;
    if (!struct?.fields) return undefined;
    const fields = struct.fields.filter(isShared).map((field) => this.field(name, struct, field));
    return `${this.doc(comment || this.usageOf(name))}export interface ${name} {\n${fields.join('')}}`;
  }
}

export function typescriptSource(declarations) {
  const writer = new Writer(declarations);
  const types = writer.written.map((each) => writer.declaration(each)).filter(Boolean);
  return `${[PRELUDE, ...types].join('\n\n')}\n`;
}

// Reads the enums, structs and functions of the public C++ headers, through Clang's syntax tree.
import { readFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { output, Stop } from '../shell.js';

/** Clang prints one JSON object for each time that the namespace is opened. */
function namespacesIn(headers, env) {
  const flags = ['-std=c++20', '-fsyntax-only', '-xc++', `-I${dirname(dirname(headers[0]))}`];
  const dump = ['-Xclang', '-ast-dump=json', '-Xclang', '-ast-dump-filter=convkit'];
  const input = headers.map((path) => `#include "convkit/${basename(path)}"\n`).join('');
  const options = { env, input, maxBuffer: Infinity, stdio: ['pipe', 'pipe', 2] };
  const text = output('em++', [...flags, ...dump, '-'], options);
  if (text === undefined) throw new Stop('the public headers do not compile');
  const nodes = JSON.parse(`[${text.replaceAll('\n}\n{', '\n},{')}]`);
  fillInFiles(nodes, {});
  return nodes.filter(({ kind, name }) => kind === 'NamespaceDecl' && name === 'convkit');
}

/** Clang names a location's file only where it differs from that of the location before. */
function fillInFiles(node, last) {
  if ('offset' in node) last.file = node.file ??= last.file;
  else
    for (const child of Object.values(node)) if (Object(child) === child) fillInFiles(child, last);
}

const children = (node, kind) => (node.inner ?? []).filter((child) => child.kind === kind);

function sourceOf({ range: { begin, end } }) {
  return readFileSync(begin.file).toString('utf8', begin.offset, end.offset + end.tokLen);
}

/** The `///` comment above a declaration, on one line. */
function commentOf(node) {
  const [comment] = children(node, 'FullComment');
  if (!comment) return '';
  const { begin, end } = comment.range;
  const bytes = readFileSync(begin.file);
  const text = bytes.toString('utf8', begin.offset, bytes.indexOf('\n', end.offset));
  return text.replace(/\s*\n\s*\/\/\//g, '').trim();
}

/** `const std::vector<Tensor> &` gives `{ name: 'vector', args: [{ name: 'Tensor', args: [] }] }`. */
function parseType(spelling) {
  const tokens = spelling.match(/\w+(?!\w|::)|[<>()*]/g).filter((token) => token !== 'const');
  const parseList = () => {
    const types = [];
    for (let token; (token = tokens.shift()) && token !== '>' && token !== ')';) {
      if (token === '<' || token === '(') types.at(-1).args = parseList();
      else if (token === '*') types.push({ name: 'pointer', args: [types.pop()] });
      else types.push({ name: token, args: [] });
    }
    return types;
  };
  return parseList()[0];
}

function parseEnum(node) {
  const values = children(node, 'EnumConstantDecl').map((value, i, all) => {
    if (children(value, 'ConstantExpr').length > 0) {
      throw new Stop(`${node.name}::${value.name} has a value, but the bindings count from 0`);
    }
    // Clang attaches a comment to every value that follows it, not only to the first.
    const start = children(value, 'FullComment')[0]?.range.begin.offset;
    const isOwn = i === 0 || start > all[i - 1].loc.offset;
    return { name: value.name, comment: isOwn ? commentOf(value) : '' };
  });
  return { kind: 'enum', values };
}

function parseStruct(node) {
  const fields = children(node, 'FieldDecl').map((field) => ({
    name: field.name,
    type: parseType(field.type.qualType),
    comment: commentOf(field),
    initializer: field.hasInClassInitializer ? sourceOf(field.inner[0]) : undefined,
  }));
  return { kind: 'struct', fields };
}

function parseFunction(node) {
  const parameters = children(node, 'ParmVarDecl').map(({ type }) => parseType(type.qualType));
  const spelling = node.type.qualType;
  return {
    kind: 'function',
    result: parseType(spelling.slice(0, spelling.indexOf('('))),
    parameters,
  };
}

function parseDeclaration(node) {
  switch (node.kind) {
    case 'EnumDecl':
      return parseEnum(node);
    case 'CXXRecordDecl':
      return node.tagUsed === 'struct' && node.completeDefinition ? parseStruct(node) : undefined;
    case 'TypeAliasDecl':
      return { kind: 'alias', type: parseType(node.type.qualType) };
    case 'FunctionDecl':
      return parseFunction(node);
    case 'FunctionTemplateDecl':
      return parseFunction(children(node, 'FunctionDecl')[0]);
    default:
      return undefined;
  }
}

/**
 * The declarations of namespace `convkit`, in order. Each has a `kind`, a `name`, a `comment` and
 * the name of its `header`. `env` has Emscripten on its PATH.
 */
export function parseHeaders(headers, env) {
  return namespacesIn(headers, env)
    .flatMap((namespace) => namespace.inner ?? [])
    .flatMap((node) => {
      const parsed = parseDeclaration(node);
      if (!parsed) return [];
      const { file } = node.loc.expansionLoc ?? node.loc;
      return { ...parsed, name: node.name, comment: commentOf(node), header: basename(file) };
    });
}

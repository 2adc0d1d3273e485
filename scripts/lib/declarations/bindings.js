// Writes the C++ that tells the bindings each enum's values and each struct's fields.
import { basename } from 'node:path';
import { choiceName, isShared } from './names.js';

/** js/bindings converts these by hand. */
const HANDWRITTEN = ['ErrorCode', 'Progress', 'TensorInfo'];

function convertEnum({ name, values }) {
  const choices = values.map((value) => (isShared(value) ? choiceName(value.name) : ''));
  return `CONVKIT_ENUM(${name}, "${choices.join(', ')}");`;
}

function convertStruct({ name, fields }) {
  const names = fields.filter(isShared).map((field) => field.name);
  return `template <>
struct Convert<${name}> : ConvertStruct<${name}> {
  static constexpr const char* kFields = "${names.join(', ')}";
  template <class T>
  static constexpr Field kReaders[] = {${names.map((field) => `CONVKIT_FIELD(T, ${field})`).join(', ')}};
  static auto visit(auto& object, const auto& visitor) {
    return visitor(${names.map((field) => `object.${field}`).join(', ')});
  }
};`;
}

export function bindingsSource(declarations, headers) {
  const bound = declarations.filter((each) => isShared(each) && !HANDWRITTEN.includes(each.name));
  const includes = ['../convert.h', ...headers.map((path) => `convkit/${basename(path)}`)];
  return [
    '#pragma once',
    includes.map((path) => `#include "${path}"`).join('\n'),
    '#pragma GCC diagnostic push',
    '#pragma GCC diagnostic ignored "-Winvalid-offsetof"',
    'namespace convkit::bindings {',
    ...bound.filter(({ kind }) => kind === 'enum').map(convertEnum),
    ...bound.filter(({ kind }) => kind === 'struct').map(convertStruct),
    '}  // namespace convkit::bindings',
    '#pragma GCC diagnostic pop\n',
  ].join('\n\n');
}

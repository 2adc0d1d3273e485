import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

const emscriptenGlobals =
  '__emval_decref addToLibrary bridge createEngine decodeUtf8 Emval encodeUtf8 HEAP64 HEAPF64 HEAPU8 json keep measured Module nameLists namesAt textAt values';

export default ts.config(
  { ignores: ['**/build', '**/dist', '**/generated', '**/node_modules', '**/out', '**/.cache'] },
  js.configs.recommended,
  {
    languageOptions: { globals: { ...globals.nodeBuiltin, ...globals.browser } },
    rules: { eqeqeq: ['error', 'always', { null: 'ignore' }], 'prefer-const': 'error' },
  },
  {
    files: ['js/src/**/*.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
  { files: ['**/*.ts'], ignores: ['js/src/**'], extends: [ts.configs.recommended] },
  {
    files: ['wasm/glue/*.js'],
    languageOptions: {
      globals: Object.fromEntries(emscriptenGlobals.split(' ').map((name) => [name, 'writable'])),
    },
    rules: { 'no-redeclare': 'off' },
  },
);

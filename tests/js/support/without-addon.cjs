// Preloaded into every process of a test run on WebAssembly, so that the programs which the tests
// start, such as the examples, fall back to it too.
const { dlopen } = process;
process.dlopen = (module, path, ...flags) => {
  if (/native[/\\][\w-]+\.node$/.test(path)) throw new Error(`this test run refuses ${path}`);
  return dlopen(module, path, ...flags);
};

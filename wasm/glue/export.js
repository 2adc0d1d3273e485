// Placed after Emscripten's glue, to make it an ES module. Declaring CommonJS's names switches off
// the glue's own export, and keeps bundlers from reading the file as CommonJS.
// eslint-disable-next-line no-unused-vars
var module, exports, define;
export default createEngine;

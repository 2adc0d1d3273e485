// Placed at the top of Emscripten's glue: its threads run on the workers that the loader started.
// eslint-disable-next-line no-unused-vars
var Worker = function () {
  return Module.takeWorker();
};

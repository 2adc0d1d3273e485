// Replaces parts of Emscripten's runtime that the engine has no use for. Its threads only compute:
// they neither print, nor end, nor ask another thread to run something.
/* eslint-disable no-unused-vars -- Emscripten checks the number of parameters. */
const UNUSED = {
  $checkMailbox: () => {},
  $proxyToMainThread: () => {},
  _emscripten_notify_mailbox_postmessage: (target, current) => {},
  _emscripten_receive_on_main_thread_js: (index, code, thread, count, values) => {},
  _emscripten_thread_mailbox_await: (thread) => {},
  _emscripten_thread_cleanup: (thread) => {},
  exit: (code) => {},
  // The engine reads the clock only to measure spans of time, so one clock serves for all.
  clock_time_get: (clock, precision, into) => {
    HEAP64[into / 8] = BigInt(Math.round((performance.timeOrigin + performance.now()) * 1e6));
    return 0;
  },
  // `init` sets the number of threads; a context made before that starts none.
  emscripten_num_logical_cores: () => 1,
};
for (const [name, stub] of Object.entries(UNUSED)) {
  addToLibrary({
    [name]: stub,
    [`${name}__deps`]: [],
    [`${name}__proxy`]: 'none',
    [`${name}__i53abi`]: false,
  });
}

// Replaces parts of Emscripten's runtime that the engine has no use for. Its threads only compute:
// they neither print, nor exit, nor ask another thread to run something.
/* eslint-disable no-unused-vars -- Emscripten checks the number of parameters. */
const UNUSED = {
  $checkMailbox: () => {},
  $proxyToMainThread: () => {},
  _emscripten_notify_mailbox_postmessage: (target, current) => {},
  _emscripten_receive_on_main_thread_js: (index, code, thread, count, values) => {},
  _emscripten_thread_mailbox_await: (thread) => {},
  exit: (code) => {},
  fd_write: (file, pieces, count, written) => 8, // EBADF
  // `init` sets the number of threads; a context made before that starts none.
  emscripten_num_logical_cores: () => 1,
};
for (const [name, stub] of Object.entries(UNUSED)) {
  addToLibrary({ [name]: stub, [`${name}__deps`]: [], [`${name}__proxy`]: 'none' });
}

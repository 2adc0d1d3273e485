// The libraries format text in two places, each of which would bring printf or the messages of
// errno into the download: 5 KB in all. The linker's `--wrap` sends their calls here.
#include <stdexcept>

extern "C" {

/// Embind prints the address of a type that nobody has bound, and these bindings use none.
int __wrap_siprintf(char* text, const char* /*pattern*/, ...) {
  text[0] = '\0';
  return 0;
}

/// `std::__throw_system_error`, which a thread calls if it cannot start.
[[noreturn]] void __wrap__ZNSt3__220__throw_system_errorEiPKc(int /*code*/, const char* what) {
  throw std::runtime_error(what);
}
}
